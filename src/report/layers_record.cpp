#include "report/layers_record.h"

#include "report/commands.h"
#include "report/fields.h"
#include "stats/spread.h"
#include "tasks/closeness.h"

namespace onnxtune {
namespace {

Json difference_json(const Difference& difference) {
  return {{"mean", difference.mean()},
          {"deviation", difference.deviation()},
          {"max", difference.largest},
          {"sqnr_db", to_db(difference.ratio())},
          {"incomparable", static_cast<size_t>(difference.breaks)}};
}

/// Four digits are plenty, and there is one such number for every layer and sample.
double shortened(double value) {
  return parse_number<double>(text("{:.4g}", value)).value_or(value);
}

Json compared_layer_json(const ComparedLayer& layer, const Localisation& found,
                         const Agreement& agreement) {
  LayerError sum;
  std::vector<double> agreeing;
  std::vector<double> disagreeing;
  Json each;
  for (size_t i = 0; i < layer.errors.size(); ++i) {
    const auto& [total, own, inherited] = layer.errors[i];
    sum = {sum.total += total, sum.own += own, sum.inherited += inherited};
    (agreement.samples[found.samples[i]].agrees ? agreeing : disagreeing).push_back(total.mean());
    each["mean"].push_back(shortened(total.mean()));
    each["deviation"].push_back(shortened(total.deviation()));
    each["max"].push_back(shortened(total.largest));
    each["own_sqnr_db"].push_back(found.has_own_errors ? Json(shortened(to_db(own.ratio())))
                                                       : Json());
  }
  const auto mean_of = [](const std::vector<double>& values) {
    return values.empty() ? Json() : Json(spread_of(values).mean);
  };
  const Definition& definition = layer.definition;
  return {{"name", layer.name},
          {"op", layer.op},
          {"nodes", layer.nodes},
          {"other_nodes", layer.other_nodes},
          {"shape", layer.shape},
          {"change", text_or_null(definition.change)},
          {"at_fault", layer.at_fault},
          {"activations", layer.errors.empty() ? Json() : difference_json(sum.total)},
          {"own", found.has_own_errors ? difference_json(sum.own) : Json()},
          {"inherited", found.has_own_errors ? difference_json(sum.inherited) : Json()},
          {"weights", definition.weights ? difference_json(*definition.weights) : Json()},
          {"mean_if_agreeing", mean_of(agreeing)},
          {"mean_if_disagreeing", mean_of(disagreeing)},
          {"contrast", or_null(effect_size(agreeing, disagreeing))},
          {"per_sample", each}};
}

Json divergence_json(const Divergence& found, const BridgedDataset& samples) {
  return {{"node", found.node},
          {"path", found.path},
          {"op", found.op},
          {"layer", found.layer},
          {"cause", found.cause},
          {"before", text_or_null(found.before)},
          {"nodes", found.nodes},
          {"method", found.bisected ? "bisection" : "same input"},
          {"sample", samples.example(found.sample).name},
          {"sqnr_db", to_db(found.noise)}};
}

Json reduction_json(const Reduction& reduction, const Agreement& agreement,
                    const fs::path& folder) {
  const Closeness closeness = compare_values(reduction.actual[0], reduction.expected[0], {});
  std::optional<double> atol;
  if (closeness.passed()) atol = closeness.largest_difference / 4;
  Json operators = Json::array();
  for (const Node& node : reduction.second.graph.nodes) operators.push_back(node.op);
  const bool one_model = agreement.first->model->hash == agreement.second->model->hash;
  return {
      {"folder", folder.filename().string()},
      {"model", (folder.filename() / kReducedModel).string()},
      {"reference", one_model ? Json() : Json((folder.filename() / kReducedReference).string())},
      {"operators", operators},
      {"command",
       verify_command_line(folder / kReducedModel, agreement.second->engine->spec, atol)}};
}

}  // namespace

Json layers_json(const PairFindings& pair, const BridgedDataset& samples, const fs::path& reduced) {
  Json json = {{"first_divergence", {}},
               {"reduced", {}},
               {"layers_problem", {}},
               {"layer_notes", Json::array()},
               {"contrast_ranking", Json::array()},
               {"layer_samples", Json::array()},
               {"layers", {}}};
  if (!pair.layers) return json;
  const Localisation& found = *pair.layers;
  json["layers_problem"] = text_or_null(found.problem);
  json["layer_notes"] = found.notes;
  if (found.divergence) json["first_divergence"] = divergence_json(*found.divergence, samples);
  if (found.reduction) json["reduced"] = reduction_json(*found.reduction, pair.agreement, reduced);
  for (const size_t sample : found.samples) {
    json["layer_samples"].push_back({{"name", samples.example(sample).name},
                                     {"agrees", pair.agreement.samples[sample].agrees}});
  }
  std::vector<size_t> ranking;
  Json& layers = json["layers"];
  for (const ComparedLayer& layer : found.layers) {
    layers.push_back(compared_layer_json(layer, found, pair.agreement));
    if (!layers.back().at("contrast").is_null()) ranking.push_back(layers.size() - 1);
  }
  std::ranges::stable_sort(ranking, std::greater(),
                           [&](size_t i) { return layers[i].at("contrast").get<double>(); });
  json["contrast_ranking"] = ranking;
  return json;
}

}  // namespace onnxtune
