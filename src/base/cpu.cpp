#include "base/cpu.h"

#include <fstream>

#include "base/text.h"

namespace onnxtune::inline base {

std::string cpu_field(std::string_view key) {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with(key)) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return {};
}

std::string instruction_sets() {
#ifdef __x86_64__
  std::vector<std::string> names;
  for (const auto& [name, supported] : {std::pair{"avx", __builtin_cpu_supports("avx") != 0},
                                        {"avx2", __builtin_cpu_supports("avx2") != 0},
                                        {"fma", __builtin_cpu_supports("fma") != 0},
                                        {"avxvnni", __builtin_cpu_supports("avxvnni") != 0},
                                        {"avx512f", __builtin_cpu_supports("avx512f") != 0},
                                        {"avx512bw", __builtin_cpu_supports("avx512bw") != 0},
                                        {"avx512vnni", __builtin_cpu_supports("avx512vnni") != 0},
                                        {"amx-int8", __builtin_cpu_supports("amx-int8") != 0}}) {
    if (supported) names.emplace_back(name);
  }
  return join(names, " ");
#else
  return cpu_field("Features");
#endif
}

bool int8_sums_saturate() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512vnni") == 0 && __builtin_cpu_supports("avxvnni") == 0;
#else
  return false;
#endif
}

}  // namespace onnxtune::inline base
