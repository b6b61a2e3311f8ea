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

bool int8_sums_saturate() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512vnni") == 0 && __builtin_cpu_supports("avxvnni") == 0;
#else
  return false;
#endif
}

}  // namespace onnxtune
