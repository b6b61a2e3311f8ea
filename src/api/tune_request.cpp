#include "api/tune_request.h"

#include <algorithm>
#include <cmath>

#include "data/listing.h"

namespace onnxtune::api {

void check_tune_options(const TuneOptions& options) {
  tasks::validate(options.budget);
  if (options.data.source.empty() || options.data.random)
    throw input_error("tune needs samples; give @data");
  if (options.output.empty())
    throw input_error("tune needs a folder for its results; give @output");
  const auto place_of = [](const fs::path& folder) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(folder) / "", ignored) / "";
  };
  if (!options.target.split.empty() && place_of(options.target.split) == place_of(options.output))
    throw input_error("@split needs a folder other than that of @output; one inside it will do");
  if (options.time_limit && (*options.time_limit <= 0 || !std::isfinite(*options.time_limit)))
    throw input_error("@time-limit must be above 0");
  for (const std::optional<Limit>& limit : {options.max_size, options.max_latency}) {
    if (limit && (limit->value <= 0 || !std::isfinite(limit->value)))
      throw input_error("@max-size and @max-latency must be above 0");
  }
  const bool limited = options.max_size || options.max_latency;
  if (!limited && std::ranges::contains(options.picks, Pick::kBest))
    throw input_error("@pick best needs a limit; give @max-size or @max-latency");
  if (limited && options.strategy == Strategy::kStepwise)
    throw input_error("@max-size and @max-latency need @strategy guided");
}

data::Samples scored_samples(const data::Splits& splits, const TuneOptions& options) {
  if (splits.calibration.empty() || splits.search.empty() || splits.held_out.empty()) {
    throw input_error(
        "{}: too few distinct samples; calibration, search and the held-out test each "
        "need their own, and a few hundred in all is a good start",
        data::source_name(options.data.source));
  }
  data::Samples samples = splits.search;
  samples.insert(samples.end(), splits.held_out.begin(), splits.held_out.end());
  return samples;
}

tuning::Goal goal_for(const TuneOptions& options, const SourceModel& source,
                      const tasks::Task& task) {
  const bool limited = options.max_size || options.max_latency;
  std::vector picks{Pick::kSmallest, Pick::kFastest, Pick::kBalanced};
  std::erase_if(picks, [&](Pick pick) {
    return options.picks.empty() ? limited && !tasks::has_limit(options.budget)
                                 : !std::ranges::contains(options.picks, pick);
  });
  const bool limits_accuracy = !picks.empty() || tasks::has_limit(options.budget);
  if (limited) picks.push_back(Pick::kBest);
  if (source.has_graph_files() && !options.target.split.empty())
    throw input_error("{}: @split is for a model of one graph", source.name());
  const auto in_bytes = [&](const Limit& limit) {
    return static_cast<size_t>(std::min(
        limit.value * (limit.is_ratio ? static_cast<double>(source.file().bytes) : 1), 1e18));
  };
  return {tasks::Criteria(options.budget, task, options.model.string()),
          picks,
          source.file().bytes,
          options.external_data,
          options.strategy,
          options.formats,
          options.max_size.transform(in_bytes),
          options.max_latency,
          limits_accuracy};
}

std::string target_name(const TargetOptions& target, const CommonOptions& common) {
  const bool is_qnn = common.engine.substr(0, common.engine.find(':')) == "qnn";
  return target.name.empty() && is_qnn ? "qnn" : target.name;
}

target::Target target_for(const TargetOptions& target, const CommonOptions& common) {
  return target::open_target(target_name(target, common));
}

tuning::Preparation preparation_for(const target::Target& target, const TargetOptions& options,
                                    const KeepFloat& keep, Calibration method,
                                    exec::Warnings& warnings) {
  return {
      .target = target,
      .needs_segments = !options.split.empty(),
      .keep =
          [&keep, &warnings](const graph::Graph& graph) {
            return quant::nodes_to_keep(graph, keep, warnings);
          },
      .method = method,
      .fusions = options.no_fusions ? std::optional(std::vector<graph::Fusions>()) : std::nullopt};
}

}  // namespace onnxtune::api
