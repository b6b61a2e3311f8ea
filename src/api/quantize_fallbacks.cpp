#include "api/quantize_fallbacks.h"

#include "api/quantize_request.h"
#include "quant/device.h"

namespace onnxtune::api {

bool goes_by_budget(const QuantizeOptions& options, const eval::Evaluator& evaluator,
                    const quant::Network& network) {
  return tasks::is_gate(options.budget) ||
         (has_data(options.data) && !options.data.random && !network.generates &&
          !network.has_branches() && !tasks::with_default_limit({}, evaluator.task()).min_sqnr);
}

void fall_back_as_needed(tuning::Conversion& conversion, const formats::Prepared& model,
                         const Evidence& evidence, const QuantizeOptions& options) {
  const eval::Evaluator& evaluator = evidence.evaluator;
  if (!goes_by_budget(options, evaluator, model.network)) {
    rescue(conversion, model, evaluator, evidence.for_fallbacks, !has_data(options.data));
    return;
  }
  const tasks::Criteria criteria(options.budget, evaluator.task(), options.model.string());
  keep_budget(
      conversion, model, evaluator, evidence.for_fallbacks, criteria,
      tasks::is_gate(options.budget) ? std::optional(evidence.for_result.size()) : std::nullopt);
}

void warn_of_fallbacks(const tuning::Conversion& conversion, const quant::Network& network,
                       exec::Context& context) {
  std::vector<std::string> names;
  std::vector<std::string> formats;
  std::vector<std::string> reasons;
  const auto add = [](std::vector<std::string>& all, std::string_view one) {
    if (!std::ranges::contains(all, one)) all.emplace_back(one);
  };
  for (const auto& [layer, reason] : conversion.fallbacks) {
    if (network.layers[layer].kept || is_on_host(network.layers[layer], network)) continue;
    names.push_back("'" + network.layers[layer].id + "'");
    add(formats, to_string(conversion.plan[layer]));
    add(reasons, reason);
  }
  if (names.empty()) return;
  const std::string more = reasons.size() > 2 ? text("; @json gives each layer's reason") : "";
  reasons.resize(std::min<size_t>(reasons.size(), 2));
  context.warnings.warn(text("{} {} back to {}: {}{}", join_some(names, 4),
                             names.size() == 1 ? "falls" : "fall", join(formats, " or "),
                             join(reasons, "; "), more));
}

void test_budget(FinishedConversion& done, const Evidence& evidence,
                 const tasks::Criteria& criteria, const tasks::Fidelity& alone,
                 const eval::Candidate& candidate) {
  const eval::Evaluator& evaluator = evidence.evaluator;
  tasks::Fidelity worse = alone;
  if (evaluator.batches_matter(done.conversion.plan)) {
    const tasks::Fidelity in_batches = evaluator.scorer().measure(
        evaluator.score_in_batches(candidate, evidence.for_result), criteria.confidence());
    if (criteria.judge(in_batches) > criteria.judge(worse)) worse = in_batches;
  }
  // Samples that the rounding has seen prove nothing.
  done.verdict = std::max(criteria.judge(worse), evaluator.splits().held_out.empty()
                                                     ? tasks::Verdict::kInsufficient
                                                     : tasks::Verdict::kCertified);
  const bool failed = done.verdict == tasks::Verdict::kFailed;
  if (!failed && (!criteria.budget().confidence || done.verdict == tasks::Verdict::kCertified))
    return;
  done.failure = one_line(
      text("{}: the result {}, so it is not written; `onnxtune tune` tries more",
           done.options.model.string(),
           failed ? criteria.describe_failure(worse) : "is not certified to keep the budget"));
}

}  // namespace onnxtune::api
