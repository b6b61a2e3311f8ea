#include "search/sequence.h"

namespace onnxtune {

std::optional<Shipped> test_in_order(size_t count, const Budget& budget,
                                     const std::function<Verdict(size_t index)>& test) {
  const bool has_reserve = count > 2 && !budget.confidence;
  std::optional<Shipped> shipped;
  for (size_t index = has_reserve ? 1 : 0; index < count; ++index) {
    const Verdict verdict = std::max(test(index), shipped ? shipped->verdict : Verdict::kCertified);
    if (verdict == Verdict::kFailed) break;
    if (budget.confidence && verdict != Verdict::kCertified) {
      return shipped.value_or(Shipped{index, verdict});
    }
    shipped = {index, verdict};
  }
  if (shipped || !has_reserve) return shipped;
  const Verdict verdict = std::max(test(0), Verdict::kEstimated);
  return verdict == Verdict::kFailed ? std::nullopt : std::optional(Shipped{0, verdict});
}

}  // namespace onnxtune
