#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/value_info.h"
#include "data/example.h"
#include "data/label_column.h"
#include "data/processor.h"
#include "exec/warnings.h"

namespace onnxtune::data {

/// A sample, or one row of a sample's batch, that has been chosen but not read. Both functions
/// throw InputError, naming it.
struct Entry {
  std::string name;
  /// Its fields, for the listing's processor; without one, they are the feed.
  std::function<Tensors()> read;
  fs::path file;  ///< Empty unless it has one to itself.
  /// See Dataset::read_truth(). May be null.
  std::function<Tensors(std::span<const ValueInfo> wanted)> read_truth;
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
  /// Each row is many tokens for a language model, so that few rows are enough.
  bool is_running_text = false;
  /// The labels that come with the samples. It may be null, and may give no rows.
  std::function<LabelColumn()> own_labels;
  LabelColumn labels;  ///< No rows, unless assign_labels() found some.
  /// The rows that a file of boxes or masks says nothing of; empty if there are none.
  std::vector<bool> unannotated;
  bool labels_found_beside = false;  ///< See Dataset::labels_found_beside().
  /// Null unless each row is an image file, which may have boxes or a mask.
  std::function<fs::path(size_t row)> image_file;
  fs::path yolo_config;  ///< The data.yaml that lists the images, if one does.
  /// A reader sets one of these two. The first is for rows that are read one by one; a batch joins
  /// their pixels. The second takes whole batches of ascending rows, and gives an entry for each.
  std::function<Entry(size_t row)> open_row;
  std::function<std::vector<Entry>(std::span<const size_t> rows)> open_batches;
  /// Adds to an Example what is known of a row beside its class. Null if nothing is.
  std::function<void(size_t row, Example& example)> describe;
  /// Likewise, for what depends on all the rows of a batch, as their padding does.
  std::function<void(std::span<const size_t> rows, Example& example)> describe_batch;
  std::vector<Category> categories;  ///< Of the boxes or the tags that `describe` gives.
  std::shared_ptr<const Processor> processor;
  std::vector<fs::path> files;  ///< Those that count as read whichever rows are taken.
};

/// A command's first listings are its data and its held-out samples. Then come those for
/// calibration.
constexpr size_t kScoredListings = 2;

/// The rows of a listing that a command takes, in whole batches.
struct RowChoice {
  std::vector<size_t> rows;
  size_t batch = 1;
  size_t found = 0;  ///< Samples, before any was left out.
};

/// A seeded choice of at most `count` samples, in their order. Where there are labels, rows without
/// one are left out. Warns of rows that fill no batch, and throws InputError if that is all.
RowChoice choose_rows(const Listing& listing, std::optional<size_t> count, uint64_t seed,
                      exec::Warnings& warnings);

/// The samples at the same places in another listing. Throws InputError unless it has as many.
RowChoice same_rows(const Listing& listing, const RowChoice& first);

/// An entry for each batch. Adds the files that they read to `files`.
std::vector<Entry> open_rows(const Listing& listing, std::span<const size_t> rows,
                             std::vector<fs::path>& files);

/// At most `count` of 0 to `total` - 1, ascending. Memory does not grow with `total`.
std::vector<size_t> choose_subset(size_t total, size_t count, uint64_t seed);

}  // namespace onnxtune::data
