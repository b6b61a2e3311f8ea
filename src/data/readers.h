#pragma once

#include <array>
#include <string_view>

#include "data/listing.h"
#include "data/missing_values.h"
#include "data/sample_files.h"
#include "onnxtune/options.h"

namespace onnxtune::data {

/// What the readers of text and audio take from DataOptions.
struct TextRequest {
  TextOptions options;
  fs::path model_config;
  bool no_labels = false;
};

inline TextRequest text_request(const DataOptions& options) {
  return {options.text, options.model_config, options.no_labels || !options.labels.empty()};
}

struct SourceRequest {
  fs::path path;
  std::span<const ValueInfo> inputs;  ///< Must outlive the entries.
  ImageOptions images;
  exec::Warnings& warnings;
  TextRequest text;
  /// May be null. An entry may call it as it reads, if its Example has a stream.
  RunReference reference;
};

/// A kind of --data. It takes a whole path, or files that each hold one sample, or both. Each
/// function throws InputError.
struct SampleReader {
  /// Nothing if the path is not of its kind.
  std::optional<Listing> (*list_path)(const SourceRequest&) = nullptr;
  /// Of its files, in lower case. They are found in folders and lists, or given alone.
  std::span<const std::string_view> extensions;
  /// The caller counts and names the rows.
  Listing (*list_files)(const std::shared_ptr<const SampleFiles>&, const SourceRequest&) = nullptr;
};

extern const SampleReader kTestSetReader;
extern const SampleReader kStackedArrayReader;
extern const SampleReader kTextReader;
extern const SampleReader kImageReader;
extern const SampleReader kArrayFileReader;
extern const SampleReader kAudioReader;

/// The first that takes a path reads it. A folder goes to the one with the most files in it.
inline constexpr std::array kReaders{&kTestSetReader, &kStackedArrayReader, &kTextReader,
                                     &kImageReader,   &kArrayFileReader,    &kAudioReader};

/// Going by the name alone; null if it is no sample's.
const SampleReader* reader_of_file(std::string_view name);

/// Lists a path, or the caller's samples, which are then named after `kind`. Throws InputError if
/// there are none.
Listing list_samples(const DataSource& source, std::span<const ValueInfo> inputs,
                     const ImageOptions& images, exec::Warnings& warnings,
                     const TextRequest& text = {}, std::string_view kind = "sample",
                     const RunReference& reference = {});

/// Whether a source is a file of text, for a model that takes token ids. A list of array files is
/// not. Throws InputError if it cannot be read.
bool is_text_source(const DataSource& source, std::span<const ValueInfo> inputs);
/// Whether any of the options' sources is.
bool has_text_source(const DataOptions& options, std::span<const ValueInfo> inputs);

/// The samples that the calling program reads. Each is named by `kind` and its index.
Listing own_samples(const DataSource& source, std::string_view kind, const SourceRequest& request);

/// Samples of random values. See random_feed().
Listing made_up_samples(std::span<const ValueInfo> inputs, size_t count, uint64_t seed,
                        int64_t unknown_size);

/// For messages: its path, or words for the caller's own.
std::string source_name(const DataSource& source);

}  // namespace onnxtune::data
