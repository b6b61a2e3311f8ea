#pragma once

#include <array>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "exec/warnings.h"
#include "graph/rewrite/widen.h"
#include "graph/weight_layout.h"
#include "graph/wiring.h"
#include "onnxtune/results/model.h"
#include "target/target.h"

namespace onnxtune::quant {

constexpr float kLargestHalf = 65504;

/// One node's use of a weight.
struct WeightUse {
  graph::Node node;
  size_t slot = 0;
  std::string path;     ///< The node's scoped path.
  size_t position = 0;  ///< The node of the main graph that is, or holds, `node`.
  bool in_body = false;
  std::optional<graph::WeightLayout> layout;  ///< Set if the node multiplies by it.
  bool looks_up = false;  ///< It is a Gather from the weight, or a Transpose that only those read.

  bool quantizes() const { return slot == 0 && node.op == "QuantizeLinear"; }
  bool is_recurrent() const {
    return (slot == 1 || slot == 2) && node.named({"LSTM", "GRU", "RNN"});
  }
};

/// A float32 weight and the nodes that read it: one that is multiplied by, or any other large
/// table. Nodes that share a weight are one layer, so that it is stored once.
struct Layer {
  std::string id;  ///< The scoped path of its first node.
  std::string op;
  std::string scope;  ///< Of the graph that holds the weight.
  std::string weight_name;
  Tensor weight;
  graph::WeightLayout layout;

  float largest = 0;  ///< The weight's largest magnitude.
  bool finite = true;

  std::vector<WeightUse> uses;
  std::vector<size_t> nodes;       ///< Those in the main graph that multiply by it.
  std::vector<std::string> paths;  ///< Of every node that reads it.
  std::vector<size_t> readers;  ///< The nodes of the main graph that read it, or whose bodies do.
  bool kept = false;            ///< The user asked to leave it alone.
  /// No operator that is known to take learned weights reads it, so it may hold exact values.
  bool unknown_use = false;
  size_t position = 0;  ///< The first node of the main graph that depends on the weight.
  /// Only one node reads the weight, and its input can be watched.
  bool observable = false;
  bool in_body = false;               ///< A branch or a loop reads it.
  bool single_integer_scale = false;  ///< Its integer kernels cannot take a scale per channel.
  /// The integers that training chose for it, if any; see learnt_codes(). Nothing else may be
  /// stored.
  Tensor learnt;

  /// Whether the model itself quantizes the weight, as after quantization-aware training.
  bool is_fake_quantized() const { return std::ranges::any_of(uses, &WeightUse::quantizes); }
  /// Whether the rows of the weight are looked up, as those of an embedding are.
  bool is_looked_up() const { return std::ranges::any_of(uses, &WeightUse::looks_up); }
  /// How many scales the weight has, with one per channel.
  size_t channel_scales() const { return layout.scale_axis ? weight.dim(*layout.scale_axis) : 1; }
  size_t integer_scales() const { return single_integer_scale ? 1 : channel_scales(); }
};

/// A format for each layer of a network, in order.
using Plan = std::vector<Format>;

bool computes_in_integers(const Plan& plan);
bool has_arithmetic(const Plan& plan, Arithmetic arithmetic);
/// Whether layers of that format compute in Q/DQ regions, on calibrated activations.
inline bool is_static(Format format) {
  return info_of(format).arithmetic == Arithmetic::kStaticInteger;
}
/// Whether those activations have 16 bits.
inline bool is_wide(Format format) { return info_of(format).activation_bits > 8; }

inline bool is_block(Format format) { return info_of(format).is_block(); }
inline bool is_dynamic(Format format) {
  return info_of(format).arithmetic == Arithmetic::kDynamicInteger;
}
inline bool mixes_rows(Format format) { return info_of(format).mixes_rows; }

/// Whether the weight is a constant that nodes look up or compute with as with an activation, on a
/// device that has only integers. It then has an activation's type, and one scale.
bool is_device_table(const Layer& layer, const target::Target& target);

struct Device;

/// A normalised model, with its layers found. Nothing changes it afterwards: what each layer may
/// become is in a SearchSpace.
struct Network {
  graph::Model model;
  graph::Wiring wiring;  ///< Of the main graph.
  std::vector<Layer> layers;
  std::set<std::string> kept;  ///< The scoped paths of the nodes to leave alone.
  std::shared_ptr<const target::Target> target;
  std::shared_ptr<const Device> device;  ///< With none, every node fits the target.
  graph::StoredForms stored;  ///< A weight that stays in float goes back to its form here.
  std::vector<results::Rewrite> rewrites;  ///< Those that made the model fit its target.
  /// It is a language model on whole texts. Only its logits are judged, and no ranges are measured.
  bool generates = false;

  /// Whether a node of the main graph is left alone, at the user's wish or the target's.
  bool stays_float(size_t node) const;
  /// Whether every node on the device computes in integers, and a layer in float is off it.
  bool fills_segments() const { return device && target->is_integer_only(); }
  /// By layer: whether it depends on the last input. With an encoder, those run for each new token.
  std::vector<bool> decoding_layers() const;
  /// Whether a layer lies in a branch or a loop, which few samples may reach.
  bool has_branches() const;
  Plan float_plan() const {
    return {std::from_range, std::views::repeat(Format::kFp32, layers.size())};
  }
  /// The first node that may differ when a layer takes a format. Half precision spreads both ways,
  /// and so do integers where they fill a segment.
  size_t first_change(size_t layer, Format format) const {
    return info_of(format).arithmetic == Arithmetic::kHalf ||
                   (fills_segments() && is_static(format))
               ? 0
               : layers[layer].position;
  }
};

/// The nodes that the options name. Throws InputError for a pattern that matches none.
std::set<std::string> nodes_to_keep(const graph::Graph& graph, const KeepFloat& keep,
                                    exec::Warnings& warnings);

/// The result has no device.
Network find_layers(graph::Model model, std::set<std::string> kept,
                    std::shared_ptr<const target::Target> target);

/// The matrices that multiply the same input as `layer`, with it, such as those of Q, K and V.
std::vector<const Layer*> products_of_input(const Network& network, const Layer& layer);

/// The node's bias, if it is a constant with one value per channel that is added as it is.
const Tensor* plain_bias(const graph::Node& node, const graph::Graph& graph, size_t channels);

}  // namespace onnxtune::quant
