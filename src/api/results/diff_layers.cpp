#include "api/command_lines.h"
#include "api/results/diff.h"
#include "diff/sample_pairs.h"
#include "stats/spread.h"
#include "tasks/closeness.h"

namespace onnxtune::api {
namespace {

results::Difference difference_result(const tasks::Difference& difference) {
  return {difference.mean(), difference.deviation(), difference.largest,
          stats::to_db(difference.ratio()), static_cast<size_t>(difference.breaks)};
}

/// Four digits are plenty, and there is one such number for every layer and sample.
double shortened(double value) {
  return parse_number<double>(text("{:.4g}", value)).value_or(value);
}

results::ComparedLayer compared_layer_result(const diffing::ComparedLayer& layer,
                                             const diffing::Localisation& found,
                                             const diffing::Agreement& agreement) {
  diffing::LayerError sum;
  std::vector<double> agreeing;
  std::vector<double> disagreeing;
  results::ComparedLayer::PerSample each;
  for (size_t i = 0; i < layer.errors.size(); ++i) {
    const auto& [total, own, inherited] = layer.errors[i];
    sum = {sum.total += total, sum.own += own, sum.inherited += inherited};
    (agreement.samples[found.samples[i]].agrees ? agreeing : disagreeing).push_back(total.mean());
    each.mean.push_back(shortened(total.mean()));
    each.deviation.push_back(shortened(total.deviation()));
    each.max.push_back(shortened(total.largest));
    each.own_sqnr_db.push_back(only_if(found.has_own_errors, shortened(stats::to_db(own.ratio()))));
  }
  const auto mean_of = [](const std::vector<double>& values) {
    return values.empty() ? std::nullopt : std::optional(stats::spread_of(values).mean);
  };
  return {.name = layer.name,
          .op = layer.op,
          .nodes = layer.nodes,
          .other_nodes = layer.other_nodes,
          .shape = layer.shape,
          .change = layer.definition.change,
          .at_fault = layer.at_fault,
          .activations = only_if(!layer.errors.empty(), difference_result(sum.total)),
          .own = only_if(found.has_own_errors, difference_result(sum.own)),
          .inherited = only_if(found.has_own_errors, difference_result(sum.inherited)),
          .weights = layer.definition.weights.transform(difference_result),
          .mean_if_agreeing = mean_of(agreeing),
          .mean_if_disagreeing = mean_of(disagreeing),
          .contrast = stats::effect_size(agreeing, disagreeing),
          .per_sample = only_if(!layer.errors.empty(), std::move(each))};
}

results::SamplePair sample_pair_result(const diffing::SamplePair& samples,
                                       const diffing::Localisation& found) {
  results::SamplePair result{samples.disagreeing, samples.agreeing};
  for (const size_t layer : samples.layers) {
    const std::vector<diffing::LayerError>& errors = found.layers[layer].errors;
    const double disagreeing = errors[samples.disagreeing].total.mean();
    const double agreeing = errors[samples.agreeing].total.mean();
    result.layers.push_back(
        {layer, shortened(disagreeing), shortened(agreeing), shortened(disagreeing - agreeing)});
  }
  return result;
}

results::Divergence divergence_result(const diffing::Divergence& found,
                                      const diffing::BridgedDataset& samples) {
  return {.node = found.node,
          .path = found.path,
          .op = found.op,
          .layer = found.layer,
          .cause = found.cause,
          .before = found.before,
          .nodes = found.nodes,
          .method = found.bisected ? results::Method::kBisection : results::Method::kSameInput,
          .sample = samples.example(found.sample).name,
          .sqnr_db = stats::to_db(found.noise)};
}

results::Reduction reduction_result(const diffing::Reduction& reduction,
                                    const diffing::Agreement& agreement, const fs::path& folder) {
  const tasks::Closeness closeness =
      tasks::compare_values(reduction.actual[0], reduction.expected[0], {});
  const bool one_model = agreement.first->model->hash == agreement.second->model->hash;
  results::Reduction result{.folder = folder.filename(),
                            .model = folder.filename() / kReducedModel,
                            .reference = one_model ? "" : folder.filename() / kReducedReference,
                            .command = verify_command_line(
                                folder / kReducedModel, agreement.second->engine->spec,
                                only_if(closeness.passed(), closeness.largest_difference / 4))};
  for (const graph::Node& node : reduction.second.graph.nodes) result.operators.push_back(node.op);
  return result;
}

}  // namespace

void add_layers(results::Comparison& pair, const diffing::Localisation& found,
                const diffing::Agreement& agreement, const diffing::BridgedDataset& samples,
                const fs::path& reduced) {
  pair.layers_problem = found.problem;
  pair.layer_notes = found.notes;
  if (found.divergence) pair.first_divergence = divergence_result(*found.divergence, samples);
  if (found.reduction) pair.reduced = reduction_result(*found.reduction, agreement, reduced);
  for (const size_t sample : found.samples)
    pair.layer_samples.push_back({samples.example(sample).name, agreement.samples[sample].agrees});
  for (const diffing::ComparedLayer& layer : found.layers) {
    pair.layers.push_back(compared_layer_result(layer, found, agreement));
    if (pair.layers.back().contrast) pair.contrast_ranking.push_back(pair.layers.size() - 1);
  }
  std::ranges::stable_sort(pair.contrast_ranking, std::greater(),
                           [&](size_t i) { return pair.layers[i].contrast; });
  for (const diffing::SamplePair& two : pair_samples(found, agreement.samples))
    pair.sample_pairs.push_back(sample_pair_result(two, found));
}

}  // namespace onnxtune::api
