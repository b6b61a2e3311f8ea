#pragma once

#include "base/npy.h"

namespace onnxtune::test {

/// A whole .npy file in memory.
inline Tensor parse_npy(const Bytes& file) {
  const NpyHeader header = parse_npy_header(file.view);
  return decode_npy(header,
                    file.slice(header.data_offset, npy_data_size(header, file.view.size())));
}

}  // namespace onnxtune::test
