#include "tune/sequence.h"

namespace onnxtune {

namespace {

using Test = std::function<Verdict(size_t index)>;

std::optional<Shipped> last_certified(size_t count, const Test& test) {
  std::optional<Shipped> shipped;
  for (size_t index = 0; index < count; ++index) {
    const Verdict verdict = test(index);
    if (verdict == Verdict::kFailed) break;
    if (verdict != Verdict::kCertified) return shipped.value_or(Shipped{index, verdict});
    shipped = {index, verdict};
  }
  return shipped;
}

std::optional<Shipped> boldest_or_reserve(size_t count, const Test& test) {
  Verdict at_best = Verdict::kCertified;
  for (size_t index = count; index-- > 0; at_best = Verdict::kEstimated) {
    const Verdict verdict = std::max(test(index), at_best);
    if (verdict != Verdict::kFailed) return Shipped{index, verdict};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Shipped> test_in_order(size_t count, bool needs_proof, const Test& test) {
  return needs_proof ? last_certified(count, test) : boldest_or_reserve(count, test);
}

}  // namespace onnxtune
