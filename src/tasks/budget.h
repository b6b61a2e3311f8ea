#pragma once

#include <string>
#include <string_view>

#include "onnxtune/options.h"
#include "tasks/fidelity.h"

namespace onnxtune {

/// The confidence of the intervals when the budget names none.
constexpr double kDefaultConfidence = 0.95;

/// The limits of a model for which none is given, and of an output that none covers.
constexpr double kDefaultAgreement = 0.98;
constexpr double kDefaultSqnr = 30;

/// Throws InputError for a limit that makes no sense.
void validate(const Budget& budget);

bool has_limit(const Budget& budget);
/// Whether anything is set, even the confidence alone.
bool is_gate(const Budget& budget);
/// Whether every limit is about a classifier's answers.
bool limits_only_answers(const Budget& budget);

/// The default limits on the outputs that a budget does not cover.
struct Guards {
  std::optional<double> min_sqnr;       ///< On the signals other than the class scores.
  std::optional<double> min_unchanged;  ///< On the share of ids.
};

/// `total` is any tally of the model, and shows what kinds of output it has.
Guards guards_for(const Budget& budget, const Tally& total);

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

/// By the budget and its guards.
Verdict judge(const Fidelity& fidelity, const Budget& budget);

/// The fewest samples on which a flawless model is certified, if they are like those of `total`.
/// SIZE_MAX if no number is enough, as for 100% agreement.
size_t samples_needed(const Budget& budget, const Tally& total);

}  // namespace onnxtune
