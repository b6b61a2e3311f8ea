#include "graph/rewrite/fuse.h"

#include <array>
#include <ranges>

#include "graph/rewrite/fusion_rules.h"
#include "graph/rewrite/integer_passes.h"
#include "graph/rewrite/normalize.h"

namespace onnxtune::graph {
namespace {

constexpr std::array kFusionRules{std::pair{kGeluFusion, &fuse_gelu}, std::pair{"norm", &fuse_norm},
                                  std::pair{"rotary", &fuse_rotary},
                                  std::pair{"attention", &fuse_attention}};

void simplify(Model& model, const Evaluate& evaluate) {
  Rewriter::apply(model, simplify_shapes);
  merge_duplicates(model.graph);
  fold_constants(model, [&](const Model& part) {
    constexpr size_t kLessThanAWeight = 128;
    return weight_bytes(part) < kLessThanAWeight ? evaluate(part) : std::nullopt;
  });
}

/// A norm that need not give its sum does not write it.
void drop_unread_sums(Graph& graph, const std::string& /*scope*/) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    if (node.op.starts_with("Skip") && node.outputs.size() == 4 && node.outputs[1].empty() &&
        wiring.readers(node.outputs[3]).empty() && !wiring.is_output(node.outputs[3]))
      node.outputs.resize(1);
  }
}

}  // namespace

Fusions all_fusions() {
  Fusions all(std::from_range, std::views::keys(kFusionRules));
  all.emplace_back(kJoinedProducts);
  return all;
}

bool may_be_slower(const std::string& fusion) {
  return fusion == "attention" || fusion == kJoinedProducts;
}

Fused fuse(const Model& model, const Fusions& wanted, const Evaluate& evaluate) {
  if (wanted.empty() || model.opset() < kPerChannelOpset || !uses(model.graph, "Softmax"))
    return {model};
  // These can leave a sequence empty, which the kernels do not survive.
  for (const char* op : {"NonZero", "Compress", "NonMaxSuppression"}) {
    if (uses(model.graph, op)) return {model};
  }
  Fused fused{model};
  simplify(fused.model, evaluate);
  for (const auto& [name, rule] : kFusionRules) {
    if (std::ranges::contains(wanted, name) && Rewriter::apply(fused.model, rule) > 0)
      fused.applied.emplace_back(name);
  }
  if (fused.applied.empty()) return {model};
  if (std::ranges::contains(wanted, kJoinedProducts) && has_products_to_join(fused.model.graph))
    fused.applied.emplace_back(kJoinedProducts);
  fused.model.opsets.emplace(kRuntimeDomain, 1);
  simplify(fused.model, evaluate);
  prune(fused.model.graph);
  edit_each_graph(fused.model.graph, drop_unread_sums);
  return fused;
}

Model finish_fusions(Model lowered, const Fusions& applied) {
  if (!applied.empty()) fold_scales(lowered.graph);
  if (std::ranges::contains(applied, kJoinedProducts)) join_products(lowered.graph);
  return lowered;
}

}  // namespace onnxtune::graph
