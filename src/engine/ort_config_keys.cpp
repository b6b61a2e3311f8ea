#include "engine/ort_engine.h"

#include <string>

namespace onnxtune::engine {

bool is_ort_config_key(std::string_view key) {
  // The build takes them from the runtime's header.
  constexpr std::string_view kKeys = " " ONNXTUNE_ORT_CONFIG_KEYS " ";
  return kKeys.contains(" " + std::string(key) + " ");
}

}  // namespace onnxtune::engine
