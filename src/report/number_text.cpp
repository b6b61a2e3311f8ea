#include "report/number_text.h"

#include <algorithm>

#include "base/text.h"
#include "onnxtune/results.h"

namespace onnxtune::reporting {

std::string percent_text(double share) {
  return text("{:.1f}%", share < 1 ? std::min(share * 100, 99.9) : 100);
}

std::string decibel_text(double db) {
  if (db == -results::kExactDb) return "unlike";
  return db == results::kExactDb ? "exact" : text("{:.1f} dB", db);
}

std::string ratio_text(double ratio) { return text("{:.2f}x", ratio); }

std::string duration_text(double milliseconds) {
  if (milliseconds < 0.1) return text("{:.1f} us", milliseconds * 1000);
  return text("{:.{}f} ms", milliseconds, milliseconds < 10 ? 2 : 1);
}

std::string size_text(double bytes) {
  return byte_count(bytes > 0 ? static_cast<size_t>(std::min(bytes, 1e18)) : 0);
}

std::string three_digits(double value) { return text("{:.3g}", value); }
std::string four_places(double value) { return text("{:.4f}", value); }

}  // namespace onnxtune::reporting
