#include "quant/activations.h"

#include <cmath>

#include "stats/gelu.h"

namespace onnxtune::quant {
namespace {

double silu(double x) { return x / (1 + std::exp(-x)); }
double hard_swish(double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }

/// What x times `gate` of x computes.
Activation gated_by(const graph::Node& gate) {
  if (gate.is("Sigmoid")) return silu;
  const bool is_swish = gate.is("HardSigmoid") &&
                        std::abs(gate.attribute<float>("alpha", 0.2F) - 1.0F / 6) < 1e-4F &&
                        gate.attribute<float>("beta", 0.5F) == 0.5F;
  return is_swish ? hard_swish : identity;
}

}  // namespace

Activation activation_after(const graph::Graph& graph, const graph::Wiring& wiring,
                            const std::string& tensor) {
  const std::span<const size_t> readers = wiring.readers(tensor);
  if (readers.empty() || readers.size() > 2 || wiring.is_output(tensor)) return identity;
  const graph::Node& first = graph.nodes[readers.front()];
  if (readers.size() == 1) {
    if (first.is("HardSwish")) return hard_swish;
    return first.is("Gelu") ? stats::gelu : identity;
  }
  const bool is_gate = first.outputs.size() == 1 && graph.nodes[readers.back()].is("Mul") &&
                       wiring.only_reader(first.outputs.front()) == readers.back();
  return is_gate ? gated_by(first) : identity;
}

}  // namespace onnxtune::quant
