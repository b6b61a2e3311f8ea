#pragma once

#include "graph/rewrite/rewriter.h"

// The rules of fuse(). Each has a file.

namespace onnxtune::graph {

/// Between [batch, tokens, heads, width] and [batch, heads, tokens, width].
inline Shape swap_heads() { return {0, 2, 1, 3}; }

/// Computes each size once, from where it first appears, and removes what changes nothing.
bool simplify_shapes(const Node& node, Rewriter& graph);

/// GELU, in its erf or its tanh form, becomes FastGelu.
bool fuse_gelu(const Node& node, Rewriter& graph);

/// A layer or RMS norm of a sum becomes SkipLayerNormalization, or its Simplified form.
bool fuse_norm(const Node& node, Rewriter& graph);

/// x * cos + rotate_half(x) * sin becomes RotaryEmbedding.
bool fuse_rotary(const Node& node, Rewriter& graph);

/// softmax(Q K' * scale + mask) V, with its cache and its grouped heads, becomes
/// MultiHeadAttention.
bool fuse_attention(const Node& node, Rewriter& graph);

}  // namespace onnxtune::graph
