#include "pipeline/engines.h"

#include <set>

#include "base/cpu.h"
#include "engine/ort_engine.h"
#include "graph/rewrite/fixed_noise.h"
#include "graph/wiring.h"
#include "pipeline/seeded_engine.h"
#include "target/barriers.h"

namespace onnxtune::pipeline {
namespace {

/// Where a node has a quantized weight, and that weight's zero point.
struct WeightSlots {
  size_t codes;
  size_t zero_point;
};

std::vector<WeightSlots> weight_slots(const graph::Node& node) {
  if (node.is("DequantizeLinear")) return {{0, 2}};
  if (node.is("MatMulInteger")) return {{1, 3}};
  if (node.op == "QAttention") return {{1, 7}};
  if (node.op == "DynamicQuantizeLSTM") return {{1, 9}, {2, 11}};
  return {};
}

Tensor unsigned_codes(const Tensor& codes) {
  std::vector<uint8_t> moved(codes.size());
  std::ranges::transform(codes.values<int8_t>(), moved.begin(),
                         [](int8_t code) { return static_cast<uint8_t>(code + 128); });
  return {codes.shape(), std::move(moved)};
}

/// The runtime's own session.x64quantprecision is no substitute: on 1.24, dynamically quantized
/// products stay inexact with it, and a model whose nodes share a weight does not load.
graph::Model with_unsigned_weights(graph::Model model) {
  std::map<std::string, Tensor> signed_constants;
  std::map<std::string, std::string> transposed_from;
  for_each_graph(model.graph, [&](const graph::Graph& graph, const std::string&) {
    for (const auto& [name, tensor] : graph.constants) {
      if (tensor.type() == DataType::kInt8) signed_constants[name] = tensor;
    }
    for (const graph::Node& node : graph.nodes) {
      if (node.is("Transpose")) transposed_from[node.outputs[0]] = node.input(0);
    }
  });
  graph::Namer namer(model.graph);
  std::set<std::string> weights;
  edit_each_graph(model.graph, [&](graph::Graph& graph, const std::string&) {
    for (graph::Node& node : graph.nodes) {
      for (const auto [slot, zero_slot] : weight_slots(node)) {
        const auto source = transposed_from.find(node.input(slot));
        const std::string codes =
            source == transposed_from.end() ? node.input(slot) : source->second;
        if (!signed_constants.contains(codes)) continue;
        weights.insert(codes);
        // Activations may share the old zero point, so it stays as it is.
        node.inputs.resize(std::max(node.inputs.size(), zero_slot + 1));
        std::string& zero = node.inputs[zero_slot];
        Tensor moved = unsigned_codes(zero.empty() ? scalar(int8_t{0}) : signed_constants.at(zero));
        zero = namer.fresh(codes + ".z");
        graph.constants[zero] = std::move(moved);
      }
    }
  });
  if (weights.empty()) return model;
  edit_each_graph(model.graph, [&](graph::Graph& graph, const std::string&) {
    // The lookups in a tied table decode it themselves, with no zero point.
    for (graph::Node& node : graph.nodes) {
      if (!node.is("Cast") || !weights.contains(node.input(0))) continue;
      const Tensor& codes = signed_constants.at(node.input(0));
      node.inputs[0] = namer.fresh(node.input(0) + ".signed");
      graph.constants[node.inputs[0]] = codes;
    }
    for (auto& [name, tensor] : graph.constants) {
      if (weights.contains(name)) tensor = unsigned_codes(tensor);
    }
  });
  prune(model.graph);
  return model;
}

Engines standing_in_for(const target::Target& target,
                        std::shared_ptr<const engine::Engine> deployed, exec::Warnings& warnings) {
  engine::OrtSettings settings;
  // With weights in uint8 and a zero point 128 higher, the sums are the same, and cannot saturate.
  if (int8_sums_saturate() && target.weights.bits == 8 && target.weights.is_signed)
    settings.rewrite = with_unsigned_weights;
  // Such a file has no barrier to keep the runtime from quantizing a float layer between two
  // others.
  if (exposes_float_layers(target))
    settings.config[engine::kDisabledPasses] = engine::kRequantizing;
  const std::shared_ptr<const engine::Engine> exact = engine::ort_engine(settings, {});
  if (!deployed->traits().stock) return {std::move(deployed), exact};
  if (settings.rewrite) {
    warnings.warn(
        text("this CPU has no VNNI, so the 8-bit weights of {} can saturate on it; results are "
             "measured on a copy with the same weights in uint8, which gives the target's sums",
             target.name));
  }
  return {exact, exact};
}

}  // namespace

Engines engines_for(const FloatModel& source, const target::Target& target,
                    std::shared_ptr<const engine::Engine> deployed, exec::Warnings& warnings) {
  Engines engines = standing_in_for(target, std::move(deployed), warnings);
  const engine::EngineTraits& traits = engines.deployed->traits();
  engines.timed = !traits.emulated && (target.timed || !traits.stock);
  if (!with_fixed_noise(source.tidied())) return engines;
  warnings.warn(
      text("{} is not deterministic; it is compared with the same random numbers on both sides, "
           "and the result stays random",
           source.name()));
  return {seeded_engine(engines.deployed), seeded_engine(engines.analyser), engines.timed};
}

}  // namespace onnxtune::pipeline
