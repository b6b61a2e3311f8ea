// Grouped heads do not use GroupQueryAttention, which brings a causal mask of its own, and refuses
// a batch that adds several tokens to its cache. The queries of a group pass for more tokens
// instead, which is as fast and computes what the model did.

#include <array>
#include <cfloat>
#include <cmath>

#include "graph/rewrite/attention_pattern.h"
#include "graph/rewrite/fusion_rules.h"

namespace onnxtune::graph {
namespace {

struct AttentionSizes {
  Size tokens;
  Size all_tokens;
  int64_t heads = 0;  ///< Of the keys.
  int64_t group = 0;  ///< How many heads of queries share each.
  int64_t width = 0;
};

std::set<std::string> declared_names(const Size& size, const SymbolicShapes& shapes) {
  const std::optional<size_t> index = size.symbol();
  if (!index) return {};
  std::set names{shapes.symbol(*index).declared};
  for (const Size& part : shapes.symbol(*index).broadcast)
    names.merge(declared_names(part, shapes));
  names.erase("");
  return names;
}

/// A product broadcasts one sequence of keys over a batch of queries, and the kernel does not.
bool has_one_batch(const AttentionPattern& found, const Rewriter& graph) {
  const Size& batch = found.queries.sizes[0];
  const std::set<std::string> names = declared_names(batch, graph.shapes());
  return std::ranges::all_of(std::array{&found.keys, &found.values}, [&](const auto* source) {
    const Sizes own = graph.sizes_of(source->value);
    return !own.empty() &&
           (own[0] == batch || (!names.empty() && declared_names(own[0], graph.shapes()) == names));
  });
}

std::optional<AttentionSizes> kernel_sizes(const AttentionPattern& found, const Rewriter& graph) {
  const Sizes& queries = found.queries.sizes;
  const auto& [keys, values] = std::tie(found.keys, found.values);
  const int64_t heads = keys.sizes[1].number().value_or(0);
  const int64_t all_heads = queries[1].number().value_or(0);
  const int64_t width = queries[3].number().value_or(0);
  if (graph.shapes().of(found.queries.value).type != DataType::kFloat || found.scale == 0 ||
      heads == 0 || all_heads == 0 || width == 0 || all_heads % heads != 0 ||
      values.sizes[1] != heads || values.sizes[3] != width ||
      (keys.cache && keys.cache == values.cache))
    return std::nullopt;
  return AttentionSizes{queries[2], keys.sizes[2], heads, all_heads / heads, width};
}

bool is_same_for_all_heads(const AttentionPattern& found, const Rewriter& graph) {
  return std::ranges::all_of(found.masks, [&](const AttentionPattern::Mask& mask) {
    const std::optional<Sizes>& shape = graph.shapes().of(mask.value).shape;
    return shape && (shape->size() < 3 || (*shape)[shape->size() - 3] == 1);
  });
}

/// The sum of the masks, as [batch or 1, heads or 1, tokens, all tokens].
std::string bias_of(const AttentionPattern& found, const AttentionSizes& sizes, Rewriter& graph) {
  std::string sum;
  for (const auto& [value, fill, where_true] : found.masks) {
    std::string term = value;
    if (fill) {
      term = graph.step("Where", {value, graph.constant(scalar(where_true ? *fill : 0.0F)),
                                  graph.constant(scalar(where_true ? 0.0F : *fill))});
    }
    sum = sum.empty() ? term : graph.step("Add", {sum, term});
  }
  return graph.step("Expand", {sum, graph.vector_of({1, 1, sizes.tokens, sizes.all_tokens})});
}

/// 1 for each query that sees any key and 0 for the others, as [batch or 1, tokens, 1].
std::string seeing_rows(const std::string& bias, const AttentionSizes& sizes, Rewriter& graph) {
  const std::string seen =
      graph.step("Cast", {graph.step("Greater", {bias, graph.constant(scalar(-INFINITY))})},
                 {{"to", int64_t{std::to_underlying(DataType::kFloat)}}});
  // Unlike ReduceMax, this is written alike in every opset.
  const std::string any =
      graph.step("GlobalMaxPool", {graph.reshape(seen, {-1, 1, sizes.all_tokens})});
  return graph.reshape(any, {-1, sizes.tokens, 1});
}

std::string write_kernel(const AttentionPattern& found, const AttentionSizes& sizes,
                         const std::string& queries, const std::string& bias, Rewriter& graph) {
  Node kernel{.op = "MultiHeadAttention",
              .inputs = {queries, "", "", "", "", bias},
              .outputs = {graph.fresh()},
              .attributes = {{"num_heads", sizes.heads}, {"scale", found.scale}},
              .domain = kRuntimeDomain};
  for (size_t slot = 1; const AttentionPattern::Source& source : {found.keys, found.values}) {
    kernel.inputs[slot++] = source.by_token
                                ? graph.reshape(source.value, {0, 0, sizes.heads * sizes.width})
                                : source.value;
    if (!source.cache) continue;
    kernel.inputs.push_back(source.cache->input(0));
    kernel.outputs.push_back(source.cache->outputs[0]);
    graph.remove(*source.cache);
  }
  while (kernel.inputs.back().empty()) kernel.inputs.pop_back();
  graph.write(kernel);
  return kernel.outputs[0];
}

}  // namespace

bool fuse_attention(const Node& node, Rewriter& graph) {
  const std::optional<AttentionPattern> found =
      match_attention(graph.transposed(node.outputs[0], swap_heads()), graph);
  const std::optional<AttentionSizes> sizes = found ? kernel_sizes(*found, graph) : std::nullopt;
  if (!found || !sizes || !has_one_batch(*found, graph)) return false;
  const auto& [tokens, all_tokens, heads, group, width] = *sizes;
  const bool is_masked = !found->masks.empty();
  const bool zeroes = is_masked && found->zeroes_masked_rows;
  if ((zeroes || group > 1) && !is_same_for_all_heads(*found, graph)) return false;

  const std::string given = is_masked ? bias_of(*found, *sizes, graph) : "";
  // A NaN in a padded row would reach every other through the next layer's keys.
  std::string bias = zeroes ? graph.step("Max", {given, graph.constant(scalar(-FLT_MAX))}) : given;
  std::string queries = found->queries.value;
  if (!found->queries.by_token) queries = graph.transpose(queries, swap_heads());
  if (group > 1) {
    queries = graph.transpose(graph.reshape(queries, {0, 0, heads, group, width}), {0, 3, 1, 2, 4});
    if (is_masked) bias = graph.step("Tile", {bias, graph.vector_of({1, 1, group, 1})});
  }
  queries = graph.reshape(queries, {0, tokens * group, heads * width});
  std::string result = write_kernel(*found, *sizes, queries, bias, graph);
  if (group > 1)
    result = graph.transpose(graph.reshape(result, {0, group, -1, heads, width}), {0, 2, 3, 1, 4});
  result = graph.reshape(result, {0, 0, heads * group * width});
  if (zeroes) result = graph.step("Mul", {result, seeing_rows(given, *sizes, graph)});
  return graph.replace(node, graph.reshape(result, {0, 0, heads * group, width}));
}

}  // namespace onnxtune::graph
