#include "graph/rewrite/fixed_noise.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "base/hash.h"
#include "base/random.h"
#include "graph/libonnx.h"
#include "graph/rewrite/passes.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

constexpr int64_t kCastLikeOpset = 15;

bool is_generator(const Node& node) {
  return node.domain.empty() && node.named({"RandomNormal", "RandomNormalLike", "RandomUniform",
                                            "RandomUniformLike", "Bernoulli", "Multinomial"});
}

bool has_generator(const Graph& whole) {
  bool found = false;
  for_each_graph(whole, [&](const Graph& graph, const std::string&) {
    found = found || std::ranges::any_of(graph.nodes, is_generator);
  });
  return found;
}

/// For Multinomial they are Gumbel's, since the largest of logits plus those is a draw from it.
Tensor draws_for(const Node& node, const std::string& path) {
  Random random(hash_bytes(path));
  const auto uniform = [&] { return std::max(random.uniform(), 0x1p-53); };
  const double mean = node.attribute("mean", 0.0F);
  const double scale = node.attribute("scale", 1.0F);
  const double low = node.attribute("low", 0.0F);
  const double high = node.attribute("high", 1.0F);
  std::vector<float> draws(kNoiseSeeds);
  for (float& draw : draws) {
    const double first = uniform();
    double value = low + (high - low) * first;
    if (node.is("Multinomial")) value = -std::log(-std::log(first));
    if (node.op.contains("Normal"))
      value = mean +
              scale * std::sqrt(-2 * std::log(first)) * std::cos(2 * std::numbers::pi * uniform());
    draw = static_cast<float>(value);
  }
  return vector_tensor(std::move(draws));
}

/// Writes nodes that read a window of a table, which starts at the seed, in place of a generator.
class TableReader {
 public:
  TableReader(Graph& graph, Namer& namer, std::string seed)
      : graph_(&graph), namer_(&namer), seed_(std::move(seed)) {}

  void replace(const Node& node, const std::string& path) {
    const std::string& like = node.input(0);
    std::string shape = like.empty() ? constant(vector_tensor(node.attribute("shape", Shape())))
                                     : step("Shape", {like});
    if (node.is("Multinomial")) {
      const Shape count{node.attribute<int64_t>("sample_size", 1)};
      shape = step("Concat", {constant(vector_tensor(count)), shape}, {{"axis", int64_t{0}}});
    }
    std::string value = window(draws_for(node, path), shape);
    if (node.is("Bernoulli")) value = step("Less", {value, as_float(like)});
    if (node.is("Multinomial")) {
      value = step("Transpose", {step("ArgMax", {step("Add", {value, as_float(like)})},
                                      {{"axis", int64_t{2}}, {"keepdims", int64_t{0}}})});
    }
    const DataType usual = node.is("Multinomial") ? DataType::kInt32 : DataType::kFloat;
    if (node.attributes.contains("dtype") || like.empty() || node.is("Multinomial")) {
      step("Cast", {value}, {{"to", node.attribute<int64_t>("dtype", std::to_underlying(usual))}});
    } else {
      step("CastLike", {value, like});
    }
    graph_->nodes.back().outputs = node.outputs;
  }

  /// Gives the rest of a Loop's body another seed in each turn.
  void mix_in(const std::string& turn) {
    const auto times = [&](const std::string& value, int64_t factor) {
      return step("Mul", {value, constant(scalar(factor))});
    };
    const std::string number = step("Reshape", {turn, constant(vector_tensor(Shape()))});
    seed_ = step("Mod", {step("Add", {times(seed_, 31), times(number, 7919)}),
                         constant(scalar(kNoiseSeeds))});
  }

  const std::string& seed() const { return seed_; }

 private:
  std::string window(Tensor table, const std::string& shape) {
    const std::string count = step("ReduceProd", {shape}, {{"keepdims", int64_t{0}}});
    const std::string places =
        step("Range", {seed_, step("Add", {seed_, count}), constant(scalar(int64_t{1}))});
    const std::string draws =
        step("Gather",
             {constant(std::move(table)), step("Mod", {places, constant(scalar(kNoiseSeeds))})});
    return step("Reshape", {draws, shape}, {{"allowzero", int64_t{1}}});
  }

  std::string as_float(const std::string& value) {
    return step("Cast", {value}, {{"to", int64_t{std::to_underlying(DataType::kFloat)}}});
  }

  std::string constant(Tensor value) {
    std::string name = namer_->fresh("noise");
    graph_->constants[name] = std::move(value);
    return name;
  }

  std::string step(std::string op, std::vector<std::string> inputs,
                   std::map<std::string, Attribute> attributes = {}) {
    std::string name = namer_->fresh("noise");
    graph_->nodes.push_back(
        {name, std::move(op), std::move(inputs), {name}, std::move(attributes)});
    return name;
  }

  Graph* graph_;
  Namer* namer_;
  std::string seed_;
};

/// False if a body that runs several times draws noise, and has no counter.
bool replace_generators(Graph& graph, const std::string& scope, const std::string& seed,
                        bool is_loop_body, Namer& namer) {
  TableReader reader(graph, namer, seed);
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  if (is_loop_body) reader.mix_in(graph.inputs.front().name);
  for (Node& node : nodes) {
    for (Body& body : node.bodies) {
      if (!has_generator(body.graph)) continue;
      const bool counts = node.is("Loop") && !body.graph.inputs.empty();
      if ((!counts && !node.is("If")) ||
          !replace_generators(body.graph, scope_of(scope, node, body), reader.seed(), counts,
                              namer))
        return false;
    }
    if (is_generator(node)) {
      reader.replace(node, scope + node.name);
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  return true;
}

}  // namespace

bool draws_noise(const Model& model) {
  try {
    return has_generator(inline_functions(model).graph);
  } catch (const InputError&) {
    return has_generator(model.graph);
  }
}

std::optional<Model> with_fixed_noise(Model model) {
  if (!draws_noise(model)) return std::nullopt;
  try {
    // The steps of tidy() and normalize() that decide the nodes' names.
    fix_stored_inputs(model.graph);
    sort_nodes(model.graph);
    name_nodes(model.graph);
    model = inline_functions(model);
    name_nodes(model.graph);
    lift_constants(model.graph);
    model.ir_version = std::max<int64_t>(model.ir_version, 8);
    if (model.opset() < kCastLikeOpset) model = convert_opset(model, kCastLikeOpset);
  } catch (const InputError&) {
    return std::nullopt;
  }
  prune(model.graph);
  Namer namer(model.graph);
  const std::string seed = namer.fresh("seed");
  model.graph.inputs.push_back({seed, DataType::kInt64, fixed_dims({})});
  if (!replace_generators(model.graph, "", seed, /*is_loop_body=*/false, namer))
    return std::nullopt;
  return model;
}

}  // namespace onnxtune::graph
