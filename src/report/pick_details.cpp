#include "report/pick_details.h"

#include "formats/lower.h"
#include "report/fields.h"
#include "report/page_parts.h"

namespace onnxtune {
namespace {

Json pick_layers_json(const RunRecord& run, const Picked& picked, const Trial& trial,
                      double float_ms) {
  const Network& network = run.findings.model.network;
  const Plan& plan = run.findings.points[trial.point].plan;
  const double ms = float_ms * trial.latency.value_or(Latency()).ratio;
  const std::optional<Sensitivity>& sensitivity = run.findings.sensitivity;
  Json layers = Json::array();
  for (const LayerFacts& facts : run.layers.at(trial.point)) {
    const size_t i = layers.size();
    layers.push_back({{"format", to_string(plan[i])},
                      {"bytes", facts.bytes},
                      {"ms", facts.time_share ? Json(*facts.time_share * ms) : Json()},
                      {"sensitivity",
                       sensitivity ? Json(sensitivity->predict(
                                         network, run.findings.model.space.single_plan(i, plan[i])))
                                   : Json()},
                      {"weight_db", facts.weight_db},
                      {"local_db", or_null(facts.local_db)},
                      {"accumulated_db", or_null(facts.accumulated_db)},
                      {"why_float", text_or_null(why_float(run.findings, run.goal, picked.pick,
                                                           trial.point, i))}});
  }
  return layers;
}

Json changed_json(const ChangedSample& changed, const Dataset& data) {
  const std::optional<Answer>& answer = changed.answer;
  return {{"name", data.example(changed.sample).name},
          {"float_class", answer ? Json(answer->float_class) : Json()},
          {"class", answer && answer->top_class >= 0 ? Json(answer->top_class) : Json()},
          {"label", answer ? or_null(answer->label) : Json()},
          {"kl_divergence", answer ? Json(answer->divergence) : Json()},
          {"sqnr_db", to_db(changed.noise)}};
}

}  // namespace

void add_pick_details(Json& record, const RunRecord& run) {
  const Dataset& data = run.evaluator.data();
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
  const std::vector<LayerFacts>& in_float = run.layers.at(0);
  for (size_t i = 0; i < in_float.size(); ++i) {
    const std::optional<double> share = in_float[i].time_share;
    record["layers"][i]["float_ms"] = share && float_ms ? Json(*share * *float_ms) : Json();
  }
  record["thumbnails"] = std::move(thumbnails);
}

}  // namespace onnxtune
