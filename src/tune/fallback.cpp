#include "tune/fallback.h"

#include <cmath>

#include "base/indices.h"
#include "eval/probes.h"
#include "formats/defaults.h"
#include "quant/device.h"
#include "tasks/criteria.h"
#include "tasks/signals.h"
#include "tune/points.h"
#include "tune/sensitivity.h"

namespace onnxtune::tuning {
namespace {

/// A layer that alone takes the model below this is ruining it: three such would be enough.
constexpr double kLayerDb = 25;
/// The whole is held above the limit, since new samples will differ.
constexpr double kWholeDb = tasks::kRuinedDb + 2;
/// A user who gives no samples expects a quick run, and a few show which layers are worst.
constexpr size_t kMadeUpProbeSamples = 6;

/// How many times a role's default budget a conversion may use.
constexpr double kDefaultUse = 5;
constexpr double kCoarseDb = 10;

/// More error is expected of fewer than 8 bits, or of a device with no floats.
bool is_coarse(const quant::Plan& plan, const quant::Network& network) {
  return std::ranges::any_of(plan, [](Format format) { return info_of(format).bits < 8; }) ||
         network.target->is_integer_only();
}

Format safer_format(const formats::SearchSpace& space, size_t layer, Format format) {
  if (space.can_widen(layer, format)) return formats::kWideFallback;
  if (quant::mixes_rows(format) && space.allows(layer, formats::kRowFallback))
    return formats::kRowFallback;
  if (formats::is_safer(formats::kPackedFallback, format) &&
      space.allows(layer, formats::kPackedFallback))
    return formats::kPackedFallback;
  for (const Format next : formats::kFallbackFormats) {
    if (formats::is_safer(next, format) && space.allows(layer, next)) return next;
  }
  return Format::kFp32;
}

/// Whether a layer can still fall back without leaving the device's integers.
bool can_widen(const formats::Prepared& model, const quant::Plan& plan) {
  return model.network.target->is_wide() &&
         std::ranges::any_of(indices(plan.size()), [&](size_t layer) {
           return model.space.can_widen(layer, plan[layer]);
         });
}

void fall_back(Conversion& conversion, const formats::SearchSpace& space, size_t layer,
               std::string reason) {
  const Format failed =
      std::exchange(conversion.plan[layer], safer_format(space, layer, conversion.plan[layer]));
  if (quant::is_dynamic(failed) && conversion.plan[space.partner(layer)] == failed)
    fall_back(conversion, space, space.partner(layer), reason);
  if (!std::ranges::contains(conversion.fallbacks, layer, &Fallback::layer)) {
    conversion.fallbacks.push_back({layer, std::move(reason)});
  }
}

/// One conversion for each number of layers that fall back, the worst first.
std::vector<Conversion> steps_back(Conversion conversion, const formats::Prepared& model,
                                   std::span<const double> errors, const std::string& budget) {
  std::vector<size_t> order = indices(errors.size());
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return errors[i]; });
  const quant::Plan before = conversion.plan;
  if (can_widen(model, before))
    std::erase_if(order,
                  [&](size_t layer) { return !model.space.can_widen(layer, before[layer]); });
  std::vector<Conversion> steps;
  for (const size_t layer : order) {
    if (before[layer] == Format::kFp32 || conversion.plan[layer] != before[layer]) continue;
    fall_back(conversion, model.space, layer,
              text("{} costs most there, and the model was {}", to_string(before[layer]), budget));
    steps.push_back(conversion);
  }
  return steps;
}

/// Sets the SQNR that each of `layers` leaves when it alone takes its format.
void probe_alone(const formats::Prepared& model, const eval::Evaluator& evaluator,
                 const quant::Plan& plan, std::span<const size_t> layers,
                 std::span<const size_t> samples, std::vector<double>& decibels) {
  std::vector<eval::Probe> probes;
  for (const size_t layer : layers) {
    probes.push_back({model.network.first_change(layer, plan[layer]),
                      [&model, &plan, layer] {
                        return model.build(model.space.single_plan(layer, plan[layer]));
                      },
                      changed_nodes(model.network, layer, plan[layer])});
  }
  evaluator.executor().begin_stage("probing layers", probes.size());
  const std::vector<eval::ProbeResult> results = run_probes(
      model.network, probes, samples, tasks::Metrics::at(tasks::MetricId::kNoise), evaluator);
  for (size_t i = 0; i < layers.size(); ++i)
    decibels[layers[i]] = stats::to_db(results[i].guarded_noise);
}

double whole_db(const formats::Prepared& model, const eval::Evaluator& evaluator,
                const quant::Plan& plan, std::span<const size_t> samples) {
  evaluator.executor().begin_stage("checking the model", samples.size());
  return stats::to_db(
      noise_of(evaluator.score(evaluator.candidate(model.build_trial(plan)), samples)).guarded());
}

}  // namespace

Conversion convert_all(const formats::Prepared& model, Format format) {
  const auto& [network, space, encodings] = std::tie(model.network, model.space, model.encodings);
  Conversion conversion{.plan = quant::Plan(space.size(), format)};
  for (size_t i = 0; i < space.size(); ++i) {
    if (conversion.plan[i] == format && !space.allows(i, format)) {
      const bool stays_float = safer_format(space, i, format) == Format::kFp32 &&
                               network.target->has(formats::kSafestFormat);
      fall_back(conversion, space, i,
                space.obstacle(i, stays_float ? formats::kSafestFormat : format));
    }
    // A weight-only format that saves no bytes buys nothing.
    Format& chosen = conversion.plan[i];
    if (info_of(chosen).is_weight_only() && model.bytes(i, chosen) >= model.bytes(i, Format::kFp32))
      chosen = Format::kFp32;
  }
  conversion.plan = as_placed(network, conversion.plan);
  return conversion;
}

void keep_budget(Conversion& conversion, const formats::Prepared& model,
                 const eval::Evaluator& evaluator, std::span<const size_t> samples,
                 const tasks::Criteria& criteria, std::optional<size_t> held_out) {
  constexpr size_t kRankingSamples = 8;
  constexpr size_t kManySamples = 10'000;
  const double coarse = is_coarse(conversion.plan, model.network)
                            ? std::pow(10, kCoarseDb / 10 * criteria.growth())
                            : 1;
  if (!held_out) samples = affordable_samples(model, samples);
  const auto is_within = [&](const Conversion& one) {
    const quant::Plan plan = as_placed(model.network, one.plan);
    const double allowed =
        held_out ? kTargets.back() : kDefaultUse * (can_widen(model, plan) ? 1 : coarse);
    evaluator.executor().begin_stage("checking the model", samples.size());
    const eval::Candidate candidate = evaluator.candidate(model.build_trial(plan));
    const tasks::Scores scores = held_out && evaluator.batches_matter(plan)
                                     ? evaluator.score_in_batches(candidate, samples)
                                     : evaluator.score(candidate, samples);
    return criteria.budget_use(scores, held_out.value_or(kManySamples)) <= allowed;
  };
  const std::string budget =
      held_out ? "over budget" : text("far from {}", tasks::describe(criteria.budget()));
  for (bool within = is_within(conversion); !within;) {
    const std::span<const size_t> probed = affordable_samples(model, samples);
    const std::vector<Conversion> steps =
        steps_back(conversion, model,
                   layer_errors(model, evaluator, criteria.ranking(), conversion.plan,
                                probed.first(std::min(probed.size(), kRankingSamples))),
                   budget);
    if (steps.empty()) break;
    // A few layers are usually to blame, so the count doubles before it is narrowed down.
    size_t low = 0;
    size_t high = 1;
    for (within = is_within(steps[0]); !within && high < steps.size();
         within = is_within(steps[high - 1]))
      low = std::exchange(high, std::min(2 * high, steps.size()));
    while (within && high - low > 1 + high / 8) {
      const size_t middle = (low + high) / 2;
      (is_within(steps[middle - 1]) ? high : low) = middle;
    }
    conversion = steps[high - 1];
  }
  conversion.plan = as_placed(model.network, conversion.plan);
}

void rescue(Conversion& conversion, const formats::Prepared& model,
            const eval::Evaluator& evaluator, std::span<const size_t> samples, bool made_up) {
  quant::Plan& plan = conversion.plan;
  samples = affordable_samples(model, samples);
  const double allowance = is_coarse(plan, model.network) ? kCoarseDb : 0;
  double whole = whole_db(model, evaluator, plan, samples);
  if (whole >= kLayerDb - allowance) return;

  const std::string_view source = made_up ? " on made-up samples" : "";
  const auto probed =
      samples.first(made_up ? std::min(samples.size(), kMadeUpProbeSamples) : samples.size());
  const auto converted = [&] {
    std::vector<size_t> layers;
    for (size_t i = 0; i < plan.size(); ++i) {
      if (plan[i] != Format::kFp32) layers.push_back(i);
    }
    return layers;
  };
  std::vector<double> alone(plan.size(), stats::kExactDb);
  for (std::vector<size_t> changed = converted(); !changed.empty();) {
    probe_alone(model, evaluator, plan, changed, probed, alone);
    changed = converted();
    std::ranges::stable_sort(changed, {}, [&](size_t layer) { return alone[layer]; });
    size_t count =
        std::ranges::count_if(changed, [&](size_t i) { return alone[i] < kLayerDb - allowance; });
    const bool alone_to_blame = count > 0;
    if (!alone_to_blame && whole < kWholeDb - allowance) count = (changed.size() + 15) / 16;
    changed.resize(count);

    for (const size_t layer : changed) {
      const std::string_view format = to_string(plan[layer]);
      fall_back(
          conversion, model.space, layer,
          alone_to_blame
              ? text("{} there alone leaves {:.0f} dB{}", format, alone[layer], source)
              : text("the model had {:.0f} dB{}, and {} cost most there", whole, source, format));
    }
    plan = as_placed(model.network, plan);
    if (!changed.empty()) whole = whole_db(model, evaluator, plan, samples);
  }
}

}  // namespace onnxtune::tuning
