#pragma once

#include <string>
#include <string_view>

namespace onnxtune {

/// From /proc/cpuinfo; empty if it is not there.
std::string cpu_field(std::string_view key);

}  // namespace onnxtune
