#pragma once

#include <span>

#include "data/listing.h"
#include "exec/warnings.h"

namespace onnxtune::data {

/// Gives listings of images their boxes or masks: those of `path`; or if that is empty, the boxes
/// that lie beside the images. Sets each listing's `categories` and `unannotated`, and adds to its
/// `describe`, which throws InputError for an annotation that does not fit its image. Returns
/// whether `path` holds annotations, as opposed to classes. Throws InputError.
bool annotate(std::span<Listing> listings, const fs::path& path, exec::Warnings& warnings);

}  // namespace onnxtune::data
