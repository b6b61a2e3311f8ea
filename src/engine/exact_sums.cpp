#include "engine/exact_sums.h"

#include <set>

#include "engine/ort_engine.h"
#include "graph/wiring.h"

namespace onnxtune {
namespace {

bool decodes_constant(const Node& node, const Graph& graph) {
  return node.is("DequantizeLinear") && graph.constant(node.input(0));
}

/// Gives each reader of a decoded constant its own DequantizeLinear, as the runtime would.
void repeat_decoders(Graph& graph, Namer& namer) {
  std::map<std::string, Node> decoders;
  std::set<std::string> read;
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    for (std::string& input : node.inputs) {
      const auto decoder = decoders.find(input);
      if (decoder == decoders.end() || read.insert(input).second) continue;
      Node& copy = nodes.emplace_back(decoder->second);
      copy.name.clear();
      copy.outputs[0] = input = namer.fresh(input);
    }
    if (decodes_constant(node, graph)) decoders[node.outputs[0]] = node;
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

/// The runtime makes int8 weights unsigned once for each node that reads them, and fails when it
/// comes to a tensor for the second time. The copies share their bytes.
Model with_weights_apart(Model model) {
  Graph& graph = model.graph;
  Namer namer(graph);
  repeat_decoders(graph, namer);
  std::set<std::string> read;
  for (Node& node : graph.nodes) {
    if (!decodes_constant(node, graph)) continue;
    for (std::string& input : node.inputs) {
      const Tensor* codes = graph.constant(input);
      if (!codes || codes->type() != DataType::kInt8 || read.insert(input).second) continue;
      input = namer.fresh(input);
      graph.constants[input] = *codes;
    }
  }
  return model;
}

class ExactSumsEngine final : public Engine {
 public:
  const EngineTraits& traits() const override { return ort_->traits(); }

  std::unique_ptr<Session> open(const Package& package, int threads) const override {
    return ort_->open(package, threads);
  }
  std::unique_ptr<Session> load(const Model& model, int threads) const override {
    return ort_->load(with_weights_apart(model), threads);
  }
  std::unique_ptr<Session> load(const fs::path& path, int threads) const override {
    // The file itself must load as a user loads it.
    stock_engine()->load(path, threads);
    return load(load_model(path).model, threads);
  }
  Bytes compile(const Package& package, int threads) const override {
    return ort_->compile(package, threads);
  }
  Model optimized(const Model& model) const override {
    return ort_->optimized(with_weights_apart(model));
  }
  std::vector<NodeTime> profile(const Model& model, const Tensors& feed,
                                int threads) const override {
    return ort_->profile(with_weights_apart(model), feed, threads);
  }

 private:
  std::shared_ptr<const Engine> ort_ =
      ort_engine({.config = {{"session.x64quantprecision", "1"}}}, {});
};

}  // namespace

std::shared_ptr<const Engine> stock_engine_with_exact_sums() {
  return std::make_shared<ExactSumsEngine>();
}

}  // namespace onnxtune
