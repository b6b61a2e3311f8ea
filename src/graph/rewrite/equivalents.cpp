#include "graph/rewrite/equivalents.h"

#include <cmath>
#include <ranges>

#include "graph/rewrite/activations.h"
#include "graph/rewrite/norm_pattern.h"

namespace onnxtune::graph {
namespace {

/// After a Softmax, what is masked by this is 0 in float32 beside any usual score.
constexpr float kMaskFloor = -100;

bool join_gelu(const Node& node, Rewriter& graph) {
  const std::optional<Activation> found = match_activation(node, graph);
  if (!found || found->name != "GELU") return false;
  Attributes form;
  if (found->is_tanh_form) form["approximate"] = std::string("tanh");
  return Replacement(node, graph, found->source).in_its_name("Gelu", form).write();
}

bool join_hard_swish(const Node& node, Rewriter& graph) {
  const std::optional<Activation> found = match_activation(node, graph);
  return found && found->name == "hard swish" &&
         Replacement(node, graph, found->source).in_its_name("HardSwish").write();
}

bool join_layer_norm(const Node& node, Rewriter& graph) {
  const std::optional<Norm> norm = node.is("Add") ? match_norm(node, graph) : std::nullopt;
  const Shape sizes = norm ? known_sizes(graph, norm->input) : Shape();
  const auto is_vector = [&](const std::string& value) {
    const Tensor* vector = float_constant(graph, value);
    return vector && vector->shape() == Shape{sizes.back()};
  };
  return norm && !sizes.empty() && is_vector(norm->gain) && is_vector(norm->offset) &&
         Replacement(node, graph, norm->input)
             .in_its_name("LayerNormalization", {{"epsilon", norm->epsilon}},
                          {norm->gain, norm->offset})
             .write();
}

bool batch_norm_as_arithmetic(const Node& node, Rewriter& graph) {
  const size_t rank = graph.sizes_of(node.input(0)).size();
  if (!node.is("BatchNormalization") || node.outputs.size() > 1 || rank < 2) return false;
  std::vector<std::span<const float>> given;
  for (const std::string& input : node.inputs | std::views::drop(1)) {
    const Tensor* vector = float_constant(graph, input);
    if (vector && (given.empty() || vector->size() == given[0].size()))
      given.push_back(vector->values<float>());
  }
  if (given.size() != 4) return false;
  std::vector<float> gains;
  std::vector<float> offsets;
  for (const auto [gain, offset, mean, variance] :
       std::views::zip(given[0], given[1], given[2], given[3])) {
    gains.push_back(gain / std::sqrt(variance + node.attribute("epsilon", 1e-5F)));
    offsets.push_back(offset - mean * gains.back());
  }
  Shape shape(rank - 1, 1);
  shape[0] = std::ssize(gains);
  return Replacement(node, graph, node.input(0))
      .then("Mul", {}, {graph.constant({shape, std::move(gains)})})
      .in_its_name("Add", {}, {graph.constant({shape, std::move(offsets)})})
      .write();
}

bool mean_as_pool(const Node& node, Rewriter& graph) {
  if (!node.is("ReduceMean") || graph.sizes_of(node.input(0)).size() != 4) return false;
  std::set<int64_t> axes;
  for (const int64_t axis : node.attribute("axes", integers_of(graph.shapes(), node.input(1))))
    axes.insert(axis < 0 ? axis + 4 : axis);
  if (axes != std::set<int64_t>{2, 3}) return false;
  Replacement pool(node, graph, node.input(0));
  pool.in_its_name("GlobalAveragePool");
  if (node.attribute<int64_t>("keepdims", 1) == 0) pool.then("Flatten");
  return pool.write();
}

bool clip_as_max_and_min(const Node& node, Rewriter& graph) {
  if (!node.is("Clip") || (node.input(1).empty() && node.input(2).empty())) return false;
  Replacement bounds(node, graph, node.input(0));
  if (node.input(2).empty()) return bounds.in_its_name("Max", {}, {node.input(1)}).write();
  if (!node.input(1).empty()) bounds.then("Max", {}, {node.input(1)});
  return bounds.in_its_name("Min", {}, {node.input(2)}).write();
}

bool expand_as_tile(const Node& node, Rewriter& graph) {
  if (!node.is("Expand")) return false;
  Shape from = known_sizes(graph, node.input(0));
  Shape repeats = known_sizes(graph, node.outputs[0]);
  const auto is_open = [](int64_t size) { return size < 1; };
  if (from.empty() || from.size() > repeats.size() || std::ranges::any_of(from, is_open) ||
      std::ranges::any_of(repeats, is_open))
    return false;
  Replacement tile(node, graph, node.input(0));
  if (from.size() < repeats.size()) {
    from.insert(from.begin(), repeats.size() - from.size(), 1);
    tile.then("Reshape", {}, {graph.constant(vector_tensor(from))});
  }
  for (size_t axis = 0; axis < from.size(); ++axis) repeats[axis] /= from[axis];
  return tile.in_its_name("Tile", {}, {graph.constant(vector_tensor(repeats))}).write();
}

/// With a square kernel of at most `size`. Windows that tile the image are taken in stages; those
/// of a MaxPool may also overlap.
bool split_pool(const Node& node, Rewriter& graph, int64_t size) {
  const Shape kernel = node.attribute("kernel_shape", Shape());
  const Shape unit{1, 1};
  if (!node.named({"MaxPool", "AveragePool"}) || node.outputs.size() > 1 || kernel.size() != 2 ||
      kernel[0] != kernel[1] || kernel[0] <= size || node.attribute("dilations", unit) != unit ||
      node.attribute<int64_t>("ceil_mode", 0) != 0 ||
      node.attribute<std::string>("auto_pad", "NOTSET") != "NOTSET")
    return false;
  Shape pads = node.attribute("pads", Shape(4));
  const bool tiles =
      node.attribute("strides", unit) == kernel && pads == Shape(4) && kernel[0] % size == 0;
  if (!tiles && !node.is("MaxPool")) return false;
  Replacement pools(node, graph, node.input(0));
  int64_t left = kernel[0];
  while (left > size && (!tiles || left % size == 0)) {
    const int64_t next = tiles ? left / size : left - size + 1;
    Shape own;
    for (int64_t& pad : pads) {
      // Its share, but no less than the later pools are too small for.
      own.push_back(std::max(pad * (size - 1) / (left - 1), pad - next + 1));
      pad -= own.back();
    }
    pools.then(node.op, {{"kernel_shape", Shape{size, size}},
                         {"strides", tiles ? Shape{size, size} : unit},
                         {"pads", own}});
    left = next;
  }
  return pools
      .in_its_name(node.op,
                   {{"kernel_shape", Shape{left, left}},
                    {"strides", tiles ? Shape{left, left} : node.attribute("strides", unit)},
                    {"pads", pads}})
      .write();
}

/// Whether the value is only moved and added to on its way to Softmaxes.
bool ends_in_softmax(const std::string& value, const Rewriter& graph) {
  return !graph.wiring().is_output(value) &&
         std::ranges::all_of(graph.wiring().readers(value), [&](size_t index) {
           const Node& reader = graph.graph().nodes[index];
           return reader.named({"Softmax", "Shape"}) ||
                  (reader.named({"Add", "Where", "Cast", "Expand", "Reshape", "Slice", "Squeeze",
                                 "Transpose", "Unsqueeze"}) &&
                   graph.shapes().of(reader.outputs[0]).type == DataType::kFloat &&
                   ends_in_softmax(reader.outputs[0], graph));
         });
}

bool bound_mask(const Node& node, Rewriter& graph) {
  if (!node.named({"Add", "Mul", "Where"})) return false;
  const auto is_huge = [](float value) { return value <= -1e4F; };
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const Tensor* mask = float_constant(graph, node.inputs[slot]);
    if (!mask || std::ranges::none_of(mask->values<float>(), is_huge)) continue;
    if (!ends_in_softmax(node.outputs[0], graph)) return false;
    std::vector<float> values(std::from_range, mask->values<float>());
    std::ranges::replace_if(values, is_huge, kMaskFloor);
    Node bounded = node;
    bounded.inputs[slot] = graph.constant({mask->shape(), std::move(values)});
    graph.write(std::move(bounded));
    return true;
  }
  return false;
}

}  // namespace

std::vector<Equivalent> equivalents() {
  using enum Equivalent::Use;
  std::vector<Equivalent> all{
      {"strided slices as SpaceToDepth", slices_as_space_to_depth, kOnAny},
      {"strided slices as a Conv", slices_as_conv, kOnAny},
      {"BatchNormalization as Mul and Add", batch_norm_as_arithmetic},
      {"Clip as Max and Min", clip_as_max_and_min},
      {"Expand as Tile", expand_as_tile},
      {"ReduceMean as GlobalAveragePool", mean_as_pool, kOnMisfits, 0, {"Flatten"}}};
  for (const int64_t size : {3, 5, 7})
    all.push_back({"a kernel padded with zeros", std::bind_back(pad_kernel, size)});
  all.push_back({"a strided Conv as SpaceToDepth and a Conv",
                 unfold_strides,
                 kOnMisfits,
                 0,
                 {"SpaceToDepth"}});
  all.push_back({"Gemm as a 1x1 Conv",
                 gemm_as_conv,
                 kOnMisfits,
                 0,
                 {"Reshape", "Flatten"},
                 {activate_before_flatten, skip_flatten}});
  for (const int64_t size : {7, 5, 3, 2})
    all.push_back({"a large pool as several small ones", std::bind_back(split_pool, size)});
  all.insert(all.end(),
             {{"hard swish as one operator", join_hard_swish, kOnIntegers, 14},
              {"layer normalisation as one operator", join_layer_norm, kOnIntegers, 17},
              {"GELU as one operator", join_gelu, kOnIntegers, 20},
              {"an attention mask of -100, as good as a huge one while scores differ by under 80",
               bound_mask, kOnWideIntegers}});
  return all;
}

Replacement& Replacement::then(const std::string& op, Attributes attributes,
                               const std::vector<std::string>& more) {
  const std::string name = graph_->fresh(text("{}.{}", node_->name, op));
  const std::string output = graph_->fresh(name + ".out");
  nodes_.push_back({name, op, {std::exchange(input_, output)}, {output}, std::move(attributes)});
  nodes_.back().inputs.append_range(more);
  return *this;
}

Replacement& Replacement::in_its_name(const std::string& op, Attributes attributes,
                                      const std::vector<std::string>& more) {
  then(op, std::move(attributes), more).nodes_.back().name = node_->name;
  return *this;
}

bool Replacement::write() {
  nodes_.back().outputs = {node_->outputs.front()};
  for (Node& node : nodes_) graph_->write(std::move(node));
  return true;
}

Shape known_sizes(const Rewriter& graph, const std::string& value) {
  Shape sizes;
  for (const Size& size : graph.sizes_of(value)) sizes.push_back(size.number().value_or(-1));
  return sizes;
}

const Tensor* float_constant(const Rewriter& graph, const std::string& value) {
  const Tensor* tensor = graph.shapes().constant(value);
  return tensor && tensor->type() == DataType::kFloat ? tensor : nullptr;
}

}  // namespace onnxtune::graph
