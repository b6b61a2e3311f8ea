#include "base/cpu.h"
#include "base/hash.h"
#include "engine/secrets.h"
#include "graph/pending_model.h"
#include "onnxtune/onnxtune.h"
#include "quant/device.h"
#include "report/commands.h"
#include "report/fields.h"
#include "report/pick_details.h"
#include "report/placement_record.h"
#include "report/records.h"

namespace onnxtune {
namespace {

template <typename Enum>
Json names_json(const std::vector<Enum>& values) {
  Json names = Json::array();
  for (const Enum value : values) names.push_back(to_string(value));
  return names;
}

Json stop_json(const Context& context) {
  if (context.executor.deadline().stop_reason() == StopReason::kNone) return {};
  return context.executor.deadline().stop_reason() == StopReason::kTimeLimit ? "time_limit"
                                                                             : "interrupt";
}

Json step_json(const RunRecord& run, size_t index) {
  const Point& point = run.findings.points[index];
  if (point.origin != Origin::kStep) return {};
  const std::optional<Restored>& restored = point.restored;
  return {
      {"index", index - 1},
      {"restored", restored ? Json(run.findings.model.network.layers[restored->layer].id) : Json()},
      {"tensor", restored ? Json(restored->tensor) : Json()},
      {"score", restored ? Json(restored->score) : Json()}};
}

Json options_json(const RunRecord& run) {
  const TuneOptions& options = run.options;
  return {{"picks", names_json(run.goal.picks)},
          {"formats", options.formats.empty() ? Json() : names_json(options.formats)},
          {"strategy", to_string(options.strategy)},
          {"time_limit", or_null(options.time_limit)},
          {"keep_float", options.keep_float.names},
          {"keep_float_op", options.keep_float.operators},
          {"external_data", options.external_data},
          {"engine", options.common.engine.empty() ? "ort" : public_spec(options.common.engine)},
          {"seed", options.common.seed.value_or(0)}};
}

Json layers_json(const RunRecord& run) {
  const std::optional<Sensitivity>& sensitivity = run.findings.sensitivity;
  Json layers = Json::array();
  for (size_t i = 0; i < run.findings.model.network.layers.size(); ++i) {
    const SearchSpace& space = run.findings.model.space;
    Json errors = Json::object();
    for (const Format format : space.choices(i)) {
      if (!sensitivity) continue;
      const Plan alone = space.single_plan(i, format);
      errors[to_string(format)] = sensitivity->predict(run.findings.model.network, alone);
    }
    layers.push_back(layer_json(run.findings.model.network, space, i));
    layers.back()["sensitivity"] = errors;
  }
  return layers;
}

Json points_json(const RunRecord& run) {
  const std::vector<Point>& points = run.findings.points;
  const std::vector<bool> front = on_front(points);
  Json list = Json::array();
  for (size_t i = 0; i < points.size(); ++i) {
    const Point& point = points[i];
    Json entry = build_json(point.plan, point.bytes, run.file.bytes);
    const auto estimate = [&](const char* name) {
      return point.estimates.contains(name) ? Json(point.estimates.at(name)) : Json();
    };
    entry.update(
        {{"error", point.error},
         {"agreement", estimate("agreement")},
         {"dissimilarity", estimate("dissimilarity")},
         {"budget_use", point.budget_use},
         {"samples", point.samples},
         {"latency", latency_json(point.latency)},
         {"on_front", static_cast<bool>(front[i])},
         {"step", step_json(run, i)},
         {"plan_file", plan_file_name(i).string()},
         {"command", plan_command_line(run.options, plan_file_name(i), text("plan-{}.onnx", i))},
         {"plan", names_json(point.plan)}});
    list.push_back(std::move(entry));
  }
  return list;
}

Json pick_json(const RunRecord& run, const Picked& picked) {
  Json pick{{"file", nullptr},
            {"weights_file", nullptr},
            {"plan_file", nullptr},
            {"point", nullptr},
            {"verdict", "failed"}};
  if (const std::optional<Trial>& trial = picked.shipped) {
    pick.update({{"file", model_file_name(picked.pick)},
                 {"plan_file", plan_file_name(picked.pick)},
                 {"point", trial->point},
                 {"verdict", to_string(trial->verdict)}});
    pick.update(build_json(run.findings.points[trial->point].plan, trial->bytes, run.file.bytes));
    if (is_file(weights_path(trial->file)))
      pick["weights_file"] = weights_path(model_file_name(picked.pick)).string();
    pick["latency"] = latency_json(trial->latency);
    pick["fidelity"] = fidelity_json(trial->fidelity);
    const Network& network = run.findings.model.network;
    pick["device"] = network.device
                         ? placement_json(network.device->model, *network.target,
                                          place(network, run.findings.points[trial->point].plan))
                         : Json();
  }
  pick["trials"] = Json::array();
  for (const Trial& trial : picked.trials) {
    pick["trials"].push_back({{"point", trial.point},
                              {"verdict", to_string(trial.verdict)},
                              {"fidelity", fidelity_json(trial.fidelity)}});
  }
  return pick;
}

}  // namespace

std::string model_file_name(Pick pick) { return text("{}.onnx", to_string(pick)); }
std::string plan_file_name(Pick pick) { return text("{}.plan.json", to_string(pick)); }

fs::path plan_file_name(size_t point) { return text("plans/{}.plan.json", point); }

Json run_identity(const ModelFile& file, const InterfaceOptions& interface, const Dataset& data,
                  const Target& target) {
  return {{"model", {{"hash", file.hash}}},
          {"target", {{"name", target.name}, {"hash", text_or_null(target.hash)}}},
          {"interface", interface_json(interface)},
          {"data", {{"hash", data.hash()}}}};
}

Json budget_json(const Budget& budget) {
  Json own;
  if (const std::optional<OwnScore>& score = budget.own_score)
    own = {{"name", as_stored(score->name)}, {"max_drop", score->max_drop}, {"span", score->span}};
  Json json;
  for (const MetricInfo& metric : metric_infos()) {
    std::string key = metric.option;
    std::ranges::replace(key, '-', '_');
    if (!key.empty()) json[key] = or_null(limit_of(budget, metric.option));
  }
  json.update({{"own_score", own}, {"confidence", or_null(budget.confidence)}});
  return json;
}

Json run_setting(const Dataset& data, const Engine& engine, const Context& context) {
  const Splits& splits = data.splits();
  const EngineTraits& traits = engine.traits();
  return {
      {"splits", {digest(splits.calibration), digest(splits.search), digest(splits.held_out)}},
      {"named_classes", data.named_classes()},
      {"onnxtune", version()},
      {"engine", Json::array({traits.stock ? "" : hash_name(hash_bytes(context.options.engine)),
                              traits.description, traits.cpu})},
      {"cpu", Json::array({cpu_field("model name"), hash_name(hash_bytes(cpu_field("flags")))})}};
}

Json stopped_json(const Context& context, const std::string& failure) {
  Json record = new_record("onnxtune-stopped", 1);
  record.update({{"stopped", stop_json(context)},
                 {"failure", failure},
                 {"warnings", context.warnings.all()}});
  return record;
}

Json run_json(const RunRecord& run) {
  const Criteria& criteria = run.goal.criteria;
  const size_t needed = criteria.samples_needed(run.held_out);

  Json record = new_record(kRunFormat, kRunVersion);
  record["command"] = tune_command_line(run.options);
  record["model"] = model_json(run.file);
  record["interface"] = interface_json(run.options.interface);
  record["data"] = data_json(run.options.data, run.evaluator.data());
  record["scoring"] = scoring_json(run.evaluator.task());
  record["budget"] = budget_json(criteria.budget());
  record["budget"]["is_default"] = !has_limit(run.options.budget);
  record["budget"]["guards"] = guards_json(criteria.guards(), run.evaluator.task());
  record["budget"]["held_out_needed"] = needed == SIZE_MAX ? Json() : Json(needed);
  record["target"] = target_json(*run.findings.model.network.target, run.options.target.split);
  record["options"] = options_json(run);
  record["machine"] = machine_json(*run.evaluator.engines().deployed, run.context);
  record["ranks"] = ranks_json(run.context);
  record["picks"] = Json::object();
  for (const Picked& picked : run.findings.picks) {
    record["picks"][to_string(picked.pick)] = pick_json(run, picked);
  }
  record["failure"] = run.failure.empty() ? Json() : Json(run.failure);
  record["stopped"] = stop_json(run.context);
  record["warnings"] = run.context.warnings.all();
  record["seconds"] = run.context.executor.deadline().seconds();
  record["error_kind"] = criteria.ranking().info().name;
  record["shared_probes"] = run.findings.sensitivity && run.findings.sensitivity->shared;
  record["layers"] = layers_json(run);
  record["points"] = points_json(run);
  add_pick_details(record, run);
  return record;
}

}  // namespace onnxtune
