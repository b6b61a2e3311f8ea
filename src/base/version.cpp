#include "onnxtune/onnxtune.h"

namespace onnxtune {

std::string_view version() { return ONNXTUNE_VERSION; }

}  // namespace onnxtune
