#pragma once

#include <array>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/context.h"
#include "graph/weight_layout.h"
#include "graph/wiring.h"

namespace onnxtune {

constexpr std::array kFormats{Format::kFp32, Format::kInt8, Format::kW8, Format::kW16};

/// A value for each format.
template <typename T>
struct ByFormat {
  std::array<T, kFormats.size()> values{};

  T& operator[](Format format) { return values[std::to_underlying(format)]; }
  const T& operator[](Format format) const { return values[std::to_underlying(format)]; }
};

/// A float32 weight and the nodes that multiply by it. Nodes that share a weight are one layer,
/// so that it is stored once.
struct Layer {
  std::string id;  ///< The scoped path of its first node.
  std::string op;
  std::string scope;  ///< Of the graph that holds the weight.
  std::string weight_name;
  Tensor weight;
  WeightLayout layout;

  std::vector<size_t> nodes;  ///< Those in the main graph.
  size_t position = 0;        ///< The first node of the main graph that depends on the weight.
  /// Only one node reads the weight, and its input can be watched.
  bool observable = false;
  bool in_body = false;            ///< A branch or a loop reads it.
  bool single_int8_scale = false;  ///< Its integer kernels cannot take a scale per channel.

  /// Why the layer cannot take a format; empty if it can.
  ByFormat<std::string> obstacles;

  bool can_take(Format format) const { return obstacles[format].empty(); }
  /// Keeps a reason that is already there.
  void forbid(Format format, const std::string& reason);
  void keep_in_float(const std::string& reason);
};

/// A format for each layer of a network, in order.
using Plan = std::vector<Format>;

/// A normalised model, with its layers found.
struct Network {
  Model model;
  Wiring wiring;  ///< Of the main graph.
  std::vector<Layer> layers;
  std::set<std::string> kept;  ///< The scoped paths of the nodes to leave alone.

  /// `format` wherever a layer can take it, and fp32 elsewhere.
  Plan uniform_plan(Format format) const;
};

/// The nodes that the options name. Throws InputError for a pattern that matches none.
std::set<std::string> nodes_to_keep(const Graph& graph, const KeepFloat& keep, Context& context);

Network analyse(Model model, std::set<std::string> kept = {});

/// The node's bias, if it is a constant with one value per channel that is added as it is.
const Tensor* plain_bias(const Node& node, const Graph& graph, size_t channels);

}  // namespace onnxtune
