// The equivalents that write a Conv, or the SpaceToDepth before one.

#include <ranges>

#include "graph/rewrite/equivalents.h"
#include "graph/rewrite/lattices.h"

namespace onnxtune::graph {
namespace {

/// Null unless the node is a Conv of two axes, with explicit pads and no dilations.
const Tensor* plain_kernel(const Node& node, const Rewriter& graph) {
  const Tensor* weight = float_constant(graph, node.input(1));
  const Shape unit{1, 1};
  const bool is_plain =
      node.is("Conv") && weight && weight->rank() == 4 &&
      graph.sizes_of(node.input(0)).size() == 4 && node.attribute("dilations", unit) == unit &&
      node.attribute("strides", unit).size() == 2 && node.attribute("pads", Shape(4)).size() == 4 &&
      node.attribute<std::string>("auto_pad", "NOTSET") == "NOTSET";
  return is_plain ? weight : nullptr;
}

/// The inputs of a layer after its first, with another weight.
std::vector<std::string> with_weight(const Node& node, Rewriter& graph, Tensor weight) {
  std::vector<std::string> inputs{graph.constant(std::move(weight))};
  if (!node.input(2).empty()) inputs.push_back(node.input(2));
  return inputs;
}

SizesOf sizes_in(const Rewriter& graph) { return std::bind_front(known_sizes, std::cref(graph)); }

bool is_divided_by(const Shape& image, const std::array<int64_t, 2>& step) {
  return image.size() == 4 && image[2] > 0 && image[3] > 0 && step[0] > 0 && step[1] > 0 &&
         image[2] % step[0] == 0 && image[3] % step[1] == 0;
}

/// The [N, C, 1, 1] that `value` is the flat form of; or else empty.
std::string unflattened(const std::string& value, const Rewriter& graph) {
  for (const char* op : {"Flatten", "Reshape", "Squeeze"}) {
    const Node* node = graph.producer(value, op);
    Sizes sizes = graph.sizes_of(value);
    sizes.insert(sizes.end(), {1, 1});
    if (node && sizes.size() == 4 && graph.sizes_of(node->input(0)) == sizes) return node->input(0);
  }
  return {};
}

}  // namespace

bool slices_as_space_to_depth(const Node& node, Rewriter& graph) {
  const std::vector<Lattice> parts = parts_of(graph.graph(), graph.wiring(), node, sizes_in(graph));
  if (!node.is("Concat") || parts.empty() || graph.sizes_of(node.outputs[0]).size() != 4)
    return false;
  const int64_t block = parts[0].step[0];
  for (int64_t i = 0; i < std::ssize(parts); ++i) {
    if (parts[i].step[1] != block || parts[i].start != std::array{i / block, i % block})
      return false;
  }
  return Replacement(node, graph, parts[0].source)
      .in_its_name("SpaceToDepth", {{"blocksize", block}})
      .write();
}

bool slices_as_conv(const Node& node, Rewriter& graph) {
  constexpr int64_t kMostChannels = 1024;
  std::vector<Lattice> parts = parts_of(graph.graph(), graph.wiring(), node, sizes_in(graph));
  if (node.is("Slice"))
    parts = {lattice_of(graph.graph(), graph.wiring(), node.outputs[0], sizes_in(graph))};
  if (parts.empty() || parts[0].step == Lattice().step) return false;
  const Shape image = known_sizes(graph, parts[0].source);
  if (!is_divided_by(image, parts[0].step) || image[1] < 1 || image[1] > kMostChannels ||
      graph.shapes().of(parts[0].source).type != DataType::kFloat)
    return false;
  const int64_t channels = image[1] * std::ssize(parts);
  std::vector<float> identity(channels * channels);
  for (int64_t i = 0; i < channels; ++i) identity[i * channels + i] = 1;
  const Shape step(std::from_range, parts[0].step);
  return Replacement(node, graph, parts[0].source)
      .in_its_name("Conv", {{"kernel_shape", step}, {"strides", step}},
                   {graph.constant(interleaved({{channels, channels, 1, 1}, identity}, parts))})
      .write();
}

bool unfold_strides(const Node& node, Rewriter& graph) {
  const Tensor* weight = plain_kernel(node, graph);
  const Shape strides = node.attribute("strides", Shape{1, 1});
  if (!weight || strides[0] != strides[1] || strides[0] < 2 ||
      node.attribute<int64_t>("group", 1) != 1)
    return false;
  const int64_t block = strides[0];
  const Shape& old = weight->shape();
  Shape pads = node.attribute("pads", Shape(4));
  if (!is_divided_by(old, {block, block}) ||
      !is_divided_by(known_sizes(graph, node.input(0)), {block, block}) ||
      std::ranges::any_of(pads, [&](int64_t pad) { return pad % block != 0; }))
    return false;
  for (int64_t& pad : pads) pad /= block;
  const Shape shape{old[0], old[1] * block * block, old[2] / block, old[3] / block};
  std::vector<float> values;
  for (const auto [filter, down, across, channel, row, column] : std::views::cartesian_product(
           std::views::iota(0L, old[0]), std::views::iota(0L, block), std::views::iota(0L, block),
           std::views::iota(0L, old[1]), std::views::iota(0L, shape[2]),
           std::views::iota(0L, shape[3]))) {
    const int64_t line = (filter * old[1] + channel) * old[2] + row * block + down;
    values.push_back(weight->values<float>()[line * old[3] + column * block + across]);
  }
  return Replacement(node, graph, node.input(0))
      .then("SpaceToDepth", {{"blocksize", block}})
      .in_its_name("Conv", {{"kernel_shape", Shape{shape[2], shape[3]}}, {"pads", pads}},
                   with_weight(node, graph, {shape, std::move(values)}))
      .write();
}

/// To a square of that size, placed so that the pads are those of SAME_UPPER.
bool pad_kernel(const Node& node, Rewriter& graph, int64_t size) {
  const Tensor* weight = plain_kernel(node, graph);
  if (!weight) return false;
  const Shape& old = weight->shape();
  const Shape image = known_sizes(graph, node.input(0));
  const Shape strides = node.attribute("strides", Shape{1, 1});
  const Shape old_pads = node.attribute("pads", Shape(4));
  Shape pads(4);
  std::array<int64_t, 2> offset{};
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t stride = strides[axis];
    if (stride < 1 || (stride > 1 && image[axis + 2] < 1)) return false;
    const int64_t last_step = stride == 1 ? 1 : (image[axis + 2] - 1) % stride + 1;
    const int64_t total = std::max<int64_t>(0, size - last_step);
    pads[axis] = total / 2;
    pads[axis + 2] = total - total / 2;
    offset.at(axis) = pads[axis] - old_pads[axis];
    // What the old kernel leaves unread after its last step.
    const int64_t slack = old_pads[axis] + old_pads[axis + 2] + last_step - old[axis + 2];
    if (offset.at(axis) < 0 || offset.at(axis) + old[axis + 2] > size || slack < 0 ||
        slack >= stride)
      return false;
  }
  if (old[2] == size && old[3] == size) return false;
  std::vector<float> values(old[0] * old[1] * size * size);
  for (int64_t line = 0; line < old[0] * old[1] * old[2]; ++line) {
    const int64_t row = line / old[2] * size + line % old[2] + offset[0];
    std::ranges::copy(weight->values<float>().subspan(line * old[3], old[3]),
                      values.begin() + row * size + offset[1]);
  }
  Attributes attributes = node.attributes;
  attributes["kernel_shape"] = Shape{size, size};
  attributes["pads"] = pads;
  return Replacement(node, graph, node.input(0))
      .in_its_name("Conv", attributes,
                   with_weight(node, graph, {{old[0], old[1], size, size}, std::move(values)}))
      .write();
}

bool gemm_as_conv(const Node& node, Rewriter& graph) {
  const Tensor* weight = float_constant(graph, node.input(1));
  if (!node.named({"Gemm", "MatMul"}) || !weight || weight->rank() != 2 ||
      graph.sizes_of(node.input(0)).size() != 2 || node.attribute<int64_t>("transA", 0) != 0 ||
      node.attribute("alpha", 1.0F) != 1 || node.attribute("beta", 1.0F) != 1)
    return false;
  const bool by_filter = node.attribute<int64_t>("transB", 0) != 0;
  const int64_t filters = weight->shape()[by_filter ? 0 : 1];
  const int64_t channels = weight->shape()[by_filter ? 1 : 0];
  const Tensor* bias = float_constant(graph, node.input(2));
  if (!node.input(2).empty() && (!bias || bias->shape() != Shape{filters})) return false;
  std::vector<float> values;
  for (int64_t i = 0; i < filters * channels; ++i)
    values.push_back(
        weight->values<float>()[by_filter ? i : i % channels * filters + i / channels]);
  const std::string image = unflattened(node.input(0), graph);
  Replacement conv(node, graph, image.empty() ? node.input(0) : image);
  if (image.empty()) conv.then("Reshape", {}, {graph.vector_of({-1, channels, 1, 1})});
  return conv
      .in_its_name("Conv", {{"kernel_shape", Shape{1, 1}}},
                   with_weight(node, graph, {{filters, channels, 1, 1}, std::move(values)}))
      .then("Flatten")
      .write();
}

bool activate_before_flatten(const Node& node, Rewriter& graph) {
  if (!node.named({"Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "Gelu", "HardSwish"}))
    return false;
  const std::string image = unflattened(node.input(0), graph);
  return graph.producer(image, "Conv") &&
         Replacement(node, graph, image)
             .in_its_name(node.op, node.attributes, {node.inputs.begin() + 1, node.inputs.end()})
             .then("Flatten")
             .write();
}

bool skip_flatten(const Node& node, Rewriter& graph) {
  const std::string image = node.is("Reshape") ? unflattened(node.input(0), graph) : "";
  if (image.empty()) return false;
  const Shape flat = known_sizes(graph, node.input(0));
  return integers_of(graph.shapes(), node.input(1)) == Shape{-1, flat[1], 1, 1} &&
         graph.replace(node, image);
}

}  // namespace onnxtune::graph
