// A target, and what of a model runs on it. `tune` and `quantize` give these too.

#include <cmath>

#include "api/results/model.h"
#include "quant/regions.h"
#include "report/json/result_json.h"
#include "target/problems.h"

namespace onnxtune::api {
namespace {

/// Floats cross in the narrowest form that the target computes in.
std::vector<results::Placement::Transfer> transfers_of(const std::vector<std::string>& values,
                                                       const target::ShapedModel& model,
                                                       const target::Target& target) {
  const size_t float_bytes = target.computes_in(Arithmetic::kStaticInteger) ? 1
                             : target.computes_in(Arithmetic::kHalf)        ? 2
                                                                            : 4;
  std::vector<results::Placement::Transfer> transfers;
  for (const std::string& value : values) {
    const DataType type = model.info(value).type;
    const size_t width = type == DataType::kFloat ? float_bytes : element_size(type);
    transfers.push_back({value});
    if (model.info(value).dims)
      transfers.back().bytes = model.elements(value) * static_cast<double>(width);
  }
  return transfers;
}

std::vector<std::string> node_names(const std::vector<size_t>& nodes,
                                    const target::ShapedModel& model) {
  std::vector<std::string> names;
  for (const size_t node : nodes) names.push_back(model.nodes()[node].name);
  return names;
}

results::Placement::Share share_result(const std::array<double, 2>& off_and_on) {
  const auto [off, on] = off_and_on;
  return {on, off + on, only_if(off + on > 0, on / (off + on))};
}

}  // namespace

results::Target target_result(const target::Target& target, const fs::path& split) {
  const target::WeightScheme& weights = target.weights;
  const auto whole = [](double bound) -> int64_t { return std::llround(bound); };
  return {.name = target.name,
          .hash = target.hash,
          .description = target.description,
          .sources = target.sources,
          .tested = target.tested,
          .formats = format_names(target.formats),
          .weights = {{weights.is_signed, weights.symmetric},
                      weights.bits,
                      weights.depthwise_bits.value_or(weights.bits),
                      weights.per_channel},
          .activations = {target.activations.is_signed, target.activations.symmetric},
          .input_type = std::string(to_string(target.input_type)),
          .bias_type = std::string(to_string(target.bias_type)),
          .opset = {target.opset.min.transform(whole), target.opset.max.transform(whole)},
          .split = split,
          .tested_on = target.tested_on,
          .catch_all = target.operators.contains("*")};
}

results::Placement placement_result(const target::ShapedModel& model, const target::Target& target,
                                    const target::Partition& placed) {
  std::array<double, 2> counts{};  // Off the device, and on it.
  std::array<double, 2> macs{};
  bool exact = true;
  for (size_t i = 0; i < model.nodes().size(); ++i) {
    if (!model.computes(i)) continue;
    const graph::Node& node = model.nodes()[i];
    for (const std::string& value : model.activations(node))
      exact = exact && node.bodies.empty() && model.is_fixed(value);
    const size_t side = placed.placements[i].segment ? 1 : 0;
    ++counts[side];
    macs[side] += model.multiplies(node);
  }
  results::Placement result{share_result(counts), share_result(macs), exact};
  for (const auto& [nodes, inputs, outputs] : placed.segments) {
    double own = 0;
    for (const size_t node : nodes) own += model.multiplies(model.nodes()[node]);
    result.segments.push_back({node_names(nodes, model), own, transfers_of(inputs, model, target),
                               transfers_of(outputs, model, target)});
  }
  for (const auto& [node, objection, others] : placed.incompatibilities) {
    result.incompatible.push_back(
        {.nodes = node_names(others, model),
         .node = model.nodes()[node].name + objection.inner,
         .stage = reporting::from_word<results::Stage>(to_string(objection.stage)),
         .reason = objection.reason});
  }
  result.problems = problems_of(model, target, placed);
  return result;
}

results::Placement placement_result(const quant::Network& network, const quant::Plan& plan,
                                    const target::Partition& placed) {
  results::Placement result = placement_result(network.device->model, *network.target, placed);
  result.rewrites = network.rewrites;
  if (!network.target->is_wide()) return result;
  const std::set<std::string> wide = find_regions(network, plan).wide_tensors;
  for (auto& segment : result.segments) {
    for (auto* side : {&segment.inputs, &segment.outputs}) {
      for (auto& [name, bytes] : *side) {
        if (bytes && wide.contains(name)) *bytes *= 2;
      }
    }
  }
  return result;
}

CompatResult compat_result(const graph::ModelFile& file, const target::ShapedModel& model,
                           const target::Target& target, const target::Partition& placed) {
  CompatResult result{
      {}, placement_result(model, target, placed), to_result(file), target_result(target)};
  std::vector<size_t> listed(model.nodes().size());
  for (size_t i = 0; i < model.nodes().size(); ++i) {
    if (!model.computes(i)) continue;
    const graph::Node& node = model.nodes()[i];
    const target::Placement& place = placed.placements[i];
    std::vector<size_t> sources;
    for (const std::string& value : model.activations(node)) {
      if (const auto producer = model.wiring().producer(value))
        sources.push_back(listed[*producer]);
    }
    listed[i] = result.nodes.size();
    result.nodes.push_back({node.name, target::qualified_op(node), sources, model.multiplies(node),
                            place.segment, place.incompatibility, place.reason});
  }
  return result;
}

}  // namespace onnxtune::api
