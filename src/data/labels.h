#pragma once

#include <span>
#include <vector>

#include "data/source.h"

namespace onnxtune {

/// Gives every entry its labels from a file: rows of a name and a class, or classes alone in the
/// entries' order, as text or .npy. Throws InputError if an entry is left without.
void apply_label_file(const fs::path& path, std::span<Entry* const> entries);

/// Turns labels as written into class indices.
class ClassIndex {
 public:
  /// Throws InputError if a few labels among numbers are not numbers.
  explicit ClassIndex(std::span<Entry* const> entries);

  std::vector<int64_t> of(const Entry& entry) const;
  /// How many class names there are, or 0 if the labels are numbers. Names count in sorted order.
  size_t named_classes() const { return names_.size(); }

 private:
  std::vector<std::string> names_;
};

}  // namespace onnxtune
