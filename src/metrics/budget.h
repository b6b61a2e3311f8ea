#pragma once

#include <string>
#include <string_view>

#include "metrics/fidelity.h"
#include "onnxtune/options.h"

namespace onnxtune {

/// The confidence of the intervals when the budget names none.
constexpr double kDefaultConfidence = 0.95;

/// Throws InputError for a limit that makes no sense.
void validate(const Budget& budget);

bool has_limit(const Budget& budget);
/// Whether every limit is about a classifier's answers.
bool limits_only_answers(const Budget& budget);

/// "agreement >= 98%, SQNR >= 30 dB".
std::string describe(const Budget& budget);

/// From best to worst.
enum class Verdict : std::uint8_t {
  kCertified,     ///< The whole interval is within budget.
  kEstimated,     ///< The estimate is.
  kInsufficient,  ///< The estimate is, but no result could be certified on so few samples.
  kFailed,
};

std::string_view to_string(Verdict verdict);

Verdict judge(const Fidelity& fidelity, const Budget& budget);

/// The fewest samples on which a flawless model is certified, given how many answers each holds.
/// SIZE_MAX if no number is enough, as for 100% agreement.
size_t samples_needed(const Budget& budget, size_t answers_per_sample);

}  // namespace onnxtune
