#pragma once

#include "data/source.h"

namespace onnxtune {

/// A row that is read on its own, such as a file.
struct SeparateRow {
  std::string name;
  /// A feed, or the pixels that Preprocessor::to_pixels gives. Errors name the row.
  std::function<Tensors()> read;
  fs::path file;  ///< Empty if it is none.
};

/// Sets `listing.open`, once its batch is known. A batch of several rows joins their pixels.
void open_row_by_row(Listing& listing, std::function<SeparateRow(size_t row)> open_row);

}  // namespace onnxtune
