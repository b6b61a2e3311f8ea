#pragma once

#include "base/value_info.h"
#include "data/listing.h"

namespace onnxtune {

struct SourceRequest {
  fs::path path;
  std::span<const ValueInfo> inputs;  ///< Must outlive the entries.
  ImageOptions images;
};

/// Lists a folder, a list file, one .npy or .npz, or the caller's samples, which are then named
/// after `kind`. Throws InputError if it has no samples.
Listing list_samples(const DataSource& source, std::span<const ValueInfo> inputs,
                     const ImageOptions& images, Warnings& warnings,
                     std::string_view kind = "sample");

/// Samples of random values. See random_feed().
Listing made_up_samples(std::span<const ValueInfo> inputs, size_t count, uint64_t seed,
                        int64_t unknown_size);

/// For messages: its path, or words for the caller's own.
std::string source_name(const DataSource& source);

/// Warns of the samples that cannot be used. Throws InputError if that is most of them.
void report_skipped(const std::vector<std::string>& failures, size_t total,
                    const DataSource& source, Warnings& warnings);

}  // namespace onnxtune
