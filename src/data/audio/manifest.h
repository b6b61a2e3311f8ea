#pragma once

#include <string>
#include <vector>

#include "data/sample_files.h"
#include "exec/warnings.h"
#include "onnxtune/options.h"

// Lists of clips, and where their transcripts are. Each function throws InputError.

namespace onnxtune::data {

struct Manifest {
  SampleFiles files;
  /// One for each file, empty if it has none; or none at all.
  std::vector<std::string> transcripts;
};

/// By its extension.
bool is_audio_name(std::string_view name);

/// Whether it is a file of text in which most lines name audio files.
bool is_manifest(const fs::path& path);

/// CSV, TSV, JSON Lines, or lines that start with a file's name.
Manifest read_manifest(const fs::path& path, const TextOptions& options, exec::Warnings& warnings);

/// From LibriSpeech's *.trans.txt beside the files, or from a metadata.csv or metadata.jsonl beside
/// them or in `root`. The result is like Manifest::transcripts.
std::vector<std::string> transcripts_beside(const SampleFiles& files, const fs::path& root,
                                            exec::Warnings& warnings);

}  // namespace onnxtune::data
