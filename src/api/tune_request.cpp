#include "api/tune_request.h"

#include "tasks/budget.h"

namespace onnxtune {
namespace {

std::vector<Pick> settle_picks(std::vector<Pick> picks) {
  if (picks.empty()) return {Pick::kSmallest, Pick::kFastest, Pick::kBalanced};
  std::ranges::sort(picks);
  picks.erase(std::ranges::unique(picks).begin(), picks.end());
  return picks;
}

/// The one format that the steps begin with: the first that the user allows and a layer can take.
Format stepwise_format(const Network& network, std::vector<Format> allowed) {
  std::erase(allowed, Format::kFp32);
  if (allowed.empty()) allowed = {Format::kInt8, Format::kInt8Dynamic};
  const auto usable =
      std::ranges::find_if(allowed, [&](Format format) { return network.any_can_take(format); });
  return usable == allowed.end() ? allowed.front() : *usable;
}

void forbid_worse_formats(Layer& layer, const TuneOptions& options, const Goal& goal) {
  if (layer.can_take(Format::kW16))
    layer.forbid(Format::kFp16, "w16 is as small, and no slower on a CPU");
  if (!goal.needs_speed() && layer.can_take(Format::kW8)) {
    layer.forbid(Format::kInt8, "for size alone, w8 is better");
    layer.forbid(Format::kInt8Dynamic, "for size alone, w8 is better");
  }
  if (layer.op == "Conv" && options.formats.empty())
    layer.forbid(Format::kInt8Dynamic, "its kernel is slower than float");
}

}  // namespace

void check_tune_options(const TuneOptions& options) {
  validate(options.budget);
  if (options.data.source.empty() || options.data.random)
    throw input_error("tune needs samples; give --data");
  if (options.output.empty()) throw input_error("tune needs a folder for its results; give -o");
  const auto place_of = [](const fs::path& folder) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(folder) / "", ignored) / "";
  };
  if (!options.target.split.empty() && place_of(options.target.split) == place_of(options.output))
    throw input_error("--split needs a folder other than that of -o; one inside it will do");
  if (options.time_limit && (*options.time_limit <= 0 || !std::isfinite(*options.time_limit)))
    throw input_error("--time-limit must be above 0");
}

Goal settle_goal(const TuneOptions& options, const Evaluator& evaluator, size_t float_bytes,
                 Context& context) {
  const std::string& problem = evaluator.label_problem();
  const Budget budget =
      settle_budget(options.budget, evaluator.classifier(), !evaluator.scoring().ids.empty(),
                    evaluator.labels(), problem, options.model);
  if (!problem.empty()) context.warnings.warn("the labels are not used: " + problem);
  return {.budget = budget,
          .picks = settle_picks(options.picks),
          .float_bytes = float_bytes,
          .external_data = options.external_data,
          .strategy = options.strategy};
}

Samples scored_samples(const Splits& splits, const TuneOptions& options) {
  if (splits.calibration.empty() || splits.search.empty() || splits.held_out.empty()) {
    throw input_error(
        "{}: too few distinct samples; calibration, search and the held-out test each "
        "need their own, and a few hundred in all is a good start",
        source_name(options.data.source));
  }
  Samples samples = splits.search;
  samples.insert(samples.end(), splits.held_out.begin(), splits.held_out.end());
  return samples;
}

void restrict_formats(Network& network, const TuneOptions& options, const Goal& goal) {
  const bool large = is_large(network.model);
  const bool stepwise = goal.strategy == Strategy::kStepwise;
  const std::vector<Format> allowed =
      stepwise ? std::vector{stepwise_format(network, options.formats)} : options.formats;
  for (Layer& layer : network.layers) {
    for (const Format format : kFormats) {
      if (format == Format::kFp32 || allowed.empty() || std::ranges::contains(allowed, format))
        continue;
      layer.forbid(format,
                   stepwise ? "--strategy stepwise leaves it out" : "--formats leaves it out");
    }
    if (!stepwise) forbid_worse_formats(layer, options, goal);
    if (!large || !allowed.empty()) continue;
    for (const Format format : kPackedFormats)
      layer.forbid(format,
                   "it takes several times the float size to load; --formats can ask for it");
  }
  const auto convertible = [](const Layer& layer) {
    return std::ranges::count(layer.obstacles.values, "") > 1;
  };
  if (std::ranges::none_of(network.layers, convertible)) {
    const Layer& first = network.layers.front();
    const Format usual =
        network.target->has(Format::kW8) ? Format::kW8 : network.target->formats[0];
    throw input_error(
        "{}: no layer is left to convert; for '{}', {}", options.model.string(), first.id,
        first.obstacles[allowed.empty() || allowed[0] == Format::kFp32 ? usual : allowed[0]]);
  }
}

}  // namespace onnxtune
