#pragma once

#include <functional>
#include <optional>

#include "tasks/budget.h"

namespace onnxtune {

struct Shipped {
  size_t index = 0;
  Verdict verdict = Verdict::kFailed;
};

/// Tests a short list that was fixed beforehand, and is ordered from safest to boldest. Either way,
/// the chance of certifying a plan that is over budget is that of one test.
///
/// If it `needs_proof`, it goes up the list while plans are certified, and returns the last
/// of those; if there is none, the first, if its estimate holds.
///
/// Without, the boldest is expected to pass, and is then the only one tested. The others are
/// reserves. A second try spends the held-out data, so a reserve is never certified.
std::optional<Shipped> test_in_order(size_t count, bool needs_proof,
                                     const std::function<Verdict(size_t index)>& test);

}  // namespace onnxtune
