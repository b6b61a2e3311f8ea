#include "graph/weight_layout.h"

namespace onnxtune::graph {
namespace {

using Dims = std::vector<size_t>;

size_t product(std::span<const size_t> dims) {
  return std::ranges::fold_left(dims, size_t{1}, std::multiplies());
}

std::optional<WeightLayout> convolution(const Node& node, const Dims& dims) {
  const auto group = node.attribute<int64_t>("group", 1);
  const auto groups = static_cast<size_t>(group);
  if (dims.size() < 3 || group < 1 || dims[0] % groups != 0) return std::nullopt;
  const size_t taps = product(std::span(dims).subspan(2));
  if (!node.is("ConvTranspose")) {
    return WeightLayout{groups, dims[0] / groups, dims[1] * taps, taps, false, 0};
  }
  // Output channels lie on axis 1, except that a depthwise layer has one for each input.
  const size_t axis = dims[0] == groups && dims[1] == 1 ? 0 : 1;
  return WeightLayout{groups, dims[1], dims[0] / groups * taps, taps, true, axis};
}

WeightLayout matrix_product(const Dims& dims) {
  const size_t rank = dims.size();
  if (rank == 1) return {.columns = dims[0]};
  return {.groups = product(std::span(dims).first(rank - 2)),
          .rows = dims[rank - 1],
          .columns = dims[rank - 2],
          .transposed = true,
          .scale_axis = rank - 1};
}

}  // namespace

bool is_fused_layer(const Node& node) {
  return node.domain == kRuntimeDomain &&
         node.named({"Attention", "FusedConv", "FusedGemm", "FusedMatMul", "GemmFastGelu"});
}

std::optional<WeightLayout> weight_layout(const Node& node, const Shape& shape) {
  const bool fused = is_fused_layer(node);
  if (shape.empty() || std::ranges::contains(shape, 0) || node.input(0).empty() ||
      (!fused && (!node.domain.empty() || node.outputs.size() != 1))) {
    return std::nullopt;
  }
  const Dims dims(shape.begin(), shape.end());
  if (node.named({"Conv", "ConvTranspose", "FusedConv"})) return convolution(node, dims);
  if (node.is("MatMul")) return matrix_product(dims);
  if ((!node.is("Gemm") && !fused) || dims.size() != 2) return std::nullopt;
  if (node.attribute<int64_t>("transB", 0) == 0) return matrix_product(dims);
  return WeightLayout{.rows = dims[0], .columns = dims[1], .scale_axis = 0};
}

}  // namespace onnxtune::graph
