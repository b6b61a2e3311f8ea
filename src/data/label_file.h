#pragma once

#include <span>

#include "data/listing.h"

namespace onnxtune {

/// Sets the listings' labels from a file: rows of a name and a class, or classes alone in the order
/// of the listings' rows. A row that it does not name gets an empty label. Throws InputError.
void apply_label_file(const fs::path& path, std::span<Listing> listings);

}  // namespace onnxtune
