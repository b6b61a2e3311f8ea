#include "diff/outline.h"

#include <ranges>

#include "diff/operator_groups.h"

namespace onnxtune::diffing {
namespace {

/// Calls `leave` for each item after all that `inputs` gives for it. Deep graphs overflow no stack.
template <typename Item, typename Inputs, typename Leave>
void post_order(const std::vector<Item>& roots, const Inputs& inputs, const Leave& leave) {
  std::unordered_set<Item> entered;
  std::vector<std::pair<Item, bool>> stack;
  for (const Item& root : std::views::reverse(roots)) stack.emplace_back(root, false);
  while (!stack.empty()) {
    const auto [item, leaving] = std::move(stack.back());
    stack.pop_back();
    if (leaving) leave(item);
    if (leaving || !entered.insert(item).second) continue;
    stack.emplace_back(item, true);
    for (const Item& input : std::views::reverse(inputs(item))) stack.emplace_back(input, false);
  }
}

std::string origin_of(const Outline& outline, std::string value) {
  while (const auto producer = outline.wiring.producer(value)) {
    const graph::Node& node = outline.model.graph.nodes[*producer];
    if (!is_transparent(node)) break;
    value = node.inputs[0];
  }
  return value;
}

/// The first reader of `value`, if every reader only copies or rounds it, or takes its shape.
const graph::Node* sole_copier(const Outline& outline, const std::string& value) {
  const graph::Node* first = nullptr;
  for (const size_t reader : outline.wiring.readers(value)) {
    const graph::Node& node = outline.model.graph.nodes[reader];
    if (outline.flow.of(node) != graph::Dependence::kSamples) continue;
    if (!is_transparent(node) || node.inputs[0] != value) return nullptr;
    if (!first) first = &node;
  }
  return outline.wiring.is_output(value) ? nullptr : first;
}

Step step_at(const Outline& outline, size_t node, const std::string& origin) {
  Step step{node, origin, origin};
  bool from_float = false;
  for (const graph::Node* next = sole_copier(outline, origin); next;
       next = sole_copier(outline, next->outputs[0])) {
    from_float = from_float || next->op == "QuantizeLinear";
    if (next->op != "DequantizeLinear") continue;
    step.value = next->outputs[0];
    if (!from_float) step.entry = step.value;
    from_float = true;
  }
  return step;
}

/// The node before a Relu or Clip that is quantized at once: engines run the two as one.
size_t head_of(const Outline& outline, size_t index) {
  const graph::Node& node = outline.model.graph.nodes[index];
  if (!node.named({"Relu", "Clip"}) || !outline.wiring.only_reader(node.input(0))) return index;
  const graph::Node* next = sole_copier(outline, node.outputs[0]);
  const auto before = outline.wiring.producer(node.input(0));
  const bool fused = next && next->op == "QuantizeLinear" && before &&
                     outline.is_operation(outline.model.graph.nodes[*before]);
  return fused ? *before : index;
}

/// For each node, the most weighted nodes on a path to it.
std::vector<size_t> weighted_depths(const Outline& outline) {
  std::vector<size_t> depths;
  for (const graph::Node& node : outline.model.graph.nodes) {
    size_t depth = 0;
    for (const std::string& value : reads(node)) {
      if (const auto producer = outline.wiring.producer(value))
        depth = std::max(depth, depths[*producer]);
    }
    depths.push_back(depth + (is_weighted(node) ? 1 : 0));
  }
  return depths;
}

/// Those of `values` that an operation computes, traced back through copies.
std::vector<std::string> origins_of(const Outline& outline,
                                    const std::vector<std::string>& values) {
  std::vector<std::string> origins;
  for (const std::string& value : values) {
    std::string origin = origin_of(outline, value);
    if (outline.flow.is_activation(origin) && outline.wiring.producer(origin))
      origins.push_back(std::move(origin));
  }
  return origins;
}

}  // namespace

Outline::Outline(graph::Model sorted, const std::vector<std::string>& roots)
    : model(std::move(sorted)), wiring(model.graph), flow(model.graph) {
  const std::vector<size_t> depths = weighted_depths(*this);
  const auto producer = [&](const std::string& value) {
    return wiring.producer(value).value_or(0);
  };
  const auto inputs = [&](const std::string& origin) {
    const graph::Node& node = model.graph.nodes[head_of(*this, producer(origin))];
    std::vector<std::string> read = origins_of(*this, reads(node));
    // Exporters write the operands of these in either order.
    if (node.named({"Add", "Mul", "Sum", "Max", "Min", "QLinearAdd", "QLinearMul"})) {
      std::ranges::stable_sort(read, std::greater(),
                               [&](const std::string& value) { return depths[producer(value)]; });
    }
    return read;
  };
  post_order(origins_of(*this, roots), inputs, [&](const std::string& origin) {
    Step step = step_at(*this, head_of(*this, producer(origin)), origin);
    for (const std::string& input : inputs(origin)) {
      step.sources.push_back(origins.at(input));
      steps[step.sources.back()].readers.push_back(steps.size());
    }
    origins[origin] = entries[step.entry] = steps.size();
    steps.push_back(std::move(step));
  });
}

std::optional<size_t> Outline::step_of(const std::string& value) const {
  const auto found = origins.find(origin_of(*this, value));
  return found == origins.end() ? std::nullopt : std::optional(found->second);
}

bool Outline::is_operation(const graph::Node& node) const {
  return !is_transparent(node) && flow.of(node) == graph::Dependence::kSamples;
}

Segment segment_of(const Outline& outline, size_t step, const std::vector<bool>& cut) {
  Segment segment;
  const auto producers = [&](const std::vector<std::string>& values) {
    std::vector<size_t> nodes;
    for (const std::string& value : values) {
      const auto entry = outline.entries.find(value);
      if (entry != outline.entries.end() && entry->second != step && cut[entry->second]) {
        segment.sources.push_back(entry->second);
      } else if (const auto producer = outline.wiring.producer(value)) {
        nodes.push_back(*producer);
      }
    }
    return nodes;
  };
  const std::vector<graph::Node>& nodes = outline.model.graph.nodes;
  post_order(
      producers({outline.steps[step].value}),
      [&](size_t node) { return producers(reads(nodes[node])); },
      [&](size_t node) {
        segment.nodes.push_back(node);
        if (outline.is_operation(nodes[node])) segment.operations.push_back(node);
      });
  return segment;
}

}  // namespace onnxtune::diffing
