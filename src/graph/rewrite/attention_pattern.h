#pragma once

#include "graph/rewrite/rewriter.h"

namespace onnxtune::graph {

/// Attention, as exporters write it in standard operators.
struct AttentionPattern {
  /// The queries, the keys or the values.
  struct Source {
    std::string value;  ///< Without those of the cache.
    /// Whether it is [batch, tokens, heads, width]; or else heads come before tokens.
    bool by_token = false;
    const Node* cache = nullptr;  ///< The Concat that puts it after the past.
    Sizes sizes;                  ///< With the past: [batch, heads, tokens, width].
    std::string whole;            ///< The value of those sizes, if the graph has one.
  };
  /// Something that is added to the scores; or, with a `fill`, says where that takes their place.
  struct Mask {
    std::string value;
    std::optional<float> fill;
    bool fills_where_true = true;
  };

  Source queries;
  Source keys;
  Source values;
  float scale = 1;
  std::vector<Mask> masks;
  bool zeroes_masked_rows = false;  ///< A query that sees no key gives zeros, and not NaN.
};

/// `context` is the product of the probabilities and the values.
std::optional<AttentionPattern> match_attention(const std::string& context, const Rewriter& graph);

}  // namespace onnxtune::graph
