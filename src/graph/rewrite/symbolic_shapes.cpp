#include "graph/rewrite/symbolic_shapes.h"

#include "graph/libonnx.h"
#include "graph/rewrite/shape_arithmetic.h"

namespace onnxtune::graph {
namespace {

constexpr size_t kMostElements = 8;

bool broadcasts(const Node& node) {
  return node.named({"Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "Where", "And", "Or", "Equal",
                     "Less", "LessOrEqual", "Greater", "GreaterOrEqual"});
}

bool keeps_shape(const Node& node, const SymbolicShapes& shapes) {
  if (node.op != "MultiHeadAttention")
    return node.named({"RotaryEmbedding", "FastGelu", "SkipLayerNormalization",
                       "SkipSimplifiedLayerNormalization"});
  const Sizes keys = shapes.of(node.input(1)).sizes();
  const Sizes values = shapes.of(node.input(2)).sizes();
  return !keys.empty() && !values.empty() && keys.back() == values.back();
}

bool are_modest(const std::optional<Sizes>& sizes) {
  return sizes && std::ranges::all_of(*sizes, &Size::is_modest);
}

std::optional<Tensor> as_tensor(const Known& known) {
  Shape numbers;
  for (const Size& element : known.elements.value_or(Sizes())) {
    const std::optional<int64_t> number = element.number();
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  if (numbers.empty() || known.type != DataType::kInt64) return std::nullopt;
  return known.sizes().empty() ? scalar(numbers[0]) : vector_tensor(numbers);
}

std::vector<ValueInfo> inferred(Model model) {
  try {
    return infer_outputs(std::move(model));
  } catch (const InputError&) {
    return {};  // libonnx is stricter than runtimes are.
  }
}

/// The values that come back whole, with new tokens after them. A sliding window's do not.
std::set<std::string> growing_caches(const Graph& top) {
  std::set<std::string> caches;
  for_each_graph(top, [&](const Graph& graph, const std::string&) {
    for (const Node& node : graph.nodes) {
      if (node.is("Concat") && node.input(0).contains("past") &&
          std::ranges::contains(graph.outputs, node.outputs.at(0), &ValueInfo::name))
        caches.insert(node.input(0));
      if (node.op == "MultiHeadAttention") caches.insert({node.input(6), node.input(7)});
    }
  });
  return caches;
}

/// The axes that a Slice leaves alone. libonnx forgets them unless all its bounds are constants.
std::map<size_t, Size> unsliced_axes(const Sizes& input, const Shape& sliced) {
  std::map<size_t, Size> axes;
  for (int64_t i = 0; i < std::ssize(input) && !sliced.empty(); ++i) {
    if (!std::ranges::contains(sliced, i) && !std::ranges::contains(sliced, i - std::ssize(input)))
      axes[i] = input[i];
  }
  return axes;
}

}  // namespace

Shape integers_of(const SymbolicShapes& shapes, const std::string& value) {
  const Tensor* constant = shapes.constant(value);
  const Tensor numbers = constant ? *constant : as_tensor(shapes.of(value)).value_or(Tensor());
  if (numbers.type() != DataType::kInt64 || numbers.rank() > 1) return {};
  return {std::from_range, numbers.values<int64_t>()};
}

bool has_unit_step(const SymbolicShapes& shapes, const Node& slice) {
  return slice.input(4).empty() || integers_of(shapes, slice.input(4)) == Shape{1};
}

SymbolicShapes::SymbolicShapes(const Graph& graph, int64_t opset, const SymbolicShapes* outer)
    : graph_(&graph),
      opset_(opset),
      outer_(outer),
      symbols_(outer ? outer->symbols_ : std::make_shared<std::vector<Symbol>>()) {
  for (const auto& [name, tensor] : graph.constants) {
    Known& known = values_[name] = {tensor.type(), Sizes(std::from_range, tensor.shape())};
    if (tensor.type() != DataType::kInt64 || tensor.rank() > 1 || tensor.size() > kMostElements)
      continue;
    const std::optional elements = Sizes(std::from_range, tensor.values<int64_t>());
    if (are_modest(elements)) known.elements = elements;
  }
  const std::set<std::string> caches = growing_caches(graph);
  for (const ValueInfo& input : graph.inputs) add_input(input, caches);
  for (const Node& node : graph.nodes) add_node(node);
}

const Known& SymbolicShapes::of(const std::string& value) const {
  static const Known nothing;
  if (const auto found = values_.find(value); found != values_.end()) return found->second;
  return outer_ ? outer_->of(value) : nothing;
}

const Tensor* SymbolicShapes::constant(const std::string& value) const {
  return values_.contains(value) || !outer_ ? graph_->constant(value) : outer_->constant(value);
}

Size SymbolicShapes::new_symbol(Symbol symbol) {
  symbols_->push_back(std::move(symbol));
  return Size::of_symbol(symbols_->size() - 1);
}

void SymbolicShapes::add_input(const ValueInfo& input, const std::set<std::string>& caches) {
  Known known{input.type};
  const std::vector<Dim> dims = input.dims.value_or(std::vector<Dim>());
  // Runtimes do not hold sizes of one name to be equal, and exporters reuse names. But layers of a
  // cache that are declared alike, and only grow, are alike.
  const bool is_cache = dims.size() == 4 && caches.contains(input.name);
  const auto twin = std::ranges::find_if(graph_->inputs, [&](const ValueInfo& other) {
    return is_cache && caches.contains(other.name) && describe(other) == describe(input);
  });
  if (twin != graph_->inputs.end() && twin->name != input.name) {
    known = of(twin->name);
  } else if (input.dims) {
    Sizes& shape = known.shape.emplace();
    for (const Dim& dim : dims)
      shape.push_back(dim.fixed() ? dim.size
                                  : new_symbol({input.name, shape.size(), {}, dim.symbol}));
  }
  values_[input.name] = std::move(known);
}

Size SymbolicShapes::broadcast(const Size& first, const Size& second) {
  if (first == second || second == 1) return first;
  if (first == 1 || second.number()) return second;
  if (first.number()) return first;
  std::set<Size> all;
  for (const Size& size : {first, second}) {
    const std::optional<size_t> index = size.symbol();
    all.insert_range(index && !symbol(*index).broadcast.empty() ? symbol(*index).broadcast
                                                                : std::set{size});
  }
  const auto known = std::ranges::find(*symbols_, all, &Symbol::broadcast);
  return known == symbols_->end() ? new_symbol({.broadcast = all})
                                  : Size::of_symbol(known - symbols_->begin());
}

Sizes SymbolicShapes::broadcast(Sizes first, Sizes second) {
  if (first.size() < second.size()) std::swap(first, second);
  for (size_t i = 1; i <= second.size(); ++i)
    first[first.size() - i] = broadcast(first[first.size() - i], second[second.size() - i]);
  return first;
}

std::vector<Known> SymbolicShapes::by_operator(const Node& node) {
  Model alone{.graph = {.nodes = {node}}, .ir_version = 8, .opsets = {{"", opset_}}};
  std::map<std::string, Size> named;
  for (const std::string& name : std::set(std::from_range, node.inputs)) {
    if (name.empty()) continue;
    const Known& known = of(name);
    if (known.type == DataType::kUndefined) return {};
    if (const std::optional<Tensor> value = constant(name) ? *constant(name) : as_tensor(known)) {
      alone.graph.constants[name] = *value;
      continue;
    }
    std::vector<Dim> dims;
    for (const Size& size : known.sizes()) {
      dims.push_back({size.number().value_or(-1), size.number() ? "" : text("#{}", named.size())});
      if (!size.number()) named[dims.back().symbol] = size;
    }
    alone.graph.inputs.push_back(
        {name, known.type, known.shape ? std::optional(dims) : std::nullopt});
  }
  for (const std::string& name : node.outputs) {
    if (name.empty()) return {};
    alone.graph.outputs.push_back({.name = name});
  }

  std::vector<Known> results;
  for (const ValueInfo& output : inferred(std::move(alone))) {
    Known& known = results.emplace_back(output.type);
    if (!output.dims) continue;
    Sizes& shape = known.shape.emplace();
    for (const Dim& dim : *output.dims) {
      const auto same = named.find(dim.symbol);
      shape.push_back(same != named.end() ? same->second : dim.size);
    }
  }
  return results;
}

std::map<size_t, Size> SymbolicShapes::refined(const Node& node, size_t rank) {
  if (node.op == "Reshape") return reshaped_axes(node, *this);
  if (node.op == "Range") return range_axes(node, *this);
  const Known& data = of(node.input(0));
  if (node.op == "Slice") return unsliced_axes(data.sizes(), integers_of(*this, node.input(3)));
  std::vector<Sizes> inputs;
  for (const std::string& input : node.inputs) {
    if (!of(input).shape) return {};
    inputs.push_back(of(input).sizes());
  }
  if (node.op == "Concat") {
    const auto axis = node.attribute<int64_t>("axis", 0);
    const size_t at = axis < 0 ? axis + rank : axis;
    Size total;
    for (const Sizes& input : inputs) {
      if (at >= input.size() || !total.is_modest()) return {};
      total = total + input[at];
    }
    return {{at, total}};
  }
  if (node.op == "Expand" && of(node.input(1)).elements) {
    inputs.back() = of(node.input(1)).elements.value_or(Sizes());
  } else if (node.op == "MatMul") {
    for (Sizes& input : inputs) {
      if (input.size() < 2) return {};
      input.resize(input.size() - 2);
    }
  } else if (!broadcasts(node)) {
    return {};
  }
  Sizes all;
  for (const Sizes& input : inputs) all = broadcast(all, input);
  std::map<size_t, Size> axes;
  for (const Size& size : all) axes.emplace(axes.size(), size);
  return axes;
}

std::optional<Sizes> SymbolicShapes::elements_of(const Node& node) {
  const auto is_size = [&](const std::string& input) {
    const Sizes own = of(input).elements.value_or(Sizes());
    return own.size() == 1 && own[0].is_never_negative();
  };
  if (node.op == "Min" && std::ranges::all_of(node.inputs, is_size))
    return Sizes{new_symbol({node.outputs[0]})};
  const std::optional<Sizes> elements = computed_elements(
      node, *this, [&](const Size& first, const Size& second) { return broadcast(first, second); });
  return are_modest(elements) && elements.value_or(Sizes()).size() <= kMostElements ? elements
                                                                                    : std::nullopt;
}

void SymbolicShapes::add_node(const Node& node) {
  std::vector<Known> results;
  if (node.domain == kRuntimeDomain && keeps_shape(node, *this)) {
    results = {of(node.input(0))};
    if (node.op.starts_with("Skip")) results.resize(node.outputs.size(), Known(results.front()));
  } else if (node.domain.empty() && node.bodies.empty()) {
    results = by_operator(node);
  }
  if (!results.empty() && node.domain.empty()) {
    Known& first = results.front();
    const std::optional<Sizes>& target = of(node.input(1)).elements;
    if (node.op == "Reshape" && target && !first.shape) first.shape = Sizes(target->size(), -1);
    if (first.shape) {
      for (const auto& [axis, size] : refined(node, first.shape->size())) {
        if (axis < first.shape->size()) (*first.shape)[axis] = size;
      }
      if (first.shape->size() <= 1) first.elements = elements_of(node);
    }
  }
  results.resize(node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    Known& known = results[i];
    for (size_t axis = 0; known.shape && axis < known.shape->size(); ++axis) {
      Size& size = (*known.shape)[axis];
      if (size.number().value_or(0) < 0 || !size.is_modest())
        size = new_symbol({node.outputs[i], axis});
    }
    if (!node.outputs[i].empty()) values_[node.outputs[i]] = std::move(known);
  }
}

}  // namespace onnxtune::graph
