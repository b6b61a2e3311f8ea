#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/files.h"
#include "base/value_info.h"
#include "data/preprocess.h"

namespace onnxtune {

/// A sample that has been found but not read.
struct Entry {
  std::string name;
  std::vector<std::string> labels;  ///< As written, one per row of the batch; or none.
  /// The feed, or pixels if the source has a preprocessor. Throws InputError naming the sample.
  std::function<Tensors()> read;
  bool has_order = true;  ///< False in a folder: is 10.png before 2.png?
  size_t index = 0;       ///< In its source, before a subset is chosen.
};

/// The samples at one path.
struct Source {
  std::vector<Entry> entries;
  std::shared_ptr<const Preprocessor> preprocessor;
  std::vector<fs::path> files;
};

struct SourceRequest {
  fs::path path;
  std::span<const ValueInfo> inputs;  ///< Must outlive the entries.
  ImageOptions images;
};

/// Opens a folder, a list file, one .npy or .npz, or the caller's samples, which are then named
/// after `kind`. Throws InputError if it has no samples.
Source open_source(const DataSource& source, std::span<const ValueInfo> inputs,
                   const ImageOptions& images, Context& context, std::string_view kind = "sample");

/// Samples of random values. See random_feed().
Source made_up_source(std::span<const ValueInfo> inputs, size_t count, uint64_t seed,
                      int64_t unknown_size);

/// For messages: its path, or words for the caller's own.
std::string source_name(const DataSource& source);

/// Warns of the samples that cannot be used. Throws InputError if that is most of them.
void report_skipped(const std::vector<std::string>& failures, size_t total,
                    const DataSource& source, Context& context);

/// Leaves a seeded choice of at most `count`, in their order.
void keep_subset(std::vector<Entry>& entries, size_t count, uint64_t seed);

}  // namespace onnxtune
