#include "tune/sensitivity.h"

#include "quant/lower.h"
#include "quant/regions.h"

namespace onnxtune {
namespace {

/// Each close call shows how far a probe moves the scores that matter, so few are needed.
constexpr size_t kProbedCloseCalls = 16;

using LayerFormats = std::vector<std::pair<size_t, Format>>;

Samples probe_samples(const Workbench& bench, ErrorKind kind) {
  const std::span<const size_t> affordable = bench.for_probes(bench.splits().search);
  const std::optional<Samples> ranked =
      kind == ErrorKind::kDivergence ? bench.search_by_margin() : std::nullopt;
  if (!ranked) return {affordable.begin(), affordable.end()};
  // The very closest may all be of one kind, such as blank frames, so these thin out over the
  // closer half.
  const size_t count = std::min(kProbedCloseCalls, affordable.size());
  Samples samples;
  for (size_t i = 0; i < count; ++i)
    samples.push_back(ranked->at(i + (ranked->size() - count) * i * i / (2 * count * count)));
  return samples;
}

/// Activations that are rounded matter only in int8, so a weight is probed without that.
std::optional<Format> probe_format(const Encodings& encodings, size_t layer) {
  for (const Format format : {Format::kW8, Format::kW16, Format::kFp16}) {
    if (encodings.layers[layer][format]) return format;
  }
  return std::nullopt;
}

std::vector<double> probe_layers(const Workbench& bench, Inquiry inquiry,
                                 const LayerFormats& layers) {
  const Network& network = bench.network;
  for (const auto& [layer, format] : layers) {
    inquiry.suspects.push_back(
        {network.first_change(layer, format), network.layers[layer].in_body});
  }
  inquiry.build = [&](std::span<const size_t> suspects) {
    Plan plan = network.uniform_plan(Format::kFp32);
    for (const size_t i : suspects) network.assign(plan, layers[i].first, layers[i].second);
    return bench.build(plan);
  };
  return assign_blame(bench, inquiry);
}

std::vector<ByFormat<double>> probe_weights(const Workbench& bench, Inquiry inquiry) {
  const std::vector<Layer>& layers = bench.network.layers;
  LayerFormats probed;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (const auto format = probe_format(bench.encodings, layer))
      probed.emplace_back(layer, *format);
  }
  inquiry.stage = "probing weights";
  const std::vector<double> blame = probe_layers(bench, std::move(inquiry), probed);

  std::vector<ByFormat<double>> errors(layers.size());
  for (size_t i = 0; i < probed.size(); ++i) {
    const auto [layer, measured] = probed[i];
    const double cost = bench.encodings.of(layer, measured).weight.cost;
    for (const Format format : kFormats) {
      const std::optional<EncodedLayer>& encoded = bench.encodings.layers[layer][format];
      if (!encoded || cost == 0) continue;
      errors[layer][format] = blame[i] * encoded->weight.cost / cost;
    }
  }
  return errors;
}

/// These layers round their own input, so each is probed as it is.
void probe_dynamic(const Workbench& bench, Inquiry inquiry, std::vector<ByFormat<double>>& errors) {
  const std::vector<Layer>& layers = bench.network.layers;
  LayerFormats probed;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].can_take(Format::kInt8Dynamic) && layers[i].partner.value_or(i) >= i)
      probed.emplace_back(i, Format::kInt8Dynamic);
  }
  inquiry.stage = "probing int8-dynamic";
  const std::vector<double> blame = probe_layers(bench, std::move(inquiry), probed);
  for (size_t i = 0; i < probed.size(); ++i) {
    const auto [layer, format] = probed[i];
    errors[layer][format] = errors[layers[layer].partner.value_or(layer)][format] =
        blame[i] / (layers[layer].partner ? 2 : 1);
  }
}

std::map<std::string, double> probe_activations(const Workbench& bench, Inquiry inquiry) {
  const Network& network = bench.network;
  std::vector<std::string> tensors;
  for (const std::string& tensor : quantizable_tensors(network)) {
    const std::span<const size_t> readers = network.wiring.readers(tensor);
    const bool ends_here = readers.empty() || network.wiring.is_output(tensor);
    tensors.push_back(tensor);
    inquiry.suspects.push_back(
        {ends_here ? network.wiring.producer(tensor).value_or(0) : readers.front()});
  }
  inquiry.stage = "probing activations";
  inquiry.build = [&](std::span<const size_t> suspects) {
    Model model = network.model;
    for (const size_t i : suspects)
      round_activation(model.graph, tensors[i], bench.encodings.grids.at(tensors[i]));
    return model;
  };
  const std::vector<double> blame = assign_blame(bench, inquiry);
  std::map<std::string, double> errors;
  for (size_t i = 0; i < tensors.size(); ++i) errors[tensors[i]] = blame[i];
  return errors;
}

}  // namespace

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
  const Samples samples = probe_samples(bench, kind);
  const Inquiry inquiry{.samples = samples, .kind = kind};
  Sensitivity sensitivity{.weights = probe_weights(bench, inquiry),
                          .activations = probe_activations(bench, inquiry),
                          .samples = samples.size()};
  probe_dynamic(bench, inquiry, sensitivity.weights);
  sensitivity.shared =
      std::max(sensitivity.weights.size(), sensitivity.activations.size()) > inquiry.max_probes;
  return sensitivity;
}

}  // namespace onnxtune
