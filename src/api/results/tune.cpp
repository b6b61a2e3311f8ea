#include "api/results/tune.h"

#include "api/command_lines.h"
#include "api/results/changed_samples.h"
#include "engine/secrets.h"
#include "graph/pending_model.h"
#include "quant/device.h"
#include "report/json/result_json.h"

namespace onnxtune::api {
namespace {

TuneResult::Options options_result(const TuneOptions& options, const tuning::Goal& goal) {
  return {
      .picks = goal.picks,
      .formats = format_names(options.formats),
      .strategy = options.strategy,
      .time_limit = options.time_limit,
      .keep_float = options.keep_float.names,
      .keep_float_op = options.keep_float.operators,
      .external_data = options.external_data,
      .engine = options.common.engine.empty() ? "ort" : engine::public_spec(options.common.engine),
      .seed = options.common.seed.value_or(0)};
}

/// The error that one layer causes in a format, with all others in float.
std::optional<double> error_alone(const tuning::Findings& findings, size_t layer, Format format) {
  if (!findings.sensitivity) return std::nullopt;
  return findings.sensitivity->predict(findings.model.network,
                                       findings.model.space.single_plan(layer, format));
}

TuneResult::Layer tuned_layer(const FinishedRun& run, size_t index,
                              std::optional<double> float_ms) {
  const formats::Prepared& model = run.findings.model;
  TuneResult::Layer layer{layer_result(model.network, model.space, index)};
  for (const Format format : model.space.choices(index)) {
    if (const std::optional<double> error = error_alone(run.findings, index, format))
      layer.sensitivity.set(to_string(format), *error);
  }
  if (const std::optional<double> share = run.layers.at(0).at(index).time_share; share && float_ms)
    layer.float_ms = *share * *float_ms;
  return layer;
}

results::Point point_result(const FinishedRun& run, size_t index, bool is_on_front) {
  const tuning::Point& point = run.findings.points[index];
  const auto estimate = [&](const char* name) {
    return point.estimates.contains(name) ? std::optional(point.estimates.at(name)) : std::nullopt;
  };
  results::Point result{build_result(point.plan, point.bytes, run.file.bytes, point.latency)};
  result.error = point.error;
  result.agreement = estimate("agreement");
  result.dissimilarity = estimate("dissimilarity");
  result.budget_use = point.budget_use;
  result.samples = point.samples;
  result.on_front = is_on_front;
  if (point.origin == tuning::Origin::kStep) result.step = results::Step{index - 1};
  if (const std::optional<tuning::Restored>& restored = point.restored) {
    result.step = {index - 1, run.findings.model.network.layers[restored->layer].id,
                   restored->tensor, restored->score};
  }
  result.plan_file = plan_file_name(index);
  result.command = plan_command_line(run.options, result.plan_file,
                                     text("plan-{}{}", index, run.layout ? "" : ".onnx"));
  result.plan = format_names(point.plan);
  return result;
}

results::PickedModel shipped_result(const FinishedRun& run, Pick which, const tuning::Trial& trial,
                                    double float_ms, Thumbnails& thumbnails) {
  const quant::Network& network = run.findings.model.network;
  const quant::Plan& plan = run.findings.points[trial.point].plan;
  results::PickedModel pick{
      {build_result(plan, trial.bytes, run.file.bytes, trial.latency), to_result(trial.fidelity)}};
  if (network.device) pick.device = placement_result(network, plan, placement_of(network, plan));
  pick.assignment = trial.assignment;
  if (pick.latency) pick.latency->float_ms = float_ms;
  add_needs(pick, run.findings.model, plan);
  pick.file = model_file_name(which, run.layout);
  if (run.layout) pick.folder = to_string(which);
  pick.path = run.options.output / pick.file;
  if (is_file(graph::weights_path(trial.files.front())))
    pick.weights_file = graph::weights_path(pick.file);
  pick.plan_file = plan_file_name(which);
  pick.point = trial.point;
  pick.verdict = reporting::from_word<results::Verdict>(to_string(trial.verdict));

  const double ms = float_ms * trial.latency.value_or(eval::Latency()).ratio;
  for (const tuning::LayerFacts& facts : run.layers.at(trial.point)) {
    const size_t i = pick.layers.size();
    pick.layers.push_back({.format = std::string(to_string(plan[i])),
                           .bytes = facts.bytes,
                           .ms = facts.time_share.transform([&](double s) { return s * ms; }),
                           .sensitivity = error_alone(run.findings, i, plan[i]),
                           .weight_db = facts.weight_db,
                           .local_db = facts.local_db,
                           .accumulated_db = facts.accumulated_db,
                           .why_float = why_float(run.findings, run.goal, which, trial.point, i)});
  }
  const data::Dataset& data = run.evaluator.data();
  const tasks::Task& task = run.evaluator.task();
  for (size_t i = 0; i < trial.changed.size(); ++i) {
    const size_t sample = trial.changed[i].sample;
    const data::Example example = run.evaluator.example(sample);
    results::ChangedSample& shown =
        pick.changed_samples.emplace_back(changed_result(trial.changed[i], example, task));
    if (i < trial.changed_texts.size()) {
      add_texts(shown, trial.changed_texts[i], example);
    } else if (trial.changed_outputs.empty()) {
      shown.thumbnail = thumbnails.index_of(sample, data);
    } else {
      add_answers(shown,
                  {example, data.picture(sample), run.evaluator.float_outputs(sample),
                   trial.changed_outputs[i]},
                  task, thumbnails);
    }
  }
  if (!trial.changed_texts.empty()) pick.changed_samples.resize(trial.changed_texts.size());
  pick.classes = classes_result(trial.classes);
  if (trial.memory) pick.memory = {trial.memory->loaded, trial.memory->peak};
  for (const auto& [phase, latency] : trial.phases) {
    const Tensors feed = data.feed(data.splits().calibration.front());
    (phase == Phase::kPrompt ? pick.prompt : pick.decoding) = results::TokenSpeed{
        {latency.ratio, latency.low, latency.high, 1000 * latency.float_seconds},
        run.evaluator.source().driver()->timed_tokens(feed, phase)};
  }
  return pick;
}

}  // namespace

fs::path model_file_name(Pick pick, const std::optional<ModelFolder>& layout, size_t graph) {
  return layout ? to_string(pick) / layout->graphs.at(graph)
                : fs::path(text("{}.onnx", to_string(pick)));
}

std::string plan_file_name(Pick pick) { return text("{}.plan.json", to_string(pick)); }
fs::path plan_file_name(size_t point) { return text("plans/{}.plan.json", point); }

TuneResult::Budget limits_result(const tuning::Goal& goal) {
  TuneResult::Budget budget{to_result(goal.limits_accuracy ? goal.criteria.budget() : Budget())};
  budget.max_bytes = goal.max_bytes;
  if (const std::optional<Limit>& limit = goal.max_latency) {
    budget.max_latency_ratio = only_if(limit->is_ratio, limit->value);
    budget.max_latency_ms = only_if(!limit->is_ratio, 1000 * limit->value);
  }
  return budget;
}

TuneResult tune_result(const FinishedRun& run, const exec::Context& context) {
  const auto& [options, file, evaluator, goal, findings, layers, held_out, layout] = run;
  const size_t needed = goal.criteria.samples_needed(held_out);
  TuneResult result{
      .command = tune_command_line(options),
      .model = to_result(file),
      .interface = to_result(options.interface),
      .data = data_result(options.data, evaluator.data()),
      .scoring = scoring_result(evaluator.task()),
      .budget = limits_result(goal),
      .target = target_result(*findings.model.network.target, options.target.split),
      .options = options_result(options, goal),
      .machine = machine_result(*evaluator.engines().deployed, context),
      .ranks = ranks_result(context),
      .seconds = context.executor.deadline().seconds(),
      .error_kind = reporting::from_word<results::ErrorKind>(goal.criteria.ranking().info().name),
      .shared_probes = findings.sensitivity && findings.sensitivity->shared};
  if (goal.limits_accuracy) {
    static_cast<results::Budget&>(result.budget) =
        budget_result(goal.criteria, options.budget, evaluator.task());
    result.budget.held_out_needed = only_if(needed != SIZE_MAX, needed);
  }
  result.options.speed_of = options.speed_of;
  result.vnni_gain = findings.outlooks.vnni_gain;
  result.stopped = stop_result(context);
  if (layout) result.model.folder = layout->path;

  // One float time for all picks, as in the summary, so that their times compare.
  std::optional<double> float_ms;
  Thumbnails thumbnails;
  for (const tuning::Picked& picked : findings.picks) {
    results::PickedModel& pick = result.picks.set(to_string(picked.pick), {});
    if (const std::optional<tuning::Trial>& trial = picked.shipped) {
      if (!float_ms) float_ms = 1000 * trial->latency.value_or(eval::Latency()).float_seconds;
      pick = shipped_result(run, picked.pick, *trial, *float_ms, thumbnails);
      result.models.push_back(pick.path);
    }
    for (const tuning::Trial& trial : picked.trials) {
      pick.trials.push_back({trial.point,
                             reporting::from_word<results::Verdict>(to_string(trial.verdict)),
                             to_result(trial.fidelity), to_result(trial.in_batches)});
    }
  }
  result.thumbnails = thumbnails.all();
  for (size_t i = 0; i < findings.model.network.layers.size(); ++i)
    result.layers.push_back(tuned_layer(run, i, float_ms));
  const std::vector<bool> front = on_front(findings.points);
  for (size_t i = 0; i < front.size(); ++i) result.points.push_back(point_result(run, i, front[i]));
  return result;
}

}  // namespace onnxtune::api
