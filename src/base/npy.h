#pragma once

#include <string>

#include "base/tensor.h"

// NumPy's .npy format. Errors do not name the file: callers add that.

namespace onnxtune::inline base {

bool looks_like_npy(std::string_view bytes);
bool looks_like_npz(std::string_view bytes);

struct NpyHeader {
  std::string type_code;                 ///< Such as "<f4".
  DataType type = DataType::kUndefined;  ///< Undefined for objects, records and the like.
  size_t width = 0;                      ///< Of one element, in bytes.
  bool fortran_order = false;
  Shape shape;
  size_t data_offset = 0;
};

/// From the first bytes of a file.
NpyHeader parse_npy_header(std::string_view start);

/// The bytes that the elements take. Throws InputError if the file is too short for them, or their
/// type is undefined.
size_t npy_data_size(const NpyHeader& header, size_t file_size);

/// From exactly those bytes, in either byte order, and in C or Fortran order.
Tensor decode_npy(const NpyHeader& header, Bytes data);

}  // namespace onnxtune::inline base
