#include "graph/rewrite/attention_pattern.h"

#include "graph/rewrite/fusion_rules.h"

namespace onnxtune::graph {
namespace {

/// Adding this to a score is the same as replacing it.
constexpr float kLeastFill = -1e30F;
constexpr size_t kMostMasks = 3;

std::string unscaled(std::string value, float& scale, const Rewriter& graph) {
  while (true) {
    const Node* divided = graph.producer(value, "Div");
    const Node* node = divided ? divided : graph.producer(value, "Mul");
    if (!node) return value;
    const size_t slot = divided || graph.number(node->input(1)) ? 1 : 0;
    const std::optional<float> factor = graph.number(node->input(slot));
    if (!factor) return value;
    scale *= divided ? 1 / *factor : *factor;
    value = node->input(1 - slot);
  }
}

std::string unexpanded(std::string value, const Rewriter& graph) {
  while (const Node* expand = graph.producer(value, "Expand")) value = expand->input(0);
  return value;
}

/// The product of queries and keys behind `scores`. Adds what lies between to `found`.
const Node* product_behind(const std::string& scores, AttentionPattern& found,
                           const Rewriter& graph) {
  float scale = 1;
  if (const Node* product = graph.producer(unscaled(scores, scale, graph), "MatMul")) {
    found.scale *= scale;
    return product;
  }
  const Node* where = graph.producer(scores, "Where");
  const Node* node = where ? where : graph.producer(scores, "Add");
  for (size_t side = 0; node && side < 2 && found.masks.size() < kMostMasks; ++side) {
    const size_t first = where ? 1 : 0;
    const std::string& other = node->input(first + 1 - side);
    const std::optional<float> fill = where ? graph.number(other) : std::nullopt;
    if (where && fill.value_or(0) > kLeastFill) continue;
    found.masks.push_back({unexpanded(where ? node->input(0) : other, graph), fill, side == 1});
    if (const Node* product = product_behind(node->input(first + side), found, graph))
      return product;
    found.masks.pop_back();
  }
  return nullptr;
}

/// Looks through the Gather that repeats each head for its group of queries.
std::string ungrouped(const std::string& value, const Rewriter& graph) {
  const Node* gather = graph.producer(value, "Gather");
  if (!gather || gather->attribute<int64_t>("axis", 0) != 1) return value;
  const Shape heads = integers_of(graph.shapes(), gather->input(1));
  const Sizes sizes = graph.sizes_of(gather->input(0));
  const int64_t own = sizes.size() == 4 ? sizes[1].number().value_or(0) : 0;
  if (own == 0 || heads.empty() || std::ssize(heads) % own != 0) return value;
  for (int64_t i = 0; i < std::ssize(heads); ++i) {
    if (heads[i] != i / (std::ssize(heads) / own)) return value;
  }
  return gather->input(0);
}

AttentionPattern::Source source_of(const std::string& given, const Rewriter& graph) {
  const std::string value = ungrouped(given, graph);
  const Node* concat = graph.producer(value, "Concat");
  const bool is_cache =
      concat && concat->inputs.size() == 2 && (concat->attribute<int64_t>("axis", 0) & 3) == 2;
  const std::string by_token = graph.transposed(is_cache ? concat->input(1) : value, swap_heads());
  if (by_token.empty()) return {.value = value, .sizes = graph.sizes_of(value), .whole = value};
  return {by_token, true, is_cache ? concat : nullptr, graph.sizes_of(value), value};
}

/// From the keys as [batch, heads, width, tokens]. Their sizes are empty if they are not found.
AttentionPattern::Source keys_of(const std::string& turned, const Rewriter& graph) {
  Sizes sizes = graph.sizes_of(turned);
  if (sizes.size() != 4) return {};
  std::swap(sizes[2], sizes[3]);
  if (const std::string keys = graph.transposed(turned, {0, 2, 3, 1}); !keys.empty())
    return {.value = keys, .by_token = true, .sizes = sizes};
  if (const std::string keys = graph.transposed(turned, {0, 1, 3, 2}); !keys.empty())
    return source_of(keys, graph);
  // The dynamo exporter transposes them with the first two axes joined.
  const Node* split = graph.producer(turned, "Reshape");
  const Node* joined =
      split ? graph.producer(graph.transposed(split->input(0), {0, 2, 1}), "Reshape") : nullptr;
  if (!joined || graph.sizes_of(joined->input(0)) != sizes) return {};
  const Sizes flat = graph.sizes_of(joined->outputs[0]);
  if (flat.size() != 3 || flat[1] != sizes[2] || flat[2] != sizes[3]) return {};
  return source_of(joined->input(0), graph);
}

}  // namespace

std::optional<AttentionPattern> match_attention(const std::string& context, const Rewriter& graph) {
  const Node* weighted = graph.producer(context, "MatMul");
  if (!weighted) return std::nullopt;
  AttentionPattern found;
  std::string probabilities = weighted->input(0);
  if (const Node* guard = graph.producer(probabilities, "Where")) {
    const Node* is_nan = graph.producer(guard->input(0), "IsNaN");
    probabilities = guard->input(2);
    found.zeroes_masked_rows = true;
    if (!is_nan || is_nan->input(0) != probabilities || graph.number(guard->input(1)) != 0)
      return std::nullopt;
  }
  const Node* softmax = graph.producer(probabilities, "Softmax");
  if (!softmax || (softmax->attribute<int64_t>("axis", -1) & 3) != 3) return std::nullopt;
  const Node* product = product_behind(softmax->input(0), found, graph);
  if (!product) return std::nullopt;
  const std::string queries = unscaled(product->input(0), found.scale, graph);
  const std::string by_token = graph.transposed(queries, swap_heads());
  found.queries = {.value = by_token.empty() ? queries : by_token,
                   .by_token = !by_token.empty(),
                   .sizes = graph.sizes_of(queries)};
  found.keys = keys_of(unscaled(product->input(1), found.scale, graph), graph);
  found.values = source_of(weighted->input(1), graph);
  // The kernel takes both in one form.
  if (found.keys.by_token != found.values.by_token || !found.keys.cache != !found.values.cache) {
    for (AttentionPattern::Source* source : {&found.keys, &found.values}) {
      if (source->whole.empty()) return std::nullopt;
      *source = {.value = source->whole, .sizes = source->sizes};
    }
  }
  const bool is_whole = found.queries.sizes.size() == 4 && found.keys.sizes.size() == 4 &&
                        found.values.sizes.size() == 4;
  return is_whole ? std::optional(found) : std::nullopt;
}

}  // namespace onnxtune::graph
