#include "graph/rewrite/shape_arithmetic.h"

#include <ranges>

namespace onnxtune::graph {
namespace {

Sizes between(const Sizes& all, int64_t first, int64_t end) {
  const auto place = [&](int64_t index) {
    return all.begin() +
           std::clamp(index < 0 ? index + std::ssize(all) : index, {}, std::ssize(all));
  };
  return {place(first), std::max(place(first), place(end))};
}

std::optional<Size> are_equal(const Size& first, const Size& second) {
  const Size gap = first + second * -1;
  if (gap.number()) return gap == 0 ? 1 : 0;
  if (first.is_never_negative() && second.number().value_or(0) < 0) return 0;
  return std::nullopt;
}

std::optional<Size> computed_element(const Node& node, const Sizes& operands,
                                     const Broadcast& broadcast) {
  if (node.op == "Where" && operands.size() == 3 && operands[0].number())
    return operands[operands[0] == 0 ? 2 : 1];
  if (operands.size() != 2) return std::nullopt;
  const Size& first = operands[0];
  const Size& second = operands[1];
  if (node.op == "Add") return first + second;
  if (node.op == "Sub") return first + second * -1;
  if (node.op == "Mul") return first * second;
  if (node.op == "Div") return first.divided_by(second);
  if (node.op == "Equal") return are_equal(first, second);
  // This is how Rewriter writes a broadcast size.
  if (node.op == "Max" && !first.number() && !second.number()) return broadcast(first, second);
  return std::nullopt;
}

std::optional<Sizes> by_element(const Node& node, const std::vector<Sizes>& inputs,
                                const Broadcast& broadcast) {
  if (std::ranges::any_of(inputs, &Sizes::empty)) return std::nullopt;
  Sizes result;
  while (result.size() < std::ranges::max(inputs, {}, &Sizes::size).size()) {
    Sizes operands;
    for (const Sizes& input : inputs) operands.push_back(input[result.size() % input.size()]);
    const std::optional<Size> element = computed_element(node, operands, broadcast);
    if (!element) return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

std::optional<Sizes> gathered(const Sizes& all, const Sizes& indices) {
  Sizes chosen;
  for (const Size& index : indices) {
    const int64_t at = index.number().value_or(INT64_MAX);
    if (at < -std::ssize(all) || at >= std::ssize(all)) return std::nullopt;
    chosen.push_back(all[at < 0 ? at + all.size() : at]);
  }
  return chosen;
}

std::optional<Sizes> filled(const Node& node, const Sizes& shape) {
  const Tensor value = node.attribute("value", Tensor());
  const int64_t count = shape.size() == 1 ? shape[0].number().value_or(0) : 0;
  if (value.type() != DataType::kInt64 || value.size() != 1 || count <= 0 || count > 8)
    return std::nullopt;
  return Sizes(count, value.values<int64_t>()[0]);
}

}  // namespace

std::optional<Sizes> computed_elements(const Node& node, const SymbolicShapes& shapes,
                                       const Broadcast& broadcast) {
  const Known& first = shapes.of(node.input(0));
  if (node.op == "Shape" && first.shape)
    return between(*first.shape, node.attribute<int64_t>("start", 0),
                   node.attribute<int64_t>("end", INT64_MAX));
  if (!first.elements) return std::nullopt;
  if (node.named({"Unsqueeze", "Squeeze", "Reshape", "Identity"})) return first.elements;
  if (node.op == "Cast")
    return node.attribute<int64_t>("to", 0) == std::to_underlying(DataType::kInt64) ? first.elements
                                                                                    : std::nullopt;
  if (node.op == "ConstantOfShape") return filled(node, *first.elements);
  if (node.op == "Slice") {
    const Shape starts = integers_of(shapes, node.input(1));
    const Shape ends = integers_of(shapes, node.input(2));
    if (starts.size() != 1 || ends.size() != 1 || !has_unit_step(shapes, node)) return std::nullopt;
    return between(*first.elements, starts[0], ends[0]);
  }

  std::vector<Sizes> inputs;
  for (const std::string& input : node.inputs) {
    const std::optional<Sizes>& elements = shapes.of(input).elements;
    if (!elements) return std::nullopt;
    inputs.push_back(*elements);
  }
  if (node.op == "Concat") return Sizes(std::from_range, std::views::join(inputs));
  if (node.op == "Gather" && inputs.size() == 2) return gathered(inputs[0], inputs[1]);
  return by_element(node, inputs, broadcast);
}

std::map<size_t, Size> range_axes(const Node& node, const SymbolicShapes& shapes) {
  const Sizes start = shapes.of(node.input(0)).elements.value_or(Sizes());
  const Sizes end = shapes.of(node.input(1)).elements.value_or(Sizes());
  if (start.size() != 1 || end.size() != 1 || integers_of(shapes, node.input(2)) != Shape{1})
    return {};
  const Size count = end[0] + start[0] * -1;
  if (!count.is_never_negative()) return {};
  return {{0, count}};
}

std::map<size_t, Size> reshaped_axes(const Node& node, const SymbolicShapes& shapes) {
  const Known& data = shapes.of(node.input(0));
  const Sizes target = shapes.of(node.input(1)).elements.value_or(Sizes());
  Sizes left = data.sizes();
  std::map<size_t, Size> axes;
  for (size_t i = 0; i < target.size(); ++i) {
    const bool copies = target[i] == 0 && node.attribute<int64_t>("allowzero", 0) == 0;
    if (copies && i < left.size()) axes[i] = left[i];
    if (!copies && target[i].is_never_negative()) axes[i] = target[i];
  }
  const auto open = std::ranges::find(target, Size(-1));
  if (open == target.end() || !data.shape || axes.size() + 1 != target.size()) return axes;

  Size divisor = 1;
  for (const Size& size : std::views::values(axes)) {
    const auto same = std::ranges::find(left, size);
    if (same != left.end()) *same = 1;
    if (same == left.end() && divisor.is_modest()) divisor = divisor * size;
  }
  Size total = 1;
  for (const Size& size : left) total = total.is_modest() ? total * size : total;
  const std::optional<Size> rest = total.divided_by(divisor);
  if (rest && total.is_modest() && divisor.is_modest()) axes[open - target.begin()] = *rest;
  return axes;
}

}  // namespace onnxtune::graph
