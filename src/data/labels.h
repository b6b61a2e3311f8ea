#pragma once

#include <span>
#include <vector>

#include "data/listing.h"
#include "onnxtune/options.h"

namespace onnxtune::data {

/// Turns labels as written into class indices.
class ClassIndex {
 public:
  /// Throws InputError if a few labels among numbers are not numbers.
  explicit ClassIndex(std::span<const Listing> listings);

  /// Those of some rows of a listing; none if it has no labels.
  std::vector<int64_t> of(const Listing& listing, std::span<const size_t> rows) const;
  /// How many class names there are, or 0 if the labels are numbers. Names count in sorted order.
  size_t named_classes() const { return names_.size(); }

 private:
  std::vector<std::string> names_;
};

/// Gives the listings their labels: those of the options' file, or without one their own. Warns of
/// the rows that have none. Throws InputError if the file does not fit them. A third listing is for
/// calibration, which needs no labels: it gets no classes, and keeps all its rows.
ClassIndex assign_labels(std::span<Listing> listings, const DataOptions& options,
                         exec::Warnings& warnings);

/// Sets the listings' labels from a file: rows of a name and a class, or classes alone in the order
/// of the listings' rows. A row that it does not name gets an empty label. Throws InputError.
void apply_label_file(const fs::path& path, std::span<Listing> listings);

}  // namespace onnxtune::data
