#include "data/row_listing.h"

namespace onnxtune {
namespace {

Tensors join_pixels(std::span<const SeparateRow> rows) {
  Tensors pixels;
  for (const SeparateRow& row : rows) {
    pixels.push_back(row.read().front());
    if (pixels.back().shape() != pixels.front().shape())
      throw input_error("{}: differs in size from the rest of its batch", row.name);
  }
  return {concatenate(pixels)};
}

}  // namespace

void open_row_by_row(Listing& listing, std::function<SeparateRow(size_t row)> open_row) {
  listing.open = [batch = listing.batch,
                  open_row = std::move(open_row)](std::span<const size_t> rows) {
    Source source;
    for (size_t first = 0; first < rows.size(); first += batch) {
      std::vector<SeparateRow> own;
      for (const size_t row : rows.subspan(first, batch)) {
        own.push_back(open_row(row));
        if (!own.back().file.empty()) source.files.push_back(own.back().file);
      }
      source.entries.push_back({.name = own.front().name, .read = own.front().read});
      if (batch > 1) source.entries.back().read = [own] { return join_pixels(own); };
    }
    return source;
  };
}

}  // namespace onnxtune
