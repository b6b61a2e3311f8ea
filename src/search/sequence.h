#pragma once

#include <functional>
#include <optional>

#include "metrics/budget.h"

namespace onnxtune {

struct Shipped {
  size_t index = 0;
  Verdict verdict = Verdict::kFailed;
};

/// Tests a list that was fixed beforehand, from safest to boldest. It stops at the first failure
/// and returns the last pass: retrying until something passes would spend the held-out data.
///
/// A plan counts as certified only if all before it were, so the chance of certifying a plan that
/// is over budget is that of one test, however long the list. With `budget.confidence`, only a
/// certified plan is a pass; if there is none, the first is returned if its estimate holds.
///
/// Without it, the safest of three or more plans is a reserve, since it would hardly ever be
/// shipped. It is tested only if the next one fails, and then is never certified.
std::optional<Shipped> test_in_order(size_t count, const Budget& budget,
                                     const std::function<Verdict(size_t index)>& test);

}  // namespace onnxtune
