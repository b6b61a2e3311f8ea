#include "report/advice.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"
#include "report/comparison.h"
#include "report/number_text.h"
#include "report/run_view.h"

namespace onnxtune::reporting {
namespace {

/// A pick that is smaller or faster than the float model.
struct Offer {
  const results::PickedModel* model = nullptr;
  double latency = 1;  ///< 1 where it cannot be told from the float model's.
};

std::vector<Offer> offers_of(const TuneResult& run) {
  std::vector<Offer> offers;
  for (const auto& [name, pick] : shipped_picks(run)) {
    const results::Latency timed = pick.latency.value_or(results::Latency());
    // `fastest` passed the search's own test of speed, which knows how many rounds it took.
    const bool is_fastest = name == to_string(Pick::kFastest);
    const double latency = is_fastest ? timed.ratio : significant_ratio(timed);
    if (pick.point != 0U && (pick.size_ratio < 1 || latency < 1))
      offers.push_back({&pick, latency});
  }
  return offers;
}

std::string no_offer_text(const TuneResult& run) {
  const auto asked = [&](Pick pick) { return std::ranges::contains(run.options.picks, pick); };
  std::string better = asked(Pick::kSmallest) ? "smaller" : "faster";
  if (asked(Pick::kSmallest) == asked(Pick::kFastest)) better = "smaller or faster";
  return text("Keep the float model{}: the search {} {} that {} the budget.",
              run.stopped ? " for now" : "",
              run.stopped ? "was stopped before it found anything" : "found nothing", better,
              run.budget.confidence ? "is certified to keep" : "keeps");
}

std::string proof_text(const TuneResult& run, const results::PickedModel& pick) {
  const std::string samples = counted(
      pick.fidelity ? pick.fidelity->samples : run.data.samples.held_out, "held-out sample");
  if (pick.verdict == results::Verdict::kCertified)
    return text("is certified to keep the budget, on {}", samples);
  const std::string kept = text("kept the budget on {}", samples);
  if (pick.verdict != results::Verdict::kInsufficient) return kept + ", but not with proof";
  const std::optional<size_t> needed = run.budget.held_out_needed;
  return needed ? text("{}, but proof takes at least {}", kept, *needed)
                : kept + ", but no number of samples proves a budget of no loss";
}

/// "; fastest.onnx is faster (0.50x)", and the like.
std::string alternatives_text(const std::vector<Offer>& offers, const Offer& first) {
  const auto clause = [&](const Offer& other, std::string_view better, double ratio) {
    return text("; {} is {} ({}){}", pick_file_name(*other.model), better, ratio_text(ratio),
                other.model->verdict > first.model->verdict ? " but not certified" : "");
  };
  const Offer smallest = std::ranges::min(
      offers, {}, [](const Offer& one) { return std::pair(one.model->bytes, one.model->verdict); });
  const Offer fastest = std::ranges::min(
      offers, {}, [](const Offer& one) { return std::pair(one.latency, one.model->verdict); });
  std::string clauses;
  // A smaller gain is no reason to take another file.
  constexpr double kLeastGain = 0.97;
  if (smallest.model->size_ratio < kLeastGain * first.model->size_ratio)
    clauses += clause(smallest, "smaller", smallest.model->size_ratio);
  const double first_latency = first.model->latency.value_or(results::Latency()).ratio;
  if (fastest.latency < 1 && fastest.latency < kLeastGain * first_latency)
    clauses += clause(fastest,
                      first.model->latency.value_or(results::Latency()).modelled
                          ? "cheaper by the cost model"
                          : "faster",
                      fastest.latency);
  return clauses;
}

}  // namespace

std::string advice_text(const TuneResult& run) {
  if (const results::PickedModel* best = run.picks.find(to_string(Pick::kBest));
      best && best->point) {
    return text(
        "Take {}{}: at {} the size of the float model, it is the most faithful that was found "
        "within the limits{}.",
        pick_file_name(*best), run.stopped ? " (the search was stopped early)" : "",
        ratio_text(best->size_ratio),
        best->verdict == results::Verdict::kMeasured ? "" : ", and " + proof_text(run, *best));
  }
  const std::vector<Offer> offers = offers_of(run);
  if (offers.empty()) return no_offer_text(run);
  const Offer first = std::ranges::min(
      offers, {}, [](const Offer& one) { return std::pair(one.model->verdict, one.model->bytes); });
  const results::PickedModel& pick = *first.model;
  // One pick of a file may know it to be faster where another cannot tell.
  const auto timed = std::ranges::find_if(
      offers, [&](const Offer& one) { return one.model->point == pick.point && one.latency != 1; });
  return text("Take {}{}{}: at {} the size{} of the float model, it {}{}.", pick_file_name(pick),
              run.stopped ? " (the search was stopped early)" : "",
              pick.verdict == results::Verdict::kCertified ? "" : " if an estimate will do",
              ratio_text(pick.size_ratio),
              timed == offers.end()
                  ? ""
                  : text(" and {} the {}", ratio_text(timed->latency), latency_word(run)),
              proof_text(run, pick), alternatives_text(offers, first));
}

}  // namespace onnxtune::reporting
