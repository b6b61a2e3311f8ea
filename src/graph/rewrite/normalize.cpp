#include "graph/rewrite/normalize.h"

#include "graph/libonnx.h"
#include "graph/rewrite/fold_repeated_heads.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

/// The newest that ONNX Runtime 1.24 loads.
constexpr int64_t kMaxIrVersion = 13;
constexpr int64_t kMaxOpset = 25;
/// Before IR 4, every constant had to be an input too. Opset 13 came with IR 7.
constexpr int64_t kMinIrVersion = 7;

Model with_usable_opset(Model model, exec::Warnings& warnings) {
  const int64_t opset = std::clamp(model.opset(), kPerChannelOpset, kMaxOpset);
  if (model.opset() == opset || model.opset() == 0) return model;
  try {
    return convert_opset(model, opset);
  } catch (const InputError& error) {
    std::string cause = text("converting it to {} failed: {}", opset, error.what());
    for_each_graph(model.graph, [&](const Graph& graph, const std::string&) {
      for (const Node& node : graph.nodes) {
        if (node.domain.empty() && !parameter_names(node.op))
          cause = text("opset {} has no {}", opset, node.op);
      }
    });
    warnings.warn(text("the model stays at opset {}, since {}", model.opset(), cause));
    return model;
  }
}

}  // namespace

Model tidy(Model model, exec::Warnings& warnings) {
  const bool overridable = model.ir_version >= 4;
  if (const size_t fixed = fix_stored_inputs(model.graph); fixed > 0 && overridable) {
    warnings.warn(
        text("the model lists {} as inputs; they are now fixed", counted(fixed, "weight")));
  }
  model.ir_version = std::clamp(model.ir_version, kMinIrVersion, kMaxIrVersion);
  sort_nodes(model.graph);
  if (const auto repeated = name_nodes(model.graph); !repeated.empty()) {
    warnings.warn(text("several nodes share a name ({}); they were renamed", join_some(repeated)));
  }
  // Runtimes cannot load a newer opset at all, so there is no original to compare with.
  if (model.opset() > kMaxOpset) return with_usable_opset(std::move(model), warnings);
  return model;
}

Model normalize(Model model, const Evaluate& evaluate, exec::Warnings& warnings) {
  model = inline_functions(model);
  name_nodes(model.graph);
  lift_constants(model.graph);
  model = with_usable_opset(std::move(model), warnings);
  name_nodes(model.graph);
  lift_constants(model.graph);  // The converter turns attributes into Constant nodes.
  remove_no_ops(model.graph);
  prune(model.graph);
  fold_constants(model, evaluate);
  simplify_gemm(model.graph);
  fold_batch_norm(model.graph);
  fold_space_to_depth(model.graph);
  fold_repeated_heads(model);
  prune(model.graph);
  return model;
}

std::optional<Model> with_later_opset(const Model& model, int64_t opset) {
  try {
    Model later = convert_opset(model, opset);
    // Opsets 15, 19 and 21 each came with a new IR version.
    const int64_t newer =
        std::ranges::count_if(std::array{15, 19, 21}, [&](int first) { return opset >= first; });
    later.ir_version = std::max(later.ir_version, kMinIrVersion + newer);
    name_nodes(later.graph);
    lift_constants(later.graph);
    return later;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace onnxtune::graph
