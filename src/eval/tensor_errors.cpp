#include "eval/tensor_errors.h"

#include "formats/lower.h"
#include "graph/save.h"
#include "quant/kernels.h"
#include "quant/learnt_codes.h"
#include "quant/operators.h"
#include "quant/regions.h"
#include "tasks/signals.h"

namespace onnxtune::eval {
namespace {

/// Each sample holds thousands of values of a tensor, so a few fix its SQNR.
constexpr size_t kWatchedSamples = 8;
constexpr size_t kMaxComparedWeights = 200'000;

/// How a tensor is rounded: with fixed parameters, to each sample's own range, or not at all.
struct Watch {
  std::optional<quant::QuantParams> quant;
  bool dynamic = false;
  std::vector<float> smoothing;
  Tensor gains;
};

std::map<std::string, Watch> watches_of(const quant::Network& network,
                                        const formats::Encodings& encodings,
                                        const quant::Plan& plan) {
  const graph::Graph& graph = network.model.graph;
  std::map<std::string, Watch> watches;
  for (const auto& [name, quant] : assign_params(network, find_regions(network, plan),
                                                 encodings.params, encodings.wide_params)) {
    watches[name].quant = quant;
    watches[name].gains = quant::gains_of(encodings.gains, name);
  }
  for (size_t i = 0; i < plan.size(); ++i) {
    if (network.layers[i].in_body) continue;
    watches[result_of(network, i)];
    const std::string& input = graph.nodes[network.layers[i].position].input(0);
    if (!quant::mixes_rows(plan[i]) || graph.constant(input)) continue;
    watches[input].dynamic = true;
    watches[input].smoothing = encodings.of(i, plan[i]).smoothing;
  }
  watches.erase("");
  return watches;
}

stats::Power local_power(const Watch& watch, const Tensor& tensor) {
  const std::span<const float> values = tensor.values<float>();
  const auto factor = [&](size_t i) {
    if (watch.gains.defined())
      return watch.gains
          .values<float>()[i * tensor.dim(0) * tensor.dim(1) / values.size() % tensor.dim(1)];
    return watch.smoothing.empty() ? 1 : watch.smoothing[i % watch.smoothing.size()];
  };
  std::vector<float> scaled(values.begin(), values.end());
  for (size_t i = 0; i < scaled.size(); ++i) scaled[i] *= factor(i);
  const auto [low, high] = quant::finite_range(scaled);
  const quant::QuantParams quant = watch.quant.value_or(quant::QuantParams::covering(low, high));
  stats::Power power;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(scaled[i])) continue;
    const double error = (quant.dequantize(quant.quantize(scaled[i])) - scaled[i]) / factor(i);
    power += {double{values[i]} * values[i], error * error};
  }
  return power;
}

Json measure_errors(const std::map<std::string, Watch>& watches, const engine::Session& reference,
                    const engine::Session& candidate, const data::Dataset& data,
                    exec::Executor& executor) {
  const data::Samples& all = data.splits().calibration;
  const size_t count = std::min(kWatchedSamples, all.size());
  // By sample, then tensor: the local and the accumulated power.
  std::vector<std::vector<std::pair<stats::Power, stats::Power>>> powers(count);
  executor.begin_stage("comparing tensors", count);
  executor.run_steps(count, [&](size_t sample) {
    const Tensors feed = data.feed(all[sample]);
    const Tensors expected = reference.run(feed);
    const Tensors actual = candidate.run(feed);
    for (const Watch& watch : std::views::values(watches)) {
      const size_t i = powers[sample].size();
      auto& [local, accumulated] = powers[sample].emplace_back();
      if (expected[i].type() != DataType::kFloat) continue;
      if (watch.quant || watch.dynamic) local = local_power(watch, expected[i]);
      accumulated = tasks::compare_signal({}, expected[i], actual[i]).power;
    }
  });

  Json errors = Json::array();
  for (size_t i = 0; i < watches.size(); ++i) {
    std::pair<stats::Power, stats::Power> total;
    for (const auto& of_sample : powers) {
      total.first += of_sample[i].first;
      total.second += of_sample[i].second;
    }
    errors.push_back(
        Json::array({stats::to_db(total.first.ratio()), stats::to_db(total.second.ratio())}));
  }
  return errors;
}

}  // namespace

std::string result_of(const quant::Network& network, size_t layer) {
  if (network.layers[layer].in_body) return {};
  const std::vector<graph::Node>& nodes = network.model.graph.nodes;
  const quant::Layer& source = network.layers[layer];
  const auto trained = source.learnt.defined() ? dequantized_reader(source, network) : std::nullopt;
  const std::vector<std::string>& outputs =
      (trained ? *trained->first : nodes[source.position]).outputs;
  const std::string& own = *std::ranges::find_if(outputs, std::not_fn(&std::string::empty));
  const auto next = network.wiring.only_reader(own);
  return next && quant::traits_of(nodes[*next]).role == quant::Role::kClamp
             ? nodes[*next].outputs[0]
             : own;
}

std::map<std::string, TensorError> tensor_errors(const formats::Prepared& model,
                                                 const quant::Plan& plan,
                                                 const Evaluator& evaluator) {
  const auto& [network, space, encodings] = std::tie(model.network, model.space, model.encodings);
  const engine::Engine& engine = *evaluator.engines().analyser;
  const std::map<std::string, Watch> watches = watches_of(network, encodings, plan);
  if (watches.empty()) return {};
  const std::vector<std::string> names(std::from_range, std::views::keys(watches));
  const graph::Model lowered = lower_exposing(network, encodings, plan, names);
  const Json measured = evaluator.executor().remember("tensors/" + fingerprint(lowered), [&] {
    return measure_errors(watches, *engine.load(expose(network.model, names), 1),
                          *engine.load(lowered, 1), evaluator.data(), evaluator.executor());
  });

  std::map<std::string, TensorError> errors;
  for (const auto& [name, watch] : watches) {
    const Json& pair = measured.at(errors.size());
    errors[name].accumulated = pair.at(1);
    if (watch.quant || watch.dynamic) errors[name].local = pair.at(0).get<double>();
  }
  return errors;
}

double weight_db(const formats::Prepared& model, size_t layer, Format format) {
  if (format == Format::kFp32 || model.network.layers[layer].learnt.defined())
    return stats::kExactDb;
  const auto& [network, space, encodings] = std::tie(model.network, model.space, model.encodings);
  const formats::Scheme& scheme = formats::Schemes::at(format);
  const graph::WeightLayout& layout = network.layers[layer].layout;
  const std::span<const float> weight = network.layers[layer].weight.values<float>();
  const formats::EncodedLayer& encoded = encodings.of(layer, format);
  stats::Power power;
  const size_t stride = weight.size() / kMaxComparedWeights + 1;
  std::vector<float> row(layout.columns);
  for (size_t channel = 0; channel < layout.channels(); channel += stride) {
    scheme.decode(network.layers[layer], encoded, channel, row);
    for (size_t column = 0; column < layout.columns; ++column) {
      const double value = weight[layout.index(channel, column)];
      const double error = row[column] - value;
      power += {value * value, error * error};
    }
  }
  network.layers[layer].weight.release_pages();
  encoded.weight.codes.release_pages();
  return stats::to_db(power.ratio());
}

}  // namespace onnxtune::eval
