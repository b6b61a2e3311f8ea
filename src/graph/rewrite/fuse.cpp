#include "graph/rewrite/fuse.h"

#include <array>
#include <ranges>

#include "graph/rewrite/fusion_rules.h"
#include "graph/rewrite/normalize.h"

namespace onnxtune::graph {
namespace {

constexpr std::array kFusionRules{std::pair{"rotary", &fuse_rotary},
                                  std::pair{"attention", &fuse_attention}};

void simplify(Model& model, const Evaluate& evaluate) {
  Rewriter::apply(model, simplify_shapes);
  merge_duplicates(model.graph);
  fold_constants(model, [&](const Model& part) {
    constexpr size_t kLessThanAWeight = 128;
    return weight_bytes(part) < kLessThanAWeight ? evaluate(part) : std::nullopt;
  });
}

}  // namespace

Fusions all_fusions() { return {std::from_range, std::views::keys(kFusionRules)}; }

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
  fused.model.opsets.emplace(kRuntimeDomain, 1);
  simplify(fused.model, evaluate);
  prune(fused.model.graph);
  return fused;
}

}  // namespace onnxtune::graph
