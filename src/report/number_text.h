#pragma once

#include <string>

// Numbers as the terminal and the pages show them.

namespace onnxtune::reporting {

/// "97.5%". A share below 1 is never rounded up to 100%.
std::string percent_text(double share);
/// "31.2 dB", "exact" or "unlike".
std::string decibel_text(double db);
/// "0.29x", of the float model's size or latency.
std::string ratio_text(double ratio);
/// "61.0 us" or "1.25 ms".
std::string duration_text(double milliseconds);
/// Like byte_count, for a number that may be out of range.
std::string size_text(double bytes);

std::string three_digits(double value);
std::string four_places(double value);

}  // namespace onnxtune::reporting
