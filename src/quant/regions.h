#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "quant/calibrate.h"
#include "quant/network.h"

namespace onnxtune::quant {

/// The parts of the main graph that a plan computes in integers: its static layers, and the
/// operators on the way from one to another. What only leads to float nodes or to outputs stays in
/// float, unless the target has only integers: then they are its segments.
struct Regions {
  std::vector<bool> integer;  ///< By node: whether it reads int8 activations.
  /// Node -> the Relu or Clip after it, for which the range of its result can stand in.
  std::map<size_t, size_t> clamps;
  /// Node -> each tensor that it gives in int8 alone, after its clamp. An int8 layer that is not
  /// listed gives float.
  std::multimap<size_t, std::string> results;
  std::set<size_t> first_segment;      ///< Of a target that has only integers.
  std::set<std::string> tensors;       ///< Every tensor that has an int8 form.
  std::vector<bool> wide;              ///< By node: whether it computes in 16 bits, and not in 8.
  std::set<std::string> wide_tensors;  ///< Those that are first rounded to 16 bits.

  /// Of what a node reads at that input.
  int bits_read(size_t index, const graph::Node& node, size_t slot) const;
};

Regions find_regions(const Network& network, const Plan& plan);

/// Sets the widths for a plan that has the same static layers. A layer has that of its format, and
/// any other node that of its widest input; but before the first layers, that of its readers.
void assign_widths(const Network& network, const Plan& plan, Regions& regions);

/// The node's result, or that of the Relu or Clip that an int8 form of it takes in.
const std::string& clamped_output(const graph::Node& node, const Network& network);

/// The inputs that a node of a region reads in int8, but for weights and other constants.
std::vector<std::string> int8_inputs(const Network& network, const graph::Node& node);

/// Every tensor that has an int8 form in some plan whose int8 layers are among those of `widest`.
std::set<std::string> quantizable_tensors(const Network& network, const Plan& widest);

/// The tensors of `regions` that are rounded to 8 bits, where error enters. That leaves out the
/// results of moves and joins, whose values were rounded earlier with the same parameters.
std::vector<std::string> rounded_tensors(const Network& network, const Regions& regions);

/// The tensors that are converted between float and int8.
std::vector<std::string> border_tensors(const Network& network, const Regions& regions);

/// The quantization parameters of each of `regions.tensors`. Tensors that are only moved or joined
/// share theirs, so that they are rounded once.
ActivationParams assign_params(const Network& network, const Regions& regions,
                               const ActivationParams& narrow, const ActivationParams& wide);

/// Those of a constant that is an operand.
QuantParams constant_params(const Tensor& constant, const target::Target& target, int bits);

/// The bounds of the Relu or Clip that gives a tensor, directly or through moves such as Reshape.
Bounds known_bounds(const Network& network, const std::string& tensor);

/// Whether quantizing to `quant` does all that the Relu or Clip would.
bool enforces(const QuantParams& quant, const graph::Node& clamp, const graph::Graph& graph);

}  // namespace onnxtune::quant
