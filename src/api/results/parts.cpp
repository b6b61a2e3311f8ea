#include "api/results/parts.h"

#include "base/json.h"
#include "data/image/recipe.h"
#include "exec/team.h"
#include "formats/standard_blocks.h"
#include "report/budget_text.h"

namespace onnxtune::api {

results::Interval to_result(const stats::Interval& interval) {
  return {interval.estimate, interval.low, interval.high};
}

results::Fidelity to_result(const tasks::Fidelity& fidelity) {
  results::Fidelity result{.samples = fidelity.distinct.samples,
                           .near_copies = fidelity.near_copies,
                           .confidence = fidelity.confidence};
  for (const auto& [name, found] : fidelity.intervals) result.intervals.set(name, to_result(found));
  result.numbers.assign_range(fidelity.numbers);
  return result;
}

results::Latency to_result(const eval::Latency& latency) {
  return {latency.ratio, latency.low, latency.high, latency.float_seconds * 1000, latency.modelled};
}

results::ModelFile to_result(const graph::ModelFile& file) {
  return {file.paths.front(), file.hash, file.bytes};
}

results::Interface to_result(const InterfaceOptions& options) {
  results::Interface result{.outputs = options.outputs, .cut_at = options.cut_at};
  for (const auto& [name, shape] : options.shapes) result.shapes.set(name, shape);
  return result;
}

results::Budget to_result(const Budget& budget) {
  results::Budget result{.confidence = budget.confidence};
  for (const MetricInfo& metric : metric_infos()) {
    if (const std::optional<double> limit = limit_on(budget, metric))
      result.limits.set(reporting::limit_key(metric), *limit);
  }
  if (const std::optional<OwnScore>& own = budget.own_score)
    result.own_score = {as_stored(own->name), own->max_drop, own->span};
  return result;
}

std::vector<results::Value> to_result(const std::vector<ValueInfo>& values) {
  std::vector<results::Value> list;
  for (const ValueInfo& value : values) {
    results::Value& result = list.emplace_back(value.name);
    if (value.type != DataType::kUndefined) result.type = to_string(value.type);
    if (const std::optional<Quantization>& codes = value.quantization) {
      result.scale = codes->scale;
      result.zero_point = codes->zero_point;
    }
    if (!value.dims) continue;
    std::vector<results::Dim>& shape = result.shape.emplace();
    for (const Dim& dim : *value.dims)
      shape.push_back(dim.fixed() ? results::Dim{dim.size} : results::Dim{.symbol = dim.symbol});
  }
  return list;
}

std::vector<std::string> format_names(const std::vector<Format>& formats) {
  std::vector<std::string> names;
  for (const Format format : formats) names.emplace_back(to_string(format));
  return names;
}

results::Budget budget_result(const tasks::Criteria& criteria, const Budget& given,
                              const tasks::Task& task) {
  results::Budget result = to_result(criteria.budget());
  result.is_default = !tasks::has_limit(given);
  const auto& [min_sqnr, min_unchanged, further] = criteria.guards();
  for (const auto& [metric, least] : further) result.further_guards.set(metric->info().name, least);
  for (const tasks::Signal& signal : task.signals) {
    if (signal.element) continue;
    if (min_sqnr && task.is_side_output(signal))
      result.guards.push_back({.output = task.outputs[signal.index].name, .min_sqnr = min_sqnr});
  }
  for (const size_t id : task.ids) {
    if (min_unchanged)
      result.guards.push_back({.output = task.outputs[id].name, .min_unchanged = min_unchanged});
  }
  return result;
}

results::Data data_result(const DataOptions& options, const data::Dataset& data) {
  const auto distinct = [&](const data::Samples& samples) {
    return static_cast<size_t>(std::ranges::count_if(samples, [&](size_t sample) {
      const std::vector<bool> rows = data.example(sample).new_rows;
      return rows.empty() || std::ranges::contains(rows, true);
    }));
  };
  const data::Splits& splits = data.splits();
  results::Data result{
      .path = options.source.path,
      .labels = options.labels,
      .calibration_data = options.calibration_data.path,
      .calibration_method = options.calibration_method,
      .holdout_data = options.holdout_data.path,
      .subset = options.samples,
      .random = options.random,
      .hash = data.hash(),
      .samples = {splits.calibration.size(), distinct(splits.search), distinct(splits.held_out)}};
  if (const ImageOptions& images = options.images; images.preprocess) {
    const data::ImageRecipe recipe = data::image_recipe(images);
    result.preprocess = {.name = *images.preprocess,
                         .mean = {std::from_range, images.mean},
                         .std = {std::from_range, images.deviation},
                         .bgr = images.bgr,
                         .resize = recipe.fit.how,
                         .crop_share = recipe.fit.crop_share,
                         .interpolation = recipe.filter};
  }
  return result;
}

results::Scoring scoring_result(const tasks::Task& task) {
  const std::span<const ValueInfo> own = std::span(task.outputs).first(task.roles.size());
  results::Scoring result{.outputs = own.size(),
                          .labels_used = task.labelled,
                          .label_problem = task.label_problem.reason,
                          .roles = task.roles};
  for (size_t i = 0; i < own.size(); ++i) {
    result.names.push_back(own[i].name);
    if (i == task.classifier.output) result.class_output = own[i].name;
    if (own[i].is_container && !std::ranges::contains(task.signals, i, &tasks::Signal::index) &&
        !std::ranges::contains(task.ids, i))
      result.unjudged.push_back(own[i].name);
  }
  if (task.detector) result.detector = task.detector->kind;
  if (const auto& head = task.embedding;
      head && own[head->output].dims.transform(std::ranges::size) == 3)
    result.pooling = head->pooling;
  return result;
}

std::optional<results::ClassFigures> classes_result(const tasks::ClassFigures& figures) {
  if (figures.classes.empty()) return std::nullopt;
  results::ClassFigures result{figures.metric};
  for (const auto& [name, count, reference, value] : figures.classes)
    result.classes.push_back({name, count, reference, value});
  return result;
}

results::Machine machine_result(const engine::Engine& engine, const exec::Context& context) {
  const engine::EngineTraits& traits = engine.traits();
  return {traits.description,
          traits.cpu,
          traits.true_halves,
          context.executor.jobs(),
          static_cast<size_t>(context.options.threads),
          traits.emulated};
}

std::vector<results::Rank> ranks_result(const exec::Context& context) {
  std::vector<results::Rank> ranks;
  for (const exec::RankWork& work : context.executor.team().work())
    ranks.push_back({work.host, work.jobs, work.cpu_seconds, work.bytes_sent});
  return ranks;
}

std::optional<results::Stop> stop_result(const exec::Context& context) {
  const exec::StopReason reason = context.executor.deadline().stop_reason();
  if (reason == exec::StopReason::kNone) return std::nullopt;
  return reason == exec::StopReason::kTimeLimit ? results::Stop::kTimeLimit
                                                : results::Stop::kInterrupt;
}

results::Layer layer_result(const quant::Network& network, const formats::SearchSpace& space,
                            size_t index) {
  const quant::Layer& layer = network.layers[index];
  results::Layer result{layer.id, layer.op, layer.weight.shape(), layer.weight.bytes().size()};
  for (const Format format : quantized_formats()) {
    if (!space.allows(index, format))
      result.excluded.emplace_back(to_string(format), space.obstacle(index, format));
  }
  return result;
}

void add_needs(results::QuantizedModel& result, const formats::Prepared& model,
               const quant::Plan& plan) {
  const std::set<std::string> names(std::from_range,
                                    std::views::join(fusions_of(model.fused_for(plan))));
  if (!names.empty()) result.fusions.emplace(std::from_range, names);
  result.needs_onnxruntime =
      !std::ranges::all_of(model.build_files(plan), formats::has_only_standard_operators);
}

results::Build build_result(const quant::Plan& plan, size_t bytes, size_t float_bytes,
                            const std::optional<eval::Latency>& latency) {
  results::Build result{.bytes = bytes,
                        .size_ratio = static_cast<double>(bytes) / static_cast<double>(float_bytes),
                        .latency = to_result(latency)};
  std::vector<Format> all{Format::kFp32};
  all.append_range(quantized_formats());
  for (const Format format : all) {
    if (const auto count = std::ranges::count(plan, format); count > 0)
      result.formats.set(to_string(format), count);
  }
  return result;
}

}  // namespace onnxtune::api
