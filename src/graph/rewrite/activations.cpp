#include "graph/rewrite/activations.h"

#include <cmath>

#include "stats/gelu.h"

namespace onnxtune::graph {
namespace {

constexpr int kDeepestActivation = 9;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::log1p(std::exp(x)); }
double silu(double x) { return x * sigmoid(x); }
double mish(double x) { return x * std::tanh(softplus(x)); }
double hard_swish(double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }
double tanh_gelu(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

/// What `value` is where `source` is `x`; NaN if it depends on anything else.
double value_at(const std::string& value, const std::string& source, double x,
                const Rewriter& graph, int depth = kDeepestActivation) {
  if (value == source) return x;
  if (const std::optional<float> number = graph.number(value)) return *number;
  const std::optional<size_t> producer = graph.wiring().producer(value);
  if (!producer || depth == 0) return NAN;
  const Node& node = graph.graph().nodes[*producer];
  const auto input = [&](size_t slot) {
    return value_at(node.input(slot), source, x, graph, depth - 1);
  };
  const double first = input(0);
  if (std::isnan(first)) return NAN;
  if (node.is("Erf")) return std::erf(first);
  if (node.is("Tanh")) return std::tanh(first);
  if (node.is("Gelu")) return stats::gelu(first);
  if (node.is("Sigmoid")) return sigmoid(first);
  if (node.is("Softplus")) return softplus(first);
  if (node.is("HardSigmoid"))
    return std::clamp(node.attribute("alpha", 0.2F) * first + node.attribute("beta", 0.5F), 0., 1.);
  if (node.is("Pow")) return std::pow(first, input(1));
  if (node.is("Add")) return first + input(1);
  if (node.is("Mul")) return first * input(1);
  if (node.is("Div")) return first / input(1);
  if (node.is("Clip") && input(1) <= input(2)) return std::clamp(first, input(1), input(2));
  return NAN;
}

}  // namespace

std::string argument_of(const Node& node, const Rewriter& graph, double (*function)(double),
                        double tolerance) {
  const std::string& result = node.outputs[0];
  std::vector<std::string> sources = node.inputs;
  for (const std::string& input : node.inputs) {
    if (const Node* inner = graph.producer(input, "Mul")) sources.append_range(inner->inputs);
  }
  for (const std::string& source : sources) {
    const auto agrees = [&](double x) {
      return std::abs(value_at(result, source, x, graph) - function(x)) < tolerance;
    };
    const size_t rank = graph.sizes_of(source).size();
    if (rank > 0 && rank == graph.sizes_of(result).size() &&
        graph.shapes().of(source).type == DataType::kFloat &&
        std::ranges::all_of(std::array{-20.0, -3.0, -1.5, -0.6, 0.3, 1.1, 2.4, 20.0}, agrees))
      return source;
  }
  return {};
}

std::optional<Activation> match_activation(const Node& node, const Rewriter& graph) {
  if (!node.named({"Mul", "Div"})) return std::nullopt;
  for (const auto& [name, function] : {std::pair("GELU", &stats::gelu),
                                       {"GELU", &tanh_gelu},
                                       {"SiLU", &silu},
                                       {"Mish", &mish},
                                       {"hard swish", &hard_swish}}) {
    if (std::string source = argument_of(node, graph, function, 1e-5); !source.empty())
      return Activation{name, std::move(source), function == &tanh_gelu};
  }
  return std::nullopt;
}

std::map<std::string, std::pair<std::string, std::string>> activation_members(Model model) {
  std::map<std::string, std::pair<std::string, std::string>> members;
  Rewriter::apply(model, [&](const Node& last, Rewriter& graph) {
    const std::optional<Activation> found = match_activation(last, graph);
    for (std::vector open{&last}; found && !open.empty();) {
      const Node& node = *open.back();
      open.pop_back();
      members[node.name] = {found->name, last.name};
      for (const std::string& input : node.inputs) {
        const std::optional<size_t> producer = graph.wiring().producer(input);
        if (producer && input != found->source) open.push_back(&graph.graph().nodes[*producer]);
      }
    }
    return false;
  });
  return members;
}

}  // namespace onnxtune::graph
