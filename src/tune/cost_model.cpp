#include "tune/cost_model.h"

#include "quant/device.h"

namespace onnxtune::tuning {
namespace {

/// Writing a value, in multiply-accumulates of the same width.
constexpr double kValueCost = 32;
constexpr int kFloatWidth = 4;

/// The bytes of each value that a node computes with.
std::vector<int> widths_of(const quant::Network& network, const quant::Plan& plan,
                           const quant::Regions& regions) {
  std::vector<int> widths(network.model.graph.nodes.size(), kFloatWidth);
  for (size_t layer = 0; layer < plan.size(); ++layer) {
    const FormatInfo& info = info_of(plan[layer]);
    for (const size_t node : network.layers[layer].readers) {
      if (info.arithmetic == Arithmetic::kHalf) widths[node] = 2;
      if (info.computes_in_integers()) widths[node] = 1;
    }
  }
  for (size_t node = 0; node < widths.size(); ++node) {
    if (regions.integer[node]) widths[node] = regions.wide[node] ? 2 : 1;
  }
  for (const auto& [node, clamp] : regions.clamps) widths[clamp] = widths[node];
  return widths;
}

}  // namespace

CostModel::CostModel(const quant::Network& network) : network_(&network) {
  std::optional<target::ShapedModel> own;
  const target::ShapedModel& model =
      network.device ? network.device->model : own.emplace(network.model);
  const auto add_link = [&](const std::string& value) {
    if (model.info(value).type != DataType::kFloat) return;
    Link& link = links_.emplace_back(network.wiring.producer(value));
    for (const size_t reader : network.wiring.readers(value)) {
      if (model.computes(reader)) link.readers.push_back(reader);
    }
    link.is_output = network.wiring.is_output(value);
    link.values = model.elements(value);
  };
  for (const ValueInfo& input : network.model.graph.inputs) add_link(input.name);
  work_.resize(model.nodes().size());
  for (size_t node = 0; node < work_.size(); ++node) {
    if (!model.computes(node)) continue;
    work_[node] = model.multiplies(model.nodes()[node]);
    for (const std::string& value : model.nodes()[node].outputs) {
      work_[node] += kValueCost * model.elements(value);
      add_link(value);
    }
  }
}

double CostModel::ratio(const quant::Plan& plan, const quant::Regions& regions) const {
  const std::vector<int> widths = widths_of(*network_, plan, regions);
  double in_float = 0;
  double cost = 0;
  for (size_t node = 0; node < work_.size(); ++node) {
    in_float += work_[node] * kFloatWidth;
    cost += work_[node] * widths[node];
  }
  for (const Link& link : links_) {
    const int given = link.producer ? widths[*link.producer] : kFloatWidth;
    for (const int read : {1, 2, kFloatWidth}) {
      const auto has_it = [&](size_t reader) { return widths[reader] == read; };
      if (read != given &&
          (std::ranges::any_of(link.readers, has_it) || (link.is_output && read == kFloatWidth)))
        cost += kValueCost * link.values * std::max(given, read);
    }
  }
  return in_float > 0 ? cost / in_float : 1;
}

eval::Latency latency_of(const formats::Prepared& model, const eval::Timer& timer,
                         const quant::Plan& plan) {
  if (timer.can_time()) return timer.time(model.build_trial(plan));
  const double ratio = CostModel(model.network).ratio(plan);
  return {.ratio = ratio, .low = ratio, .high = ratio, .modelled = true};
}

}  // namespace onnxtune::tuning
