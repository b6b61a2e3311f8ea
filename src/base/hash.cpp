#include "base/hash.h"

#include <xxhash.h>

#include "base/text.h"

namespace onnxtune::inline base {

uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string hash_name(uint64_t hash) { return text("xxh3:{:016x}", hash); }

}  // namespace onnxtune::inline base
