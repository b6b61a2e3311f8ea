#include "search/sensitivity.h"

#include "eval/probes.h"
#include "metrics/budget.h"
#include "quant/lower.h"
#include "quant/regions.h"

namespace onnxtune {
namespace {

/// Activations that are rounded matter only in int8, so a weight is probed without that.
std::optional<Format> probe_format(const Encodings& encodings, size_t layer) {
  for (const Format format : {Format::kW8, Format::kW16, Format::kFp16}) {
    if (encodings.layers[layer][format]) return format;
  }
  return std::nullopt;
}

/// Probes each layer alone in its format. A branch that the few probe samples miss would look
/// harmless, so its layers are probed again on the whole search split.
std::vector<Tally> probe_layers(const Workbench& bench, std::string_view stage,
                                std::span<const std::pair<size_t, Format>> layers,
                                std::span<const size_t> samples) {
  if (layers.empty()) return {};
  std::vector<Probe> probes;
  for (const auto& [layer, format] : layers) {
    probes.push_back({bench.network.first_change(layer, format), [&bench, layer, format] {
                        return bench.build(bench.network.single_plan(layer, format));
                      }});
  }
  bench.context.begin_stage(stage, probes.size());
  std::vector<Tally> tallies = run_probes(bench.network.model, probes, samples, bench.evaluator,
                                          bench.engine, bench.context);
  const Samples& all = bench.splits().search;
  for (size_t i = 0; i < layers.size() && samples.size() < all.size(); ++i) {
    if (!bench.network.layers[layers[i].first].in_body || tallies[i].total_noise > 1e-12) continue;
    bench.context.begin_stage("probing a rare branch", all.size());
    tallies[i] = tally(bench.score(bench.candidate(probes[i].build(), 1), all));
  }
  return tallies;
}

std::vector<ByFormat<double>> probe_weights(const Workbench& bench, std::span<const size_t> samples,
                                            ErrorKind kind) {
  const std::vector<Layer>& layers = bench.network.layers;
  std::vector<std::pair<size_t, Format>> probed;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (const auto format = probe_format(bench.encodings, layer))
      probed.emplace_back(layer, *format);
  }
  const std::vector<Tally> tallies = probe_layers(bench, "probing weights", probed, samples);

  std::vector<ByFormat<double>> errors(layers.size());
  for (size_t i = 0; i < probed.size(); ++i) {
    const auto [layer, measured] = probed[i];
    const double cost = bench.encodings.of(layer, measured).weight.cost;
    for (const Format format : kFormats) {
      const std::optional<EncodedLayer>& encoded = bench.encodings.layers[layer][format];
      if (!encoded || cost == 0) continue;
      errors[layer][format] = error_of(tallies[i], kind) * encoded->weight.cost / cost;
    }
  }
  return errors;
}

/// These layers round their own input, so each is probed as it is.
void probe_dynamic(const Workbench& bench, std::span<const size_t> samples, ErrorKind kind,
                   std::vector<ByFormat<double>>& errors) {
  const std::vector<Layer>& layers = bench.network.layers;
  std::vector<std::pair<size_t, Format>> probed;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].can_take(Format::kInt8Dynamic)) probed.emplace_back(i, Format::kInt8Dynamic);
  }
  const std::vector<Tally> tallies = probe_layers(bench, "probing int8-dynamic", probed, samples);
  for (size_t i = 0; i < probed.size(); ++i) {
    const auto [layer, format] = probed[i];
    errors[layer][format] = error_of(tallies[i], kind) / (layers[layer].partner ? 2 : 1);
  }
}

std::map<std::string, double> probe_activations(const Workbench& bench,
                                                std::span<const size_t> samples, ErrorKind kind) {
  const Network& network = bench.network;
  std::map<std::string, double> errors;
  std::vector<std::string> probed;
  std::vector<Probe> probes;
  for (const std::string& tensor : quantizable_tensors(network)) {
    const auto producer = network.wiring.producer(tensor);
    const std::span<const size_t> readers = network.wiring.readers(tensor);
    probed.push_back(tensor);
    probes.push_back({readers.empty() || network.wiring.is_output(tensor) ? producer.value_or(0)
                                                                          : readers.front(),
                      [&bench, tensor] {
                        return lower_one_activation(bench.network, bench.encodings, tensor);
                      }});
  }
  if (probes.empty()) return errors;
  bench.context.begin_stage("probing activations", probes.size());
  const std::vector<Tally> tallies =
      run_probes(network.model, probes, samples, bench.evaluator, bench.engine, bench.context);
  for (size_t i = 0; i < probed.size(); ++i) errors[probed[i]] = error_of(tallies[i], kind);
  return errors;
}

}  // namespace

ErrorKind error_kind(const Budget& budget) {
  return limits_only_answers(budget) ? ErrorKind::kDivergence : ErrorKind::kNoise;
}

double error_of(const Tally& tally, ErrorKind kind) {
  if (kind == ErrorKind::kDivergence) return tally.divergence;
  return std::max(tally.total_noise, tally.guarded_noise());
}

double Sensitivity::predict(const Network& network, const Plan& plan) const {
  double error = 0;
  for (size_t layer = 0; layer < plan.size(); ++layer) error += weights[layer][plan[layer]];
  if (!std::ranges::contains(plan, Format::kInt8)) return error;
  for (const std::string& tensor : rounded_tensors(network, find_regions(network, plan))) {
    if (const auto found = activations.find(tensor); found != activations.end()) {
      error += found->second;
    }
  }
  return error;
}

Sensitivity measure_sensitivity(const Workbench& bench, ErrorKind kind) {
  const std::span<const size_t> samples = bench.for_probes(bench.splits().search);
  Sensitivity sensitivity{.weights = probe_weights(bench, samples, kind),
                          .activations = probe_activations(bench, samples, kind),
                          .samples = samples.size()};
  probe_dynamic(bench, samples, kind, sensitivity.weights);
  return sensitivity;
}

}  // namespace onnxtune
