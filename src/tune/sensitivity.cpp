#include "tune/sensitivity.h"

#include <cmath>
#include <ranges>

#include "formats/defaults.h"
#include "formats/lower.h"
#include "quant/regions.h"
#include "tasks/budget.h"

namespace onnxtune::tuning {
namespace {

/// Each close call shows how far a probe moves the scores that matter, so few are needed.
constexpr size_t kProbedCloseCalls = 16;

constexpr size_t kMostSegmentProbes = 256;
constexpr size_t kInputProbes = 36;

using LayerFormats = std::vector<std::pair<size_t, Format>>;

data::Samples probe_samples(const formats::Prepared& model, const eval::Evaluator& evaluator,
                            const tasks::Metric& metric) {
  const std::span<const size_t> affordable = affordable_samples(model, evaluator.splits().search);
  const std::optional<data::Samples> ranked = search_by_margin(model.network, evaluator, metric);
  if (!ranked) return {affordable.begin(), affordable.end()};
  // The very closest may all be of one kind, such as blank frames, so these thin out over the
  // closer half.
  const size_t count = std::min(kProbedCloseCalls, affordable.size());
  data::Samples samples;
  for (size_t i = 0; i < count; ++i)
    samples.push_back(ranked->at(i + (ranked->size() - count) * i * i / (2 * count * count)));
  return samples;
}

/// Activations that are rounded matter only in int8, so a weight is probed without that.
std::optional<Format> probe_format(const formats::Encodings& encodings, size_t layer) {
  const auto& encoded = encodings.layers[layer];
  const auto* const first = std::ranges::find_if(
      formats::kProbeFormats, [&](Format format) { return encoded[format].has_value(); });
  if (first == formats::kProbeFormats.end()) return std::nullopt;
  // A format that happens to be exact, as w8 is for a mask, shows nothing of the others.
  constexpr double kExactShare = 1e-3;
  const int bits = info_of(*first).bits;
  for (const Format other : quantized_formats()) {
    if (encoded[other] &&
        encodings.of(layer, *first).weight.cost * std::pow(4, bits - info_of(other).bits) <
            kExactShare * encodings.of(layer, other).weight.cost &&
        info_of(other).is_packed())
      return other;
  }
  return *first;
}

/// The squared error that a format leaves in the layer's own output.
double local_cost(const formats::EncodedLayer& encoded, Format format) {
  return encoded.weight.cost +
         (info_of(format).arithmetic == Arithmetic::kBlockInteger ? encoded.input_cost : 0);
}

/// Each layer that may take one of `formats`, with the first of those.
LayerFormats first_choices(const formats::Prepared& model, std::span<const Format> formats) {
  LayerFormats layers;
  for (size_t i = 0; i < model.space.size(); ++i) {
    const auto format =
        std::ranges::find_if(formats, [&](Format one) { return model.space.allows(i, one); });
    if (format != formats.end()) layers.emplace_back(i, *format);
  }
  return layers;
}

LayerFormats probed_weights(const formats::Prepared& model) {
  LayerFormats probed;
  for (size_t layer = 0; layer < model.space.size(); ++layer) {
    // Storing learnt codes changes no result.
    if (model.network.layers[layer].learnt.defined()) continue;
    if (const auto format = probe_format(model.encodings, layer))
      probed.emplace_back(layer, *format);
  }
  return probed;
}

LayerFormats probed_block_inputs(const formats::Prepared& model) {
  LayerFormats probed = first_choices(model, formats::kInputProbeFormats);
  std::erase_if(probed, [&](const auto& entry) {
    return model.encodings.of(entry.first, entry.second).input_cost == 0;
  });
  return probed;
}

/// Those whose format changes nothing but their own result.
quant::Plan local_plan(const quant::Network& network, const LayerFormats& layers) {
  quant::Plan plan = network.float_plan();
  for (const auto& [layer, format] : layers) {
    if (!changed_nodes(network, layer, format).empty()) plan[layer] = format;
  }
  return plan;
}

/// For a layer in a Q/DQ region, the error is that of its weight and of the tensors around it.
FirstOrderErrors plan_errors(const formats::Prepared& model, const eval::Evaluator& evaluator,
                             const tasks::Metric& metric, std::span<const size_t> samples,
                             const LayerFormats& layers) {
  const quant::Network& network = model.network;
  quant::Plan plan = local_plan(network, layers);
  std::map<std::pair<size_t, Format>, std::vector<std::string>> around;
  std::set<std::string> tensors;
  for (const auto& [layer, format] : layers) {
    if (!quant::is_static(format)) continue;
    plan[layer] = probe_format(model.encodings, layer).value_or(Format::kFp32);
    tensors.insert_range(
        around[{layer, format}] = rounded_tensors(
            network, find_regions(network, model.space.single_plan(layer, format))));
  }
  FirstOrderErrors known = first_order_errors(model, evaluator, metric, samples, {&plan, 1},
                                              std::vector(std::from_range, tensors));
  for (const auto& [choice, own] : around) {
    const auto [layer, format] = choice;
    const auto is_known = [&](const std::string& name) { return known.activations.contains(name); };
    const auto weight = known.layers.find({layer, plan[layer]});
    if (weight == known.layers.end() || !std::ranges::all_of(own, is_known)) continue;
    double error = weight->second * model.encodings.of(layer, format).weight.cost /
                   std::max(model.encodings.of(layer, plan[layer]).weight.cost, 1e-30);
    for (const std::string& name : own) error += known.activations.at(name);
    known.layers[choice] = error;
  }
  return known;
}

std::vector<double> probe_layers(const formats::Prepared& model, const eval::Evaluator& evaluator,
                                 ProbeRequest request, const LayerFormats& layers) {
  const quant::Network& network = model.network;
  std::vector<double> errors(layers.size());
  std::vector<size_t> left;
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto [layer, format] = layers[i];
    if (request.known->layers.contains(layers[i])) {
      errors[i] = request.known->layers.at(layers[i]);
      continue;
    }
    left.push_back(i);
    request.sites.push_back({network.first_change(layer, format), network.layers[layer].in_body,
                             changed_nodes(network, layer, format)});
  }
  request.build = [&](std::span<const size_t> sites) {
    quant::Plan plan = network.float_plan();
    for (const size_t i : sites)
      model.space.assign(plan, layers[left[i]].first, layers[left[i]].second);
    return model.build(plan);
  };
  for (const auto& [i, error] : std::views::zip(left, probe_sites(network, evaluator, request)))
    errors[i] = error;
  return errors;
}

std::vector<formats::ByFormat<double>> probe_weights(const formats::Prepared& model,
                                                     const eval::Evaluator& evaluator,
                                                     ProbeRequest request) {
  const LayerFormats probed = probed_weights(model);
  request.stage = "probing weights";
  // Neighbours in a transformer differ tenfold, and a probe by segment is cheap.
  if (model.network.generates) request.max_probes = kMostSegmentProbes;
  const std::vector<double> measured_errors =
      probe_layers(model, evaluator, std::move(request), probed);

  std::vector<formats::ByFormat<double>> errors(model.space.size());
  for (size_t i = 0; i < probed.size(); ++i) {
    const auto [layer, measured] = probed[i];
    const double cost = local_cost(model.encodings.of(layer, measured), measured);
    // That a probe changed no id does not show that fewer bits change none.
    const double error = std::max(measured_errors[i], evaluator.task().ranks_by_ids ? 1e-8 : 0);
    for (const Format format : quantized_formats()) {
      const std::optional<formats::EncodedLayer>& encoded = model.encodings.layers[layer][format];
      if (!encoded || cost == 0) continue;
      errors[layer][format] = error * local_cost(*encoded, format) / cost;
    }
  }
  return errors;
}

/// A range for each row takes time, so it is only worth a probe where one range for all does worst.
/// Elsewhere it counts as no better.
void keep_worst_layers(LayerFormats& layers, const formats::SearchSpace& space, Format shared,
                       std::vector<formats::ByFormat<double>>& errors) {
  const auto harm = [&](const auto& entry) {
    return space.allows(entry.first, shared) ? errors[entry.first][shared] : HUGE_VAL;
  };
  std::ranges::stable_sort(layers, std::greater(), harm);
  for (const size_t kept = (layers.size() + 3) / 4;
       layers.size() > kept && space.allows(layers.back().first, shared); layers.pop_back())
    errors[layers.back().first][layers.back().second] = harm(layers.back());
}

/// These layers round their own input, so each is probed as it is.
void probe_dynamic(const formats::Prepared& model, const eval::Evaluator& evaluator,
                   ProbeRequest request, Format format,
                   std::vector<formats::ByFormat<double>>& errors) {
  const formats::SearchSpace& space = model.space;
  LayerFormats probed;
  for (size_t i = 0; i < space.size(); ++i) {
    if (space.allows(i, format) && space.partner(i) >= i) probed.emplace_back(i, format);
  }
  const auto is_known = [&](const auto& entry) { return request.known->layers.contains(entry); };
  if (!quant::mixes_rows(format) && !std::ranges::all_of(probed, is_known))
    keep_worst_layers(probed, space, formats::kIntegerFormats.back(), errors);
  const std::string stage = text("probing {}", to_string(format));
  request.stage = stage;
  const std::vector<double> measured = probe_layers(model, evaluator, std::move(request), probed);
  for (size_t i = 0; i < probed.size(); ++i) {
    const size_t layer = probed[i].first;
    errors[layer][format] = errors[space.partner(layer)][format] =
        measured[i] / (space.partner(layer) == layer ? 1 : 2);
  }
}

/// A block kernel also rounds its input, which a few layers cannot bear. In 8 bits that is nearly
/// all of the error, so this corrects what the statistics promised for it.
void probe_block_inputs(const formats::Prepared& model, const eval::Evaluator& evaluator,
                        ProbeRequest request, std::vector<formats::ByFormat<double>>& errors) {
  const LayerFormats probed = probed_block_inputs(model);
  request.stage = "probing block inputs";
  request.max_probes = kInputProbes;
  const std::vector<double> measured = probe_layers(model, evaluator, std::move(request), probed);
  for (size_t i = 0; i < probed.size(); ++i) {
    const auto [layer, format] = probed[i];
    const double more = std::max(0.0, measured[i] - errors[layer][format]) /
                        model.encodings.of(layer, format).input_cost;
    for (const Format other : model.space.choices(layer)) {
      if (info_of(other).arithmetic == Arithmetic::kBlockInteger)
        errors[layer][other] += more * model.encodings.of(layer, other).input_cost;
    }
  }
}

std::map<std::string, double> probe_activations(const formats::Prepared& model,
                                                const eval::Evaluator& evaluator,
                                                ProbeRequest request) {
  const quant::Network& network = model.network;
  std::vector<std::string> tensors;
  for (const std::string& tensor : quantizable_tensors(network, model.space.widest_static_plan())) {
    if (request.known->activations.contains(tensor)) continue;
    const std::span<const size_t> readers = network.wiring.readers(tensor);
    const bool ends_here = readers.empty() || network.wiring.is_output(tensor);
    tensors.push_back(tensor);
    request.sites.push_back(
        {ends_here ? network.wiring.producer(tensor).value_or(0) : readers.front()});
    if (!ends_here) request.sites.back().changed.assign_range(readers);
  }
  request.stage = "probing activations";
  request.build = [&](std::span<const size_t> sites) {
    graph::Model rounded = network.model;
    for (const size_t i : sites)
      formats::round_activation(rounded.graph, tensors[i], model.encodings);
    return rounded;
  };
  const std::vector<double> measured_errors = probe_sites(network, evaluator, request);
  std::map<std::string, double> errors = request.known->activations;
  for (size_t i = 0; i < tensors.size(); ++i) errors[tensors[i]] = measured_errors[i];
  return errors;
}

}  // namespace

std::vector<double> layer_errors(const formats::Prepared& model, const eval::Evaluator& evaluator,
                                 const tasks::Metric& metric, const quant::Plan& plan,
                                 std::span<const size_t> samples) {
  constexpr size_t kQuickProbes = 48;
  LayerFormats probed;
  for (size_t i = 0; i < plan.size(); ++i) {
    if (plan[i] != Format::kFp32) probed.emplace_back(i, plan[i]);
  }
  const FirstOrderErrors known = plan_errors(model, evaluator, metric, samples, probed);
  const std::vector<double> measured = probe_layers(model, evaluator,
                                                    {.stage = "probing layers",
                                                     .samples = samples,
                                                     .metric = &metric,
                                                     .max_probes = kQuickProbes,
                                                     .known = &known},
                                                    probed);
  std::vector<double> errors(plan.size());
  for (size_t i = 0; i < probed.size(); ++i) errors[probed[i].first] = measured[i];
  return errors;
}

double Sensitivity::predict(const quant::Network& network, const quant::Plan& plan) const {
  const bool has_regions = quant::has_arithmetic(plan, Arithmetic::kStaticInteger);
  return predict(network, plan, has_regions ? find_regions(network, plan) : quant::Regions());
}

double Sensitivity::predict(const quant::Network& network, const quant::Plan& plan,
                            const quant::Regions& regions) const {
  double error = 0;
  for (size_t layer = 0; layer < plan.size(); ++layer) error += weights[layer][plan[layer]];
  for (const std::string& tensor : rounded_tensors(network, regions)) {
    if (const auto found = activations.find(tensor); found != activations.end()) {
      error += found->second;
    }
  }
  return error;
}

Sensitivity measure_sensitivity(const formats::Prepared& model, const eval::Evaluator& evaluator,
                                const tasks::Metric& metric) {
  const data::Samples samples = probe_samples(model, evaluator, metric);
  const quant::Network& network = model.network;
  const std::vector<Format> dynamic = model.space.formats_with(Arithmetic::kDynamicInteger);
  std::vector plans{local_plan(network, probed_weights(model)),
                    local_plan(network, probed_block_inputs(model))};
  for (const Format format : dynamic) plans.push_back(model.space.uniform_plan(format));
  const std::vector<std::string> tensors(
      std::from_range, quantizable_tensors(network, model.space.widest_static_plan()));
  const FirstOrderErrors known =
      first_order_errors(model, evaluator, metric, samples, plans, tensors);

  const ProbeRequest request{.samples = samples, .metric = &metric, .known = &known};
  Sensitivity sensitivity{.weights = probe_weights(model, evaluator, request),
                          .activations = probe_activations(model, evaluator, request),
                          .samples = samples.size()};
  for (const Format format : dynamic)
    probe_dynamic(model, evaluator, request, format, sensitivity.weights);
  probe_block_inputs(model, evaluator, request, sensitivity.weights);
  const auto is_probed = [&](const auto& entry) { return !known.layers.contains(entry); };
  sensitivity.shared = std::max<size_t>(std::ranges::count_if(probed_weights(model), is_probed),
                                        tensors.size() - known.activations.size()) >
                       (network.generates ? kMostSegmentProbes : request.max_probes);
  return sensitivity;
}

}  // namespace onnxtune::tuning
