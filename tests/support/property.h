#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <sstream>

namespace onnxtune::test {

/// Checks a RapidCheck property on 100 cases, with a fixed seed.
template <typename Property>
void expect_property(Property property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  const auto result =
      rc::detail::checkTestable(std::move(property), rc::detail::TestMetadata(), parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << report.str();
}

/// From `low` to `high`, both included, at every test size.
inline int draw(int low, int high) {
  return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
}

}  // namespace onnxtune::test
