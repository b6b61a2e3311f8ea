#include "search/sequence.h"

namespace onnxtune {

std::optional<Shipped> test_in_order(size_t count, const Budget& budget,
                                     const std::function<Verdict(size_t index)>& test) {
  std::optional<Shipped> shipped;
  for (size_t index = 0; index < count; ++index) {
    const Verdict verdict = std::max(test(index), shipped ? shipped->verdict : Verdict::kCertified);
    if (verdict == Verdict::kFailed) break;
    if (budget.confidence && verdict != Verdict::kCertified) {
      return shipped.value_or(Shipped{index, verdict});
    }
    shipped = {index, verdict};
  }
  return shipped;
}

}  // namespace onnxtune
