#pragma once

#include <array>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "exec/context.h"
#include "graph/weight_layout.h"
#include "graph/wiring.h"
#include "target/target.h"

namespace onnxtune {

constexpr std::array kFormats{Format::kFp32, Format::kInt8, Format::kInt8Dynamic,
                              Format::kFp16, Format::kW16,  Format::kW10,
                              Format::kW8,   Format::kW6,   Format::kW4};

constexpr float kLargestHalf = 65504;

/// A value for each format.
template <typename T>
struct ByFormat {
  std::array<T, kFormats.size()> values{};

  T& operator[](Format format) { return values[std::to_underlying(format)]; }
  const T& operator[](Format format) const { return values[std::to_underlying(format)]; }
};

/// A float32 weight and the nodes that read it: one that is multiplied by, or any other large
/// table. Nodes that share a weight are one layer, so that it is stored once.
struct Layer {
  std::string id;  ///< The scoped path of its first node.
  std::string op;
  std::string scope;  ///< Of the graph that holds the weight.
  std::string weight_name;
  Tensor weight;
  WeightLayout layout;

  std::vector<size_t> nodes;       ///< Those in the main graph that multiply by it.
  std::vector<std::string> paths;  ///< Of every node that reads it.
  /// The other weight of the same LSTM. The two are int8-dynamic together or not at all.
  std::optional<size_t> partner;
  std::vector<size_t> readers;  ///< The nodes of the main graph that read it, or whose bodies do.
  bool kept = false;            ///< The user asked to leave it alone.
  bool on_host = false;         ///< The target cannot run it.
  /// No operator that is known to take learned weights reads it, so it may hold exact values.
  bool unknown_use = false;
  size_t position = 0;  ///< The first node of the main graph that depends on the weight.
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
  /// Forbids all other formats but fp32, as not asked for.
  void allow_only(std::span<const Format> asked);
};

/// A format for each layer of a network, in order.
using Plan = std::vector<Format>;

/// The formats whose codes do not fill whole bytes. A runtime unpacks them as it loads.
constexpr std::array kPackedFormats{Format::kW10, Format::kW6, Format::kW4};

bool computes_in_integers(const Plan& plan);

/// The inputs and outputs of a node that change type when it computes in half precision.
struct HalfSlots {
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
};

struct Device;

/// A normalised model, with its layers found.
struct Network {
  Model model;
  Wiring wiring;  ///< Of the main graph.
  std::vector<Layer> layers;
  std::set<std::string> kept;              ///< The scoped paths of the nodes to leave alone.
  std::map<size_t, HalfSlots> half_nodes;  ///< See choose_half_nodes().
  std::shared_ptr<const Target> target;
  std::shared_ptr<const Device> device;  ///< See analyse_for(). With none, every node fits.

  /// Whether a node of the main graph is left alone, at the user's wish or the target's.
  bool stays_float(size_t node) const;
  /// Whether every node on the device computes in int8, and a layer in float is off it.
  bool fills_segments() const { return device && target->is_integer_only(); }
  /// Whether a layer lies in a branch or a loop, which few samples may reach.
  bool has_branches() const;
  bool any_can_take(Format format) const;
  /// `format` wherever a layer can take it, and fp32 elsewhere.
  Plan uniform_plan(Format format) const;
  /// The first node that may differ when a layer takes a format. Half precision spreads both ways,
  /// and so does int8 where it fills a segment.
  size_t first_change(size_t layer, Format format) const {
    return format == Format::kFp16 || fills_segments() ? 0 : layers[layer].position;
  }
  /// Gives a layer the format, with any partner that it needs.
  void assign(Plan& plan, size_t layer, Format format) const;
  /// The same, with fp32 elsewhere.
  Plan single_plan(size_t layer, Format format) const;
};

/// The nodes that the options name. Throws InputError for a pattern that matches none.
std::set<std::string> nodes_to_keep(const Graph& graph, const KeepFloat& keep, Context& context);

/// In the target's formats and scheme, as if every node fitted it.
Network analyse(Model model, std::set<std::string> kept = {}, Target target = open_target({}));

/// The node's bias, if it is a constant with one value per channel that is added as it is.
const Tensor* plain_bias(const Node& node, const Graph& graph, size_t channels);

}  // namespace onnxtune
