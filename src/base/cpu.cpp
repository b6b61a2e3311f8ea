#include "base/cpu.h"

#include <fstream>

#include "base/text.h"

namespace onnxtune {

std::string cpu_field(std::string_view key) {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with(key)) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return {};
}

}  // namespace onnxtune
