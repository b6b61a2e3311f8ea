// Grouped-query attention repeats each head of its keys and values. Exporters write that as some 25
// nodes of arithmetic on shapes, which in decoding take longer than the copy itself.

#include "graph/rewrite/fold_repeated_heads.h"

#include "graph/rewrite/rewriter.h"

namespace onnxtune::graph {
namespace {

bool gather_heads(const Node& node, Rewriter& graph) {
  const Node* expand = node.op == "Reshape" ? graph.producer(node.input(0), "Expand") : nullptr;
  const Node* unsqueeze = expand ? graph.producer(expand->input(0), "Unsqueeze") : nullptr;
  if (!unsqueeze || integers_of(graph.shapes(), unsqueeze->input(1)) != Shape{2}) return false;
  const Sizes own = graph.sizes_of(unsqueeze->input(0));
  const Sizes expanded = graph.sizes_of(node.input(0));
  if (own.size() != 4 || expanded.size() != 5) return false;
  const int64_t heads = own[1].number().value_or(0);
  const int64_t group = expanded[2].number().value_or(0);
  constexpr int64_t kMostHeads = 1024;
  if (heads == 0 || group == 0 || heads * group > kMostHeads ||
      expanded != Sizes{own[0], heads, group, own[2], own[3]} ||
      graph.sizes_of(node.outputs[0]) != Sizes{own[0], heads * group, own[2], own[3]})
    return false;
  Shape sources;
  for (int64_t head = 0; head < heads * group; ++head) sources.push_back(head / group);
  graph.write({node.name,
               "Gather",
               {unsqueeze->input(0), graph.constant(vector_tensor(std::move(sources)))},
               node.outputs,
               {{"axis", int64_t{1}}}});
  return true;
}

}  // namespace

void fold_repeated_heads(Model& model) {
  if (!uses(model.graph, "Softmax") || !uses(model.graph, "Expand")) return;
  Model folded = model;
  if (Rewriter::apply(folded, gather_heads) > 0) model = std::move(folded);
}

}  // namespace onnxtune::graph
