#pragma once

#include "data/text/pattern.h"

// `tokenizers` classes and normalizes characters by old versions of Unicode, so today's \p{P} or
// \p{M} would give other ids. These are its own classes. Each pattern matches one character.

namespace onnxtune::data {

/// With every symbol of ASCII.
TextPattern old_punctuation();
TextPattern old_marks();
TextPattern old_nonspacing_marks();
/// Controls other than tabs and line ends, format characters, private use, and U+FFFD.
TextPattern old_invisibles();
/// Those that a normal form of Unicode 17 changes or moves, and that `tokenizers` leaves alone.
TextPattern too_new_to_normalize();

}  // namespace onnxtune::data
