#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace onnxtune::inline base {

/// 0, 1, ... count - 1.
inline std::vector<size_t> indices(size_t count) {
  std::vector<size_t> all(count);
  std::ranges::iota(all, size_t{0});
  return all;
}

}  // namespace onnxtune::inline base
