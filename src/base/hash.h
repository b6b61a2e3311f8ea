#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace onnxtune::inline base {

/// XXH3. Pass one result as the next `seed` to hash several parts. Plans store these values.
uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0);

/// "xxh3:" and 16 hexadecimal digits.
std::string hash_name(uint64_t hash);

}  // namespace onnxtune::inline base
