#include "target/barriers.h"

#include <algorithm>

#include "graph/rewrite/rewriter.h"

namespace onnxtune::target {
namespace {

graph::Node guard(std::string name, const std::string& input, const std::string& output) {
  return {std::move(name), "LeakyRelu", {input}, {output}, {{"alpha", 1.0F}}};
}

/// The runtime carries conversions through these, or drops them.
bool is_passed_through(const graph::Node& node) {
  return node.named({"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice", "MaxPool", "Relu",
                     "Clip", "Identity"}) ||
         is_barrier(node);
}

bool gets_quantized(const std::string& value, const graph::Rewriter& graph) {
  return std::ranges::any_of(graph.wiring().readers(value), [&](size_t index) {
    const graph::Node& reader = graph.graph().nodes[index];
    const bool is_merged =
        reader.named({"Add", "Mul"}) &&
        (graph.graph().constant(reader.input(0)) || graph.graph().constant(reader.input(1)));
    return reader.op == "QuantizeLinear" ||
           ((is_passed_through(reader) || is_merged) && gets_quantized(reader.outputs[0], graph));
  });
}

/// As it loads a model, the runtime rounds the weight of a float layer that lies between a
/// DequantizeLinear and a QuantizeLinear, with one scale for all channels.
bool leads_to_float_layer(const std::string& value, const graph::Rewriter& graph) {
  return std::ranges::any_of(graph.wiring().readers(value), [&](size_t index) {
    const graph::Node& reader = graph.graph().nodes[index];
    if (reader.named({"Conv", "ConvTranspose", "Gemm", "MatMul"}))
      return graph.graph().constant(reader.input(1)) && gets_quantized(reader.outputs[0], graph);
    return is_passed_through(reader) && leads_to_float_layer(reader.outputs[0], graph);
  });
}

/// Qualcomm's provider quantizes inputs on the CPU, and fails if it gets one in two forms.
bool is_shared_input(const std::string& value, const graph::Rewriter& graph) {
  const auto reads_values = [&](size_t index) { return !graph.graph().nodes[index].is("Shape"); };
  return std::ranges::contains(graph.graph().inputs, value, &ValueInfo::name) &&
         std::ranges::count_if(graph.wiring().readers(value), reads_values) > 1;
}

}  // namespace

bool exposes_float_layers(const Target& target) {
  const bool are_on_host = target.is_integer_only() && !target.runs_floats;
  return !target.takes_everything() && !are_on_host && target.rules_for("LeakyRelu").empty();
}

bool is_barrier(const graph::Node& node) {
  return (node.is("Sum") && node.inputs.size() == 1) ||
         (node.is("LeakyRelu") && node.attribute("alpha", 0.0F) == 1);
}

graph::Model for_target(graph::Model lowered, const Target& target) {
  if (target.takes_everything()) return lowered;
  const bool guards = !exposes_float_layers(target);
  graph::Rewriter::apply(lowered, [&](const graph::Node& node, graph::Rewriter& graph) {
    graph::Node changed = node;
    if (node.is("Sum") && node.inputs.size() == 1) {
      changed.op = "Identity";
      if (guards && leads_to_float_layer(node.outputs[0], graph))
        changed = guard(node.name, node.input(0), node.outputs[0]);
    } else if (node.op == "QuantizeLinear" && guards && target.runs_floats &&
               is_shared_input(node.input(0), graph)) {
      changed.inputs[0] = graph.fresh(node.input(0) + ".p");
      graph.write(guard(graph.fresh(node.name + ".guard"), node.input(0), changed.inputs[0]));
    } else if (!node.inputs.empty() && node.inputs.back().empty()) {
      // Qualcomm's provider takes an empty name at the end for a tensor.
      while (!changed.inputs.empty() && changed.inputs.back().empty()) changed.inputs.pop_back();
    } else {
      return false;
    }
    graph.write(std::move(changed));
    return true;
  });
  return lowered;
}

}  // namespace onnxtune::target
