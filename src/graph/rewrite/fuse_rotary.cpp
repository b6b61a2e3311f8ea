#include "graph/rewrite/fusion_rules.h"

namespace onnxtune::graph {
namespace {

/// The value whose last axis `half` is the first or the second half of; or else empty.
std::string whole_of(const std::string& half, bool is_second, const Rewriter& graph) {
  const Node* slice = graph.producer(half, "Slice");
  if (!slice) return {};
  const Sizes whole = graph.sizes_of(slice->input(0));
  Sizes doubled = graph.sizes_of(half);
  if (doubled.size() != 4) return {};
  const Shape start{is_second ? doubled[3].number().value_or(-1) : 0};
  doubled[3] = doubled[3] * 2;
  return doubled == whole && has_unit_step(graph.shapes(), *slice) &&
                 integers_of(graph.shapes(), slice->input(1)) == start
             ? slice->input(0)
             : "";
}

/// The x of Concat(-second half of x, first half of x); or else empty.
std::string unrotated(const std::string& value, const Rewriter& graph) {
  const Node* concat = graph.producer(value, "Concat");
  const Node* negated = concat ? graph.producer(concat->input(0), "Neg") : nullptr;
  if (!negated || concat->inputs.size() != 2 || (concat->attribute<int64_t>("axis", 0) & 3) != 3)
    return {};
  std::string whole = whole_of(concat->input(1), false, graph);
  return whole == whole_of(negated->input(0), true, graph) ? whole : "";
}

}  // namespace

bool fuse_rotary(const Node& node, Rewriter& graph) {
  const Node* straight = node.op == "Add" ? graph.producer(node.input(0), "Mul") : nullptr;
  const Node* turned = straight ? graph.producer(node.input(1), "Mul") : nullptr;
  if (!turned || unrotated(turned->input(0), graph) != straight->input(0)) return false;
  const std::string input = graph.transposed(straight->input(0), swap_heads());
  const Sizes sizes = graph.sizes_of(input);
  if (sizes.size() != 4 || graph.shapes().of(input).type != DataType::kFloat) return false;
  const std::optional<int64_t> heads = sizes[2].number();
  const std::optional<int64_t> width = sizes[3].number();
  if (!heads || !width) return false;

  // The kernel looks positions up in tables, and takes both halves of a row to be equal. The
  // model's own rows serve as those tables, so any way of scaling the angles is kept.
  const Size& batch = sizes[0];
  const Size& tokens = sizes[1];
  std::vector inputs{
      graph.reshape(input, {0, 0, *heads * *width}),
      graph.reshape(graph.step("Range", {graph.scalar_of(0), graph.scalar_of(batch * tokens),
                                         graph.scalar_of(1)}),
                    {batch, tokens})};
  for (const std::string& factors : {straight->input(1), turned->input(1)}) {
    const Sizes own = graph.sizes_of(factors);
    if (own.size() != 4 || own[1] != 1 || own[3] != *width) return false;
    const std::string half = graph.step(
        "Slice",
        {factors, graph.vector_of({0}), graph.vector_of({*width / 2}), graph.vector_of({3})});
    inputs.push_back(graph.reshape(
        graph.step("Expand", {half, graph.vector_of({batch, 1, tokens, 1})}), {-1, *width / 2}));
  }
  const std::string rotated = graph.fresh();
  graph.write({.op = "RotaryEmbedding",
               .inputs = std::move(inputs),
               .outputs = {rotated},
               .attributes = {{"num_heads", *heads}},
               .domain = kRuntimeDomain});
  return graph.replace(
      node, graph.transpose(graph.reshape(rotated, {0, 0, *heads, *width}), swap_heads()));
}

}  // namespace onnxtune::graph
