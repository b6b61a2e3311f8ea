#include "report/pick_details.h"

#include "quant/lower.h"
#include "report/fields.h"
#include "report/page_parts.h"

namespace onnxtune {
namespace {

/// For a layer in fp32; and for one of `fastest` that computes in float.
Json why_float(const RunRecord& run, const Picked& picked, size_t point, size_t index) {
  const Layer& layer = run.bench.network.layers[index];
  const Format format = run.findings.points[point].plan[index];
  const bool for_speed = picked.pick == Pick::kFastest;
  if (format != Format::kFp32 && (!for_speed || computes_in_integers({format}))) return {};

  const bool stepwise = run.goal.strategy == Strategy::kStepwise;
  const bool has_choice = std::ranges::any_of(std::span(kFormats).subspan(1), [&](Format other) {
    return layer.can_take(other) && (!for_speed || stepwise || computes_in_integers({other}));
  });
  if (!has_choice) {
    // The most telling obstacle is one that --formats did not make.
    for (const Format other : {for_speed || stepwise ? Format::kInt8 : Format::kW16, Format::kW8,
                               Format::kInt8Dynamic}) {
      if (!layer.can_take(other) && !layer.obstacles[other].starts_with("--"))
        return layer.obstacles[other];
    }
    return "--formats leaves it no other format";
  }
  if (point == 0) return "no plan within the budget was faster than float";
  for (const Point& step : std::span(run.findings.points).first(point + 1)) {
    if (step.restored && (step.restored->layer == index || step.restored->layer == layer.partner))
      return text("a step returned it, for the error in '{}'", step.restored->tensor);
  }
  if (for_speed) return "integers save too little time here for their error";
  const bool saves = std::ranges::any_of(kFormats, [&](Format other) {
    return layer.can_take(other) && layer_bytes(run.bench.network, run.bench.encodings, index,
                                                other) < layer.weight.bytes().size();
  });
  return saves ? "other formats save too few bytes for their error"
               : "it is too small for another format to save bytes";
}

Json pick_layers_json(const RunRecord& run, const Picked& picked, const Trial& trial,
                      double float_ms) {
  const Network& network = run.bench.network;
  const Plan& plan = run.findings.points[trial.point].plan;
  const double ms = float_ms * trial.latency.value_or(Latency()).ratio;
  const std::optional<Sensitivity>& sensitivity = run.findings.sensitivity;
  Json layers = Json::array();
  for (const LayerFacts& facts : run.findings.layers.at(trial.point)) {
    const size_t i = layers.size();
    layers.push_back({{"format", to_string(plan[i])},
                      {"bytes", facts.bytes},
                      {"ms", facts.time_share ? Json(*facts.time_share * ms) : Json()},
                      {"sensitivity", sensitivity ? Json(sensitivity->predict(
                                                        network, network.single_plan(i, plan[i])))
                                                  : Json()},
                      {"weight_db", facts.weight_db},
                      {"local_db", or_null(facts.local_db)},
                      {"accumulated_db", or_null(facts.accumulated_db)},
                      {"why_float", why_float(run, picked, trial.point, i)}});
  }
  return layers;
}

Json changed_json(const ChangedSample& changed, const Dataset& data) {
  const std::optional<Answer>& answer = changed.answer;
  return {{"name", data.name(changed.sample)},
          {"float_class", answer ? Json(answer->float_class) : Json()},
          {"class", answer && answer->top_class >= 0 ? Json(answer->top_class) : Json()},
          {"label", or_null(changed.label)},
          {"kl_divergence", answer ? Json(answer->divergence) : Json()},
          {"sqnr_db", to_db(changed.noise)}};
}

}  // namespace

void add_pick_details(Json& record, const RunRecord& run) {
  const Dataset& data = run.bench.evaluator.data();
  // One float time for all picks, as in the summary, so that their times compare.
  std::optional<double> float_ms;
  Json thumbnails = Json::array();
  std::map<size_t, Json> thumbnail_by_sample;
  for (const Picked& picked : run.findings.picks) {
    if (!picked.shipped) continue;
    const Trial& trial = *picked.shipped;
    if (!float_ms) float_ms = 1000 * trial.latency.value_or(Latency()).float_seconds;
    Json& pick = record["picks"][to_string(picked.pick)];
    pick["layers"] = pick_layers_json(run, picked, trial, *float_ms);
    pick["changed_samples"] = Json::array();
    for (const ChangedSample& changed : trial.changed) {
      Json& index = thumbnail_by_sample[changed.sample];
      if (const auto picture = index.is_null() ? data.picture(changed.sample) : std::nullopt) {
        index = thumbnails.size();
        thumbnails.push_back(thumbnail_of(*picture));
      }
      pick["changed_samples"].emplace_back(changed_json(changed, data))["thumbnail"] = index;
    }
  }
  const std::vector<LayerFacts>& in_float = run.findings.layers.at(0);
  for (size_t i = 0; i < in_float.size(); ++i) {
    const std::optional<double> share = in_float[i].time_share;
    record["layers"][i]["float_ms"] = share && float_ms ? Json(*share * *float_ms) : Json();
  }
  record["thumbnails"] = std::move(thumbnails);
}

}  // namespace onnxtune
