#include "graph/rewrite/rewriter.h"

#include "graph/rewrite/passes.h"

namespace onnxtune::graph {

bool uses(const Graph& top, std::string_view op) {
  bool found = false;
  for_each_graph(top, [&](const Graph& graph, const std::string&) {
    found = found || std::ranges::contains(graph.nodes, op, &Node::op);
  });
  return found;
}

size_t Rewriter::apply(Model& model, const Rule& rule) {
  Namer namer(model.graph);
  const size_t count = apply(model.graph, model.opset(), nullptr, namer, rule);
  sort_nodes(model.graph);
  remove_no_ops(model.graph);
  prune(model.graph);
  return count;
}

size_t Rewriter::apply(Graph& graph, int64_t opset, const SymbolicShapes* outer, Namer& namer,
                       const Rule& rule) {
  const SymbolicShapes shapes(graph, opset, outer);
  Rewriter rewriter(graph, shapes, namer);
  size_t count = 0;
  for (Node& node : graph.nodes) {
    for (Body& body : node.bodies) {
      if (node.is("If")) count += apply(body.graph, opset, &shapes, namer, rule);
    }
    if (node.domain.empty() && !node.outputs.empty() && rule(node, rewriter)) {
      ++count;
    } else {
      rewriter.nodes_.push_back(node);
    }
  }
  std::erase_if(rewriter.nodes_,
                [&](const Node& node) { return rewriter.removed_.contains(node.name); });
  graph.nodes = std::move(rewriter.nodes_);
  graph.constants.merge(rewriter.constants_);
  return count;
}

const Node* Rewriter::producer(const std::string& value, std::string_view op) const {
  const std::optional<size_t> index = wiring_.producer(value);
  return index && graph_->nodes[*index].is(op) ? &graph_->nodes[*index] : nullptr;
}

std::string Rewriter::transposed(const std::string& value, const Shape& order) const {
  const Node* node = producer(value, "Transpose");
  return node && node->attribute("perm", Shape()) == order ? node->input(0) : "";
}

std::optional<float> Rewriter::number(const std::string& value) const {
  const Tensor* tensor = shapes_->constant(value);
  if (!tensor || tensor->type() != DataType::kFloat || tensor->size() != 1) return std::nullopt;
  return tensor->values<float>()[0];
}

void Rewriter::write(Node node) {
  if (node.name.empty()) node.name = fresh();
  nodes_.push_back(std::move(node));
}

std::string Rewriter::step(const std::string& op, std::vector<std::string> inputs,
                           Attributes attributes) {
  std::string output = fresh();
  write({"", op, std::move(inputs), {output}, std::move(attributes)});
  return output;
}

std::string Rewriter::constant(Tensor value) {
  return constants_.emplace(fresh(), std::move(value)).first->first;
}

bool Rewriter::replace(const Node& node, const std::string& value) {
  write({node.name, "Identity", {value}, {node.outputs.front()}});
  return true;
}

std::string Rewriter::computed(const Size& size) {
  std::string result;
  const auto combine = [&](std::string& so_far, const char* op, const std::string& next) {
    so_far = so_far.empty() ? next : step(op, {so_far, next});
  };
  if (const std::optional<size_t> index = size.symbol()) {
    const Symbol& symbol = shapes_->symbol(*index);
    for (const Size& one : symbol.broadcast) combine(result, "Max", vector_of({one}));
    if (!result.empty()) return result;
    const std::optional<size_t> axis = symbol.axis;
    if (!axis) return reshape(symbol.value, {1});
    return step("Gather",
                {step("Shape", {symbol.value}), vector_of({static_cast<int64_t>(*axis)})});
  }
  for (const auto& [symbols, coefficient] : size.terms()) {
    std::string product = coefficient == 1 && !symbols.empty() ? "" : vector_of({coefficient});
    for (const size_t symbol : symbols)
      combine(product, "Mul", vector_of({Size::of_symbol(symbol)}));
    combine(result, "Add", product);
  }
  return result;
}

std::string Rewriter::vector_of(const Sizes& sizes) {
  std::string& name = vectors_[sizes];
  if (!name.empty()) return name;
  if (std::ranges::all_of(sizes, [](const Size& size) { return size.number().has_value(); })) {
    Shape numbers;
    for (const Size& size : sizes) numbers.push_back(size.number().value_or(0));
    return name = constant(vector_tensor(std::move(numbers)));
  }
  if (sizes.size() == 1) return name = computed(sizes.front());
  std::vector<std::string> parts;
  for (const Size& size : sizes) parts.push_back(vector_of({size}));
  return name = step("Concat", std::move(parts), {{"axis", int64_t{0}}});
}

std::string Rewriter::scalar_of(const Size& size) {
  const std::optional<int64_t> number = size.number();
  return number ? constant(scalar(*number)) : step("Squeeze", {vector_of({size}), vector_of({0})});
}

}  // namespace onnxtune::graph
