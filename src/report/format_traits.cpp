#include "report/format_traits.h"

namespace onnxtune {

std::vector<std::string> quantized_format_names() {
  return {"int8", "int8-dynamic", "fp16", "w16", "w10", "w8", "w6", "w4"};
}

bool has_integer_arithmetic(std::string_view format) {
  return format == "int8" || format == "int8-dynamic";
}

bool has_half_arithmetic(std::string_view format) { return format == "fp16"; }

}  // namespace onnxtune
