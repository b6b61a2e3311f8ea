#pragma once

#include <string>
#include <string_view>

namespace onnxtune::inline base {

/// From /proc/cpuinfo; empty if it is not there.
std::string cpu_field(std::string_view key);

/// Those of this CPU by which kernels are chosen, such as "avx avx2 fma".
std::string instruction_sets();

/// x86 without VNNI adds two uint8 x int8 products in 16 bits, which 8-bit weights overflow.
bool int8_sums_saturate();

}  // namespace onnxtune::inline base
