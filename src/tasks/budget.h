#pragma once

#include <string>
#include <string_view>

#include "onnxtune/metric.h"

namespace onnxtune::tasks {

/// The confidence of the intervals when the budget names none.
constexpr double kDefaultConfidence = 0.95;

/// The limits of a model for which none is given, and of an output that none covers.
constexpr double kDefaultAgreement = 0.98;
constexpr double kDefaultSqnr = 30;
constexpr double kDefaultBoxAgreement = 0.95;
constexpr double kDefaultPositionAgreement = 0.99;
constexpr double kDefaultCosine = 0.99;
constexpr double kDefaultKl = 0.02;

/// The keys that Budget::max_drop may have.
std::vector<std::string> task_metric_names();

/// Throws InputError for a limit that makes no sense.
void validate(const Budget& budget);

bool has_limit(const Budget& budget);
/// Whether a limit is about answers, and not about values.
bool limits_answers(const Budget& budget);
/// Whether anything is set, even the confidence alone.
bool is_gate(const Budget& budget);

/// "agreement >= 98%, SQNR >= 30 dB".
std::string describe(const Budget& budget);

/// From best to worst.
enum class Verdict : std::uint8_t {
  kCertified,     ///< The whole interval is within budget.
  kEstimated,     ///< The estimate is.
  kInsufficient,  ///< The estimate is, but no result could be certified on so few samples.
  kFailed,
  kMeasured,  ///< Out of that order: its accuracy had no limit.
};

std::string_view to_string(Verdict verdict);

}  // namespace onnxtune::tasks
