#pragma once

#include <string_view>

#include "data/table.h"

namespace onnxtune {

/// As opposed to a table, whose first file name may start with a bracket.
bool looks_like_json(std::string_view contents);

/// Reads an object of file names and classes, or a list of classes, of [name, class] pairs or of
/// records, which may also stand one on each line. Builds no tree. Throws InputError.
void for_each_json_row(std::string_view contents, const TakeRow& take);

}  // namespace onnxtune
