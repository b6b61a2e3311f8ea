#include "quant/regions.h"

#include <ranges>

#include "quant/device.h"
#include "quant/kernels.h"
#include "quant/operators.h"

namespace onnxtune::quant {
namespace {

/// Nothing unless the node is a Relu, or a Clip with constant bounds around zero.
std::optional<Bounds> bounds_of(const graph::Node& node, const graph::Graph& graph) {
  if (traits_of(node).role != Role::kClamp) return std::nullopt;
  if (node.is("Relu")) return Bounds{.low = 0};
  Bounds bounds;
  for (const size_t slot : {1, 2}) {
    if (node.input(slot).empty()) continue;
    const Tensor* bound = graph.constant(node.input(slot));
    if (!bound || bound->size() != 1 || bound->type() != DataType::kFloat) return std::nullopt;
    (slot == 1 ? bounds.low : bounds.high) = bound->values<float>()[0];
  }
  if (bounds.low <= 0 && bounds.high >= 0) return bounds;
  return std::nullopt;
}

std::optional<size_t> clamp_after(const graph::Node& node, const Network& network) {
  const Role role = traits_of(node).role;
  const auto reader = network.wiring.only_reader(node.outputs[0]);
  if (!reader || (role != Role::kLayer && role != Role::kArithmetic)) return std::nullopt;
  const graph::Node& next = network.model.graph.nodes[*reader];
  if (network.stays_float(*reader) || !bounds_of(next, network.model.graph)) return std::nullopt;
  return reader;
}

bool read_only_in_int8(const std::string& tensor, const Network& network, const Regions& regions) {
  return !network.wiring.is_output(tensor) &&
         std::ranges::all_of(network.wiring.readers(tensor),
                             [&](size_t reader) -> bool { return regions.integer[reader]; });
}

/// The layers, and the operators that could follow them without a new conversion to int8.
std::vector<bool> reachable_in_int8(const Network& network, const std::vector<bool>& layers) {
  const std::vector<graph::Node>& nodes = network.model.graph.nodes;
  std::unordered_set<std::string> converted;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (layers[i]) converted.insert(nodes[i].input(0));
  }
  std::unordered_set<std::string> produced;
  const auto is_produced = [&](const std::string& value) { return produced.contains(value); };
  const auto is_available = [&](const std::string& value) {
    return produced.contains(value) || converted.contains(value);
  };
  std::vector<bool> reachable = layers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Role role = traits_of(nodes[i]).role;
    if (role == Role::kMove || role == Role::kJoin || role == Role::kArithmetic) {
      const auto inputs = activation_inputs(nodes[i]);
      reachable[i] = !network.stays_float(i) && std::ranges::all_of(inputs, is_available) &&
                     std::ranges::any_of(inputs, is_produced);
    }
    if (reachable[i]) produced.insert(clamped_output(nodes[i], network));
  }
  return reachable;
}

/// The nodes that are `integer` so far stay so, wherever they are placed: a probe may quantize one
/// layer of a block.
void fill_segments(const Network& network, const target::Partition& placed, Regions& regions) {
  const std::vector<graph::Node>& nodes = network.model.graph.nodes;
  if (!placed.segments.empty()) regions.first_segment.insert_range(placed.segments.front().nodes);
  std::set<size_t> merged;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (merged.contains(i) || !(regions.integer[i] || placed.placements[i].segment)) continue;
    regions.integer[i] = true;
    regions.tensors.insert_range(int8_inputs(network, nodes[i]));
    const auto clamp = clamp_after(nodes[i], network);
    if (clamp && placed.placements[*clamp].segment &&
        placed.placements[*clamp].segment == placed.placements[i].segment)
      merged.insert(regions.clamps[i] = *clamp);
    const graph::Node& last = nodes[regions.clamps.contains(i) ? regions.clamps[i] : i];
    for (const std::string& result : float_activations(*network.device, last.outputs)) {
      regions.results.emplace(i, result);
      regions.tensors.insert(result);
    }
  }
}

/// Devices look these functions up in tables of 16 bits that have a fixed range.
std::optional<QuantParams> fixed_wide_params(const graph::Node& node) {
  if (node.is("Sigmoid")) return QuantParams{0x1p-16F, 0, kWideBits};
  if (node.is("Tanh")) return QuantParams{0x1p-15F, 0x8000, kWideBits};
  return std::nullopt;
}

/// The nodes that take a layer's width.
const std::vector<size_t>& nodes_of(const Layer& layer, const Network& network) {
  return is_device_table(layer, *network.target) ? layer.readers : layer.nodes;
}

/// With none of them wide.
Regions integer_regions(const Network& network, const Plan& plan) {
  const std::vector<graph::Node>& nodes = network.model.graph.nodes;
  Regions regions{.integer = std::vector<bool>(nodes.size())};
  for (size_t i = 0; i < plan.size(); ++i) {
    if (!is_static(plan[i])) continue;
    for (const size_t node : network.layers[i].nodes) regions.integer[node] = true;
  }
  if (network.fills_segments()) {
    if (computes_in_integers(plan)) fill_segments(network, place(network, plan), regions);
    return regions;
  }
  const std::vector<bool> reachable = reachable_in_int8(network, regions.integer);

  for (size_t i = nodes.size(); i-- > 0;) {
    if (!reachable[i]) continue;
    const graph::Node& node = nodes[i];
    const std::string& result = clamped_output(node, network);
    const bool wanted = regions.tensors.contains(result);
    const bool is_output = network.wiring.is_output(result);
    if (!regions.integer[i] && (!wanted || is_output)) continue;
    regions.integer[i] = true;
    for (const std::string& input : activation_inputs(node)) regions.tensors.insert(input);

    const bool all_integer = wanted && read_only_in_int8(result, network, regions);
    if (traits_of(node).kernel == IntegerKernel::kEitherResult && !all_integer) continue;
    regions.results.emplace(i, result);
    regions.tensors.insert(result);
    if (const auto clamp = clamp_after(node, network)) regions.clamps[i] = *clamp;
  }
  return regions;
}

}  // namespace

int Regions::bits_read(size_t index, const graph::Node& node, size_t slot) const {
  return wide[index] && !takes_narrow(node, slot) ? kWideBits : kNarrowBits;
}

Regions find_regions(const Network& network, const Plan& plan) {
  Regions regions = integer_regions(network, plan);
  assign_widths(network, plan, regions);
  return regions;
}

void assign_widths(const Network& network, const Plan& plan, Regions& regions) {
  const std::vector<graph::Node>& nodes = network.model.graph.nodes;
  regions.wide.assign(nodes.size(), false);
  regions.wide_tensors.clear();
  if (std::ranges::none_of(plan, is_wide)) return;

  std::vector<bool> is_layer(nodes.size());
  for (size_t i = 0; i < plan.size(); ++i) {
    if (!is_static(plan[i])) continue;
    for (const size_t node : nodes_of(network.layers[i], network)) {
      is_layer[node] = true;
      if (is_wide(plan[i])) regions.wide[node] = true;
    }
  }
  std::vector<bool> after_layer = is_layer;
  std::unordered_map<std::string_view, size_t> givers;
  const auto operands = [&](size_t node) {
    return std::views::iota(size_t{0}, nodes[node].inputs.size()) |
           std::views::filter([&, node](size_t slot) {
             return regions.integer[node] && !takes_narrow(nodes[node], slot) &&
                    regions.tensors.contains(nodes[node].inputs[slot]);
           }) |
           std::views::transform(
               [&, node](size_t slot) -> const std::string& { return nodes[node].inputs[slot]; });
  };
  for (const auto& [node, result] : regions.results) {
    givers[result] = node;
    for (const std::string& input : operands(node)) {
      if (!givers.contains(input) || !after_layer[givers[input]] || is_layer[node]) continue;
      after_layer[node] = true;
      if (regions.wide[givers[input]]) regions.wide[node] = true;
    }
  }
  for (size_t node = nodes.size(); node-- > 0;) {
    if (!regions.wide[node]) continue;
    for (const std::string& input : operands(node)) {
      if (!givers.contains(input)) {
        regions.wide_tensors.insert(input);
      } else if (!after_layer[givers[input]]) {
        regions.wide[givers[input]] = true;
      }
    }
  }
  for (const auto& [node, result] : regions.results) {
    if (regions.wide[node]) regions.wide_tensors.insert(result);
  }
}

const std::string& clamped_output(const graph::Node& node, const Network& network) {
  const auto clamp = clamp_after(node, network);
  return (clamp ? network.model.graph.nodes[*clamp] : node).outputs[0];
}

std::vector<std::string> int8_inputs(const Network& network, const graph::Node& node) {
  if (network.fills_segments()) return float_activations(*network.device, node.inputs);
  return {std::from_range, activation_inputs(node)};
}

std::set<std::string> quantizable_tensors(const Network& network, const Plan& widest) {
  // More int8 layers only ever add tensors; but a device's block or pattern may part a clamp from
  // the node before it.
  Regions regions = find_regions(network, widest);
  for (const auto& [node, clamp] : regions.clamps) {
    if (network.fills_segments())
      regions.tensors.insert(network.model.graph.nodes[node].outputs[0]);
  }
  return std::move(regions.tensors);
}

std::vector<std::string> rounded_tensors(const Network& network, const Regions& regions) {
  std::set<std::string> tensors = regions.tensors;
  for (const auto& [node, result] : regions.results) {
    const Role role = traits_of(network.model.graph.nodes[node]).role;
    if (role == Role::kMove || role == Role::kJoin) tensors.erase(result);
  }
  for (const std::string& tensor : regions.wide_tensors) {
    const auto narrows = [&](size_t reader) {
      const graph::Node& node = network.model.graph.nodes[reader];
      const size_t slot = std::ranges::find(node.inputs, tensor) - node.inputs.begin();
      return regions.integer[reader] && regions.bits_read(reader, node, slot) == kNarrowBits;
    };
    if (std::ranges::any_of(network.wiring.readers(tensor), narrows)) {
      tensors.insert(tensor);
    } else {
      tensors.erase(tensor);
    }
  }
  return {tensors.begin(), tensors.end()};
}

std::vector<std::string> border_tensors(const Network& network, const Regions& regions) {
  std::set<std::string> tensors = regions.tensors;
  for (const auto& [node, result] : regions.results) {
    if (read_only_in_int8(result, network, regions)) tensors.erase(result);
  }
  return {tensors.begin(), tensors.end()};
}

ActivationParams assign_params(const Network& network, const Regions& regions,
                               const ActivationParams& narrow, const ActivationParams& wide) {
  const graph::Graph& graph = network.model.graph;
  ActivationParams params;
  const bool symmetric = network.target->activations.symmetric;
  for (const std::string& tensor : regions.tensors) params[tensor] = narrow.at(tensor);
  for (const std::string& tensor : regions.wide_tensors)
    params[tensor] = wide.contains(tensor) ? wide.at(tensor) : params[tensor].widened(symmetric);

  // Backwards: a tensor that is only moved or joined takes the parameters of the result.
  for (const auto& [node, result] : std::views::reverse(regions.results)) {
    const auto reader = network.wiring.only_reader(result);
    if (!reader || !regions.results.contains(*reader)) continue;
    const Role role = traits_of(graph.nodes[*reader]).role;
    if (role != Role::kMove && role != Role::kJoin) continue;
    const QuantParams shared = params.at(regions.results.find(*reader)->second);
    if (shared.bits != params.at(result).bits) continue;
    const auto clamp = regions.clamps.find(node);
    // No symmetric range stands in for a Relu, so there is none to lose.
    if (clamp == regions.clamps.end() || symmetric ||
        enforces(shared, graph.nodes[clamp->second], graph)) {
      params[result] = shared;
    }
  }
  // Forwards: a move only stays in int8 if both its sides have the same parameters.
  for (const auto& [node, result] : regions.results) {
    const graph::Node& own = graph.nodes[node];
    const int bits = params.at(result).bits;
    const std::optional<QuantParams> fixed = fixed_wide_params(own);
    if (fixed && bits == kWideBits && !symmetric) params[result] = *fixed;
    if (const Tensor* table = graph.constant(own.input(0)); table && own.is("Gather"))
      params[result] = constant_params(*table, *network.target, bits);

    const auto source = params.find(own.input(0));
    if (source == params.end()) continue;
    const QuantParams read =
        bits == kWideBits
            ? source->second.widened(symmetric)
            : (source->second.bits == bits ? source->second : narrow.at(own.input(0)));
    if (only_selects(own) || enforces(read, own, graph)) params[result] = read;
  }
  return params;
}

QuantParams constant_params(const Tensor& constant, const target::Target& target, int bits) {
  const auto [low, high] = finite_range(constant.values<float>());
  return QuantParams::covering(low, high, target.activations.symmetric, bits);
}

Bounds known_bounds(const Network& network, const std::string& tensor) {
  const auto producer = network.wiring.producer(tensor);
  if (!producer) return {};
  const graph::Node& node = network.model.graph.nodes[*producer];
  if (traits_of(node).role == Role::kMove) return known_bounds(network, node.input(0));
  return bounds_of(node, network.model.graph).value_or(Bounds{});
}

bool enforces(const QuantParams& quant, const graph::Node& clamp, const graph::Graph& graph) {
  const std::optional<Bounds> bounds = bounds_of(clamp, graph);
  return bounds && quant.quantize(bounds->low) == 0 && quant.quantize(bounds->high) == quant.top();
}

}  // namespace onnxtune::quant
