#include "formats/added_nodes.h"

#include "base/indices.h"
#include "formats/lower.h"
#include "formats/packing.h"
#include "quant/regions.h"
#include "quant/writer.h"
#include "target/barriers.h"

namespace onnxtune::formats {
namespace {

/// The nodes of `lowered`, in any body, that `original` does not have.
std::vector<const graph::Node*> added_nodes(const graph::Graph& lowered,
                                            const graph::Graph& original) {
  std::set<std::pair<std::string, std::string>> known;
  for_each_graph(original, [&](const graph::Graph& graph, const std::string&) {
    for (const graph::Node& node : graph.nodes) known.emplace(node.name, node.op);
  });
  std::vector<const graph::Node*> added;
  for_each_graph(lowered, [&](const graph::Graph& graph, const std::string&) {
    for (const graph::Node& node : graph.nodes) {
      if (!known.contains({node.name, node.op})) added.push_back(&node);
    }
  });
  return added;
}

/// A model of only the nodes that read the layer's weight.
graph::Model readers_alone(const quant::Layer& layer, const target::ShapedModel& whole) {
  graph::Model model{.ir_version = whole.model().ir_version, .opsets = whole.model().opsets};
  const auto describe_value = [&](const std::string& name) {
    return ValueInfo{name, whole.info(name).type, whole.info(name).dims};
  };
  std::set<std::string> defined{""};
  for (const size_t index : std::set(std::from_range, layer.readers)) {
    const graph::Node& node = model.graph.nodes.emplace_back(whole.nodes()[index]);
    for (const std::string& value : reads(node)) {
      if (!defined.insert(value).second) continue;
      if (const Tensor* constant = whole.model().graph.constant(value)) {
        model.graph.constants[value] = *constant;
      } else {
        model.graph.inputs.push_back(describe_value(value));
      }
    }
    for (const std::string& value : node.outputs) {
      if (defined.insert(value).second) model.graph.outputs.push_back(describe_value(value));
    }
  }
  return model;
}

/// A network with no nodes, whose output is the layer's weight.
quant::Network weight_alone(quant::Layer layer, const quant::Network& whole) {
  graph::Model model{.ir_version = whole.model.ir_version, .opsets = whole.model.opsets};
  model.graph.constants[layer.weight_name] = layer.weight;
  model.graph.outputs.push_back(
      {layer.weight_name, DataType::kFloat, fixed_dims(layer.weight.shape())});
  layer.scope.clear();
  layer.nodes.clear();
  layer.readers.clear();

  graph::Wiring wiring(model.graph);
  return {.model = std::move(model),
          .wiring = std::move(wiring),
          .layers = {std::move(layer)},
          .target = whole.target};
}

/// Empty if the target takes all that was added to `original`.
std::string obstacle_among(graph::Model lowered, const graph::Graph& original,
                           const target::Target& target) {
  const target::ShapedModel shaped(std::move(lowered));
  for (const graph::Node* node : added_nodes(shaped.model().graph, original)) {
    if (const auto objection = objection_to_added(*node, shaped, target))
      return "it needs " + objection->reason;
  }
  return {};
}

std::string obstacle_in(const quant::Network& part, const quant::Plan& plan) {
  Encodings encodings;
  encodings.layers.resize(plan.size());
  for (size_t i = 0; i < plan.size(); ++i) {
    if (plan[i] != Format::kFp32)
      encodings.layers[i][plan[i]] = placeholder_encoding(part.layers[i], part, plan[i]);
  }
  for (const std::string& tensor : find_regions(part, plan).tensors)
    encodings.params[tensor] =
        quant::QuantParams::covering(-1, 2, part.target->activations.symmetric);
  return obstacle_among(for_target(lower(part, encodings, plan), *part.target), part.model.graph,
                        *part.target);
}

/// Half precision is entered and left through a Cast.
std::string half_border_obstacle(const quant::Network& network) {
  graph::Model model{.ir_version = network.model.ir_version, .opsets = network.model.opsets};
  model.graph.inputs = {{"x", DataType::kFloat, fixed_dims(Shape{1})}};
  graph::Namer namer(model.graph);
  quant::Writer writer(model.graph, namer);
  model.graph.outputs = {{writer.cast(writer.cast("x", DataType::kHalf), DataType::kFloat)}};
  writer.finish();
  return obstacle_among(std::move(model), {}, *network.target);
}

std::string integer_obstacle(const quant::Layer& layer, Format format,
                             const quant::Network& network, const target::ShapedModel& model) {
  const auto [part, space] = analyse(readers_alone(layer, model), {}, *network.target);
  const auto same = std::ranges::find_if(part.layers, [&](const quant::Layer& other) {
    return other.scope == layer.scope && other.weight_name == layer.weight_name;
  });
  ensure(same != part.layers.end(), "that a layer's readers alone make the same layer");
  return obstacle_in(part, space.single_plan(same - part.layers.begin(), format));
}

}  // namespace

std::vector<RefusedFormat> refused_formats(const Analysis& analysis,
                                           const target::ShapedModel& model,
                                           const target::Partitioner& partitioner) {
  const quant::Network& network = analysis.network;
  if (network.target->takes_everything()) return {};
  // A weight's decoder follows from its format and layout, so the smallest weight stands for all.
  std::vector<size_t> order = indices(network.layers.size());
  std::ranges::stable_sort(order, {}, [&](size_t i) { return network.layers[i].weight.size(); });
  std::map<std::tuple<Format, bool, bool>, std::string> decoder_obstacles;
  const auto obstacle_to = [&](const quant::Layer& layer, Format format) {
    if (info_of(format).computes_in_integers())
      return integer_obstacle(layer, format, network, model);
    const auto [known, is_new] =
        decoder_obstacles.try_emplace({format, layer.layout.transposed, layer.layout.taps > 1});
    std::string& obstacle = known->second;
    if (is_new && info_of(format).arithmetic == Arithmetic::kHalf)
      obstacle = half_border_obstacle(network);
    if (is_new && obstacle.empty()) obstacle = obstacle_in(weight_alone(layer, network), {format});
    return obstacle;
  };
  const auto runs_on_host = [&](size_t node) {
    return model.computes(node) && !partitioner.fits(node);
  };
  std::vector<RefusedFormat> refused;
  for (const size_t i : order) {
    const quant::Layer& layer = network.layers[i];
    // Storing learnt codes adds no node.
    if (layer.learnt.defined() || std::ranges::any_of(layer.readers, runs_on_host)) continue;
    for (const Format format : network.target->formats) {
      if (format == Format::kFp32 || !analysis.space.allows(i, format)) continue;
      if (std::string reason = obstacle_to(layer, format); !reason.empty())
        refused.push_back({i, format, std::move(reason)});
    }
  }
  return refused;
}

void check_conversions(const graph::Model& finished, const quant::Network& network) {
  if (network.target->takes_everything()) return;
  const target::ShapedModel shaped(finished);
  for (const graph::Node* node : added_nodes(shaped.model().graph, network.model.graph)) {
    if (!node->named({"QuantizeLinear", "DequantizeLinear", "Cast"})) continue;
    const auto objection = objection_to_added(*node, shaped, *network.target);
    // A value whose shape the device does not take is converted on the host.
    if (objection && objection->stage != target::Stage::kShape &&
        objection->stage != target::Stage::kLimit)
      throw input_error("on {}, it needs {}", network.target->name, objection->reason);
  }
}

}  // namespace onnxtune::formats
