#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"
#include "data/image/image_processor.h"
#include "data/label_column.h"
#include "exec/warnings.h"

namespace onnxtune {

/// A sample that has been chosen but not read.
struct Entry {
  std::string name;
  std::vector<std::string> labels;  ///< As written, one per row of the batch; or none.
  /// The feed, or pixels if the source has a preprocessor. Throws InputError naming the sample.
  std::function<Tensors()> read;
  size_t index = 0;  ///< In its source, before a subset is chosen.
};

/// The samples that a command takes from one path.
struct Source {
  std::vector<Entry> entries;
  std::shared_ptr<const Preprocessor> preprocessor;
  std::vector<fs::path> files;
  std::vector<size_t> rows;  ///< Of the listing, that the entries are made of.
  size_t found = 0;          ///< Samples, before any was left out.
};

/// All that a path holds, in rows: its files, or the first axis of its arrays. An Entry is only
/// made for the rows that are taken, so there may be many millions.
struct Listing {
  std::string name;
  size_t rows = 0;
  size_t batch = 1;  ///< The rows that make one sample.
  std::function<std::string(size_t row)> row_name;
  bool has_file_names = false;  ///< Otherwise a label table names a row by its index.
  bool has_order = true;        ///< False in a folder: is 10.png before 2.png?
  /// The labels that come with the samples. It may be null, and may give no rows.
  std::function<LabelColumn()> own_labels;
  LabelColumn labels;  ///< No rows, unless assign_labels() found some.
  /// The entries' names and readers, and their files, for whole batches of ascending rows.
  std::function<Source(std::span<const size_t> rows)> open;
  std::shared_ptr<const Preprocessor> preprocessor;
  std::vector<fs::path> files;  ///< Those that count as read whichever rows are taken.
};

/// A seeded choice of at most `count` samples, in their order. Where there are labels, rows without
/// one are left out. Warns of rows that fill no batch, and throws InputError if that is all.
Source take_samples(const Listing& listing, std::optional<size_t> count, uint64_t seed,
                    Warnings& warnings);

/// Those at the places of `first`'s. Throws InputError unless both listings have as many.
Source take_same_samples(const Listing& listing, const Source& first);

/// At most `count` of 0 to `total` - 1, ascending. Memory does not grow with `total`.
std::vector<size_t> choose_subset(size_t total, size_t count, uint64_t seed);

}  // namespace onnxtune
