#pragma once

#include <map>
#include <string>

#include "base/tensor.h"

// NumPy's files. Errors do not name the file: callers add that.

namespace onnxtune {

bool looks_like_npy(std::string_view bytes);
bool looks_like_npz(std::string_view bytes);

/// Takes either byte order, and C or Fortran order. Pickled arrays are refused.
Tensor parse_npy(const Bytes& file);

/// The arrays of an archive, compressed or not, by name. One that holds objects is there
/// as an undefined tensor, so that file names saved beside the data do no harm.
std::map<std::string, Tensor> parse_npz(const Bytes& file);

}  // namespace onnxtune
