#pragma once

#include <map>
#include <tuple>
#include <utility>

#include "graph/wiring.h"
#include "quant/quant_params.h"

namespace onnxtune::quant {

/// Rebuilds one graph's list of nodes, with new names that are free in the whole model.
class Writer {
 public:
  Writer(graph::Graph& graph, graph::Namer& namer) : graph_(&graph), namer_(&namer) {}

  std::string fresh(const std::string& wanted) { return namer_->fresh(wanted); }
  std::string constant(const std::string& wanted, Tensor value);
  /// A small constant, which is written once however many nodes read it.
  const std::string& shared(const Tensor& value);
  graph::Node& last() { return nodes_.back(); }
  graph::Node& copy(graph::Node node) { return nodes_.emplace_back(std::move(node)); }
  graph::Node& node(const std::string& op, std::vector<std::string> inputs,
                    const std::string& output);
  /// A node whose output gets a short new name, which is returned.
  std::string step(const std::string& op, std::vector<std::string> inputs,
                   std::map<std::string, graph::Attribute> attributes = {});
  /// The same, written once however often it is asked for.
  const std::string& shared_step(const std::string& op, const std::vector<std::string>& inputs);
  void cast(const std::string& input, const std::string& output, DataType type);
  std::string cast(const std::string& input, DataType type);
  std::string reshape(const std::string& input, Shape shape);

  /// ONNX Runtime rewrites float nodes that touch a QuantizeLinear or a DequantizeLinear: it
  /// quantizes a Conv between the two, per tensor. It does not look through a Sum of one input,
  /// as it does through Identity, Cast, Reshape and Mul by 1.
  /// A Mul by `gains` serves too, if those are defined.
  void barrier(const std::string& input, const std::string& output, const Tensor& gains = {}) {
    if (gains.defined()) {
      node("Mul", {input, shared(gains)}, output);
    } else {
      node("Sum", {input}, output);
    }
  }

  /// Writes `input` -> QuantizeLinear -> DequantizeLinear -> `output`.
  void round_trip(const std::string& name, const std::string& input, const std::string& output,
                  const QuantParams& quant, DataType type = DataType::kUint8);
  /// Writes the codes of a constant, and the DequantizeLinear whose output it returns.
  std::string quantized_constant(const std::string& name, const Tensor& values,
                                 const QuantParams& quant, DataType type);

  /// A scalar constant, which the graph's nodes share.
  const std::string& zero_point(const QuantParams& quant, DataType type);

  /// Makes what was written the graph's nodes.
  void finish() { graph_->nodes = std::exchange(nodes_, {}); }

 private:
  graph::Graph* graph_;
  graph::Namer* namer_;
  std::vector<graph::Node> nodes_;
  std::map<std::tuple<DataType, Shape, std::string>, std::string> shared_;
  std::map<std::pair<std::string, std::vector<std::string>>, std::string> steps_;
};

/// As a signed or an unsigned type of the bits that `quant` has.
Tensor to_codes(const Tensor& values, DataType type, const QuantParams& quant);

}  // namespace onnxtune::quant
