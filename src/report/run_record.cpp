#include "report/fields.h"
#include "report/records.h"

namespace onnxtune {
namespace {

template <typename Enum>
Json names_json(const std::vector<Enum>& values) {
  Json names = Json::array();
  for (const Enum value : values) names.push_back(to_string(value));
  return names;
}

Json budget_json(const Budget& budget) {
  return {{"min_agreement", or_null(budget.min_agreement)},
          {"max_accuracy_drop", or_null(budget.max_accuracy_drop)},
          {"min_sqnr", or_null(budget.min_sqnr)},
          {"min_cosine", or_null(budget.min_cosine)},
          {"confidence", or_null(budget.confidence)}};
}

Json options_json(const RunRecord& run) {
  const TuneOptions& options = run.options;
  return {{"picks", names_json(run.goal.picks)},
          {"formats", options.formats.empty() ? Json() : names_json(options.formats)},
          {"keep_float", options.keep_float.names},
          {"keep_float_op", options.keep_float.operators},
          {"external_data", options.external_data},
          {"engine", options.run.engine},
          {"seed", options.run.seed}};
}

Json layers_json(const RunRecord& run) {
  Json layers = Json::array();
  for (size_t i = 0; i < run.bench.network.layers.size(); ++i) {
    const Layer& layer = run.bench.network.layers[i];
    Json errors = Json::object();
    for (const Format format : kFormats) {
      if (format == Format::kFp32 || !layer.can_take(format)) continue;
      const Plan alone = run.bench.network.single_plan(i, format);
      errors[to_string(format)] = run.findings.sensitivity.predict(run.bench.network, alone);
    }
    layers.push_back(layer_json(layer));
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
    entry.update({{"error", point.error},
                  {"budget_use", point.budget_use},
                  {"samples", point.tally.samples},
                  {"latency", latency_json(point.latency)},
                  {"on_front", static_cast<bool>(front[i])},
                  {"plan", names_json(point.plan)}});
    list.push_back(std::move(entry));
  }
  return list;
}

Json pick_json(const RunRecord& run, const Picked& picked) {
  Json pick{{"file", nullptr}, {"plan_file", nullptr}, {"point", nullptr}, {"verdict", "failed"}};
  if (const std::optional<Trial>& trial = picked.shipped) {
    pick.update({{"file", model_file_name(picked.pick)},
                 {"plan_file", plan_file_name(picked.pick)},
                 {"point", trial->point},
                 {"verdict", to_string(trial->verdict)}});
    pick.update(build_json(run.findings.points[trial->point].plan, trial->bytes, run.file.bytes));
    pick["latency"] = latency_json(trial->latency);
    pick["fidelity"] = fidelity_json(trial->fidelity);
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

Json run_identity(const ModelFile& file, const InterfaceOptions& interface, const Dataset& data,
                  const Budget& budget) {
  return {{"model", {{"hash", file.hash}}},
          {"interface", interface_json(interface)},
          {"data", {{"hash", data.hash()}}},
          {"budget", budget_json(budget)}};
}

Json run_json(const RunRecord& run) {
  const Workbench& bench = run.bench;
  const Tally& held_out = run.findings.float_model;
  const size_t needed = samples_needed(run.goal.budget, held_out.answers / held_out.samples);

  Json record = new_record(kRunFormat, kRunVersion);
  record["model"] = model_json(run.file);
  record["interface"] = interface_json(run.options.interface);
  record["data"] = data_json(run.options.data, bench.evaluator.data());
  record["scoring"] = scoring_json(bench.evaluator, bench.network.model.graph);
  record["budget"] = budget_json(run.goal.budget);
  record["budget"]["is_default"] = !has_limit(run.options.budget);
  record["budget"]["held_out_needed"] = needed == SIZE_MAX ? Json() : Json(needed);
  record["options"] = options_json(run);
  record["machine"] = machine_json(bench.engine, bench.context);
  record["picks"] = Json::object();
  for (const Picked& picked : run.findings.picks) {
    record["picks"][to_string(picked.pick)] = pick_json(run, picked);
  }
  record["failure"] = run.failure.empty() ? Json() : Json(run.failure);
  record["warnings"] = bench.context.warnings();
  record["seconds"] = run.seconds;
  record["error_kind"] =
      error_kind(run.goal.budget) == ErrorKind::kNoise ? "noise" : "kl_divergence";
  record["layers"] = layers_json(run);
  record["points"] = points_json(run);
  return record;
}

}  // namespace onnxtune
