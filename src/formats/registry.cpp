#include <algorithm>

#include "formats/scheme.h"

namespace onnxtune {

const FormatInfo& info_of(Format format) { return formats::Schemes::at(format).info(); }

const std::vector<Format>& quantized_formats() {
  static const std::vector<Format> formats = [] {
    std::vector<Format> all = formats::Schemes::keys();
    std::erase(all, Format::kFp32);
    std::ranges::stable_sort(all, {}, [](Format format) {
      return std::pair(info_of(format).arithmetic, -info_of(format).bits);
    });
    return all;
  }();
  return formats;
}

}  // namespace onnxtune
