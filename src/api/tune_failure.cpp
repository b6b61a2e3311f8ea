#include "api/tune_failure.h"

namespace onnxtune::api {
namespace {

std::string time_text(const eval::Latency& latency) {
  if (latency.modelled) return text("{:.2f}x, by the cost model", latency.ratio);
  return text("{:.3g} ms ({:.2f}x)", 1000 * latency.ratio * latency.float_seconds, latency.ratio);
}

/// What stands in the way of `best`, and what can be had.
std::string unmet_limits(const tuning::Findings& findings, const tuning::Picked& best,
                         const tuning::Goal& goal) {
  const auto size_text = [&](size_t bytes) {
    // Rounded up, so that it will do as a limit.
    size_t unit = 1;
    while (bytes >= 1000 * unit) unit *= 10;
    return text("{} ({:.2f}x)", byte_count((bytes + unit - 1) / unit * unit),
                static_cast<double>(bytes) / static_cast<double>(goal.float_bytes));
  };
  const auto& [least_bytes, least_latency] = findings.outlooks.extremes;
  if (least_bytes && !goal.fits(*least_bytes))
    return text("no model is within @max-size; the smallest takes {}", size_text(*least_bytes));
  const std::string_view sized = goal.max_bytes ? " of that size" : "";
  if (best.trials.empty()) {
    return least_latency ? text("no model is within @max-latency; the fastest{} takes {}", sized,
                                time_text(*least_latency))
                         : "no model that was tried is within the limits";
  }
  const tuning::Trial& tried = best.trials.back();
  if (const auto& latency = tried.latency;
      latency && latency->ratio > goal.latency_limit(latency->float_seconds))
    return text("no model is surely within @max-latency; the nearest{} takes {}", sized,
                time_text(*latency));
  if (!goal.fits(tried.bytes))
    return text("no model is within @max-size; the nearest takes {}", size_text(tried.bytes));
  std::string cause = text("the most faithful model within the limits {}",
                           goal.limits_accuracy ? goal.criteria.describe_failure(tried.fidelity)
                                                : tried.ruin + ", so it is of no use");
  for (const tuning::Picked& other : findings.picks) {
    if (other.pick == Pick::kSmallest && other.shipped && goal.max_bytes)
      cause += "; the smallest that keeps it takes " + size_text(other.shipped->bytes);
    if (other.pick == Pick::kFastest && other.shipped && goal.max_latency)
      cause += "; the fastest that keeps it takes " +
               time_text(other.shipped->latency.value_or(eval::Latency()));
  }
  return cause;
}

}  // namespace

std::string failure_of(tuning::Findings& findings, const TuneOptions& options,
                       const tuning::Goal& goal, const tasks::SampleCount& held_out, bool stopped) {
  const std::string subject = text("{}: ", options.model.string());
  for (const tuning::Picked& picked : findings.picks) {
    if (picked.shipped) continue;
    for (tuning::Picked& other : findings.picks) {
      if (other.shipped && other.shipped->point == 0) other.shipped.reset();
    }
    if (stopped)
      return subject +
             "stopped before a model kept the budget; give it more time, and it carries on";
    if (picked.pick == Pick::kBest) return subject + unmet_limits(findings, picked, goal);

    std::string advice = goal.strategy == Strategy::kStepwise
                             ? text("loosen it, or try @strategy guided, which mixes formats")
                             : "loosen it";
    if (std::ranges::any_of(findings.points, &tuning::Point::reshaped))
      advice = "its outputs change shape with small errors, so tune it without its final selection";
    return subject + text("no {} model keeps the budget ({}){}; {}",
                          picked.pick == Pick::kFastest ? "faster" : "smaller",
                          goal.criteria.describe_limits(),
                          picked.trials.empty() ? "" : " on the held-out samples", advice);
  }
  for (const tuning::Picked& picked : findings.picks) {
    if (!goal.criteria.budget().confidence || !goal.limits_accuracy || !picked.shipped ||
        picked.shipped->verdict == tasks::Verdict::kCertified)
      continue;
    const size_t needed = goal.criteria.samples_needed(held_out);
    std::string advice = "give more samples, or loosen the budget";
    if (needed == SIZE_MAX) {
      advice = "no number of samples proves a budget of no loss";
    } else if (needed > held_out.samples) {
      advice = text("that takes at least {}", needed);
    }
    return subject + text("{} is not certified on {}; {}", to_string(picked.pick),
                          counted(held_out.samples, "held-out sample"), advice);
  }
  return {};
}

}  // namespace onnxtune::api
