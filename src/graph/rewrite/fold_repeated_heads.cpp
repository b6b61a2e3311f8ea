// Grouped-query attention repeats each head of its keys and values. Exporters write that as some 25
// nodes of arithmetic on shapes, which in decoding take longer than the copy itself.

#include "graph/rewrite/fold_repeated_heads.h"

#include "graph/libonnx.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

/// The nodes and constants that make a Reshape's result from `source` and its shape alone.
struct Repetition {
  size_t reshape = 0;
  std::string source;
  Graph part;
};

std::optional<Repetition> repetition_at(const Graph& graph, const Wiring& wiring, size_t last) {
  std::string source = graph.nodes[last].outputs.at(0);
  for (const char* op : {"Reshape", "Expand", "Unsqueeze"}) {
    const std::optional<size_t> producer = wiring.producer(source);
    if (!producer || !graph.nodes[*producer].is(op)) return std::nullopt;
    source = graph.nodes[*producer].input(0);
  }
  Repetition found{last, source};
  std::set<size_t> nodes;
  for (std::vector<std::string> open = graph.nodes[last].outputs; !open.empty();) {
    const std::string value = open.back();
    open.pop_back();
    if (const Tensor* constant = graph.constant(value)) found.part.constants[value] = *constant;
    if (value == source || found.part.constants.contains(value)) continue;
    const std::optional<size_t> producer = wiring.producer(value);
    if (!producer || !graph.nodes[*producer].domain.empty() ||
        !graph.nodes[*producer].named({"Reshape", "Expand", "Unsqueeze", "Squeeze", "Shape",
                                       "Gather", "Concat", "Cast", "Mul", "Equal", "Where",
                                       "ConstantOfShape"}))
      return std::nullopt;
    const std::vector<std::string>& inputs = graph.nodes[*producer].inputs;
    if (nodes.insert(*producer).second) open.insert(open.end(), inputs.begin(), inputs.end());
  }
  for (const size_t node : nodes) found.part.nodes.push_back(graph.nodes[node]);
  found.part.outputs = {{.name = graph.nodes[last].outputs.front()}};
  return found;
}

/// The head of the source that each head of the result is, if that is all that the part does when
/// the open sizes are `size` and the next numbers.
std::optional<Shape> copied_heads(Model part, const std::string& source, Shape shape, int64_t size,
                                  const Evaluate& evaluate) {
  for (int64_t& own : shape) own = own < 0 ? size++ : own;
  const std::optional<size_t> count = checked_byte_size(shape, 1);
  if (!count || *count == 0 || *count > 1U << 20U) return std::nullopt;
  std::vector<float> numbered(*count);
  for (size_t i = 0; i < numbered.size(); ++i) numbered[i] = static_cast<float>(i);
  part.graph.constants[source] = Tensor(shape, std::move(numbered));
  const std::optional<Tensors> results = evaluate(part);
  if (!results || results->front().rank() != 4) return std::nullopt;
  const Tensor& result = results->front();
  const int64_t heads = result.shape()[1];
  if (result.shape() != Shape{shape[0], heads, shape[2], shape[3]} || heads % shape[1] != 0)
    return std::nullopt;
  const int64_t area = shape[2] * shape[3];
  Shape copied;
  for (int64_t head = 0; head < heads; ++head) copied.push_back(head / (heads / shape[1]));
  for (int64_t at = 0; const float value : result.values<float>()) {
    const int64_t plane = at / area / heads * shape[1] + copied[at / area % heads];
    if (value != static_cast<float>(plane * area + at % area)) return std::nullopt;
    ++at;
  }
  return copied;
}

}  // namespace

void fold_repeated_heads(Model& model, const Evaluate& evaluate) {
  Graph& graph = model.graph;
  const Wiring wiring(graph);
  std::vector<Repetition> found;
  std::vector<std::string> sources;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    std::optional<Repetition> one =
        graph.nodes[node].is("Reshape") ? repetition_at(graph, wiring, node) : std::nullopt;
    if (!one || std::ranges::contains(sources, one->source)) continue;
    sources.push_back(one->source);
    found.push_back(std::move(*one));
  }
  if (found.empty()) return;

  const std::vector<ValueInfo> infos = infer_outputs(expose(model, sources));
  Namer namer(graph);
  for (size_t i = 0; i < found.size(); ++i) {
    const Shape shape = infos[i].sizes();
    if (shape.size() != 4 || shape[1] <= 0) continue;
    const Model part{found[i].part, model.ir_version, model.opsets};
    const std::optional<Shape> heads = copied_heads(part, sources[i], shape, 1, evaluate);
    if (!heads || heads != copied_heads(part, sources[i], shape, 3, evaluate)) continue;
    Node& node = graph.nodes[found[i].reshape];
    const std::string indices = namer.fresh(node.name + ".heads");
    graph.constants[indices] = vector_tensor(*heads);
    node = {node.name, "Gather", {sources[i], indices}, node.outputs, {{"axis", int64_t{1}}}};
  }
}

}  // namespace onnxtune::graph
