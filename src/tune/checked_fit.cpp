#include "tune/checked_fit.h"

#include "eval/same_results.h"

namespace onnxtune::tuning {
namespace {

/// Convs that took in the slices or the SpaceToDepth before them, as normalising does.
results::Rewrite folded_slices(const graph::Graph& original, const graph::Graph& normalized) {
  results::Rewrite folded{"strided slices as part of the Conv after them"};
  const graph::Wiring wiring(original);
  for (const graph::Node& node : original.nodes) {
    const std::optional<size_t> before = wiring.producer(node.input(0));
    if (!node.is("Conv") || !before || !original.nodes[*before].named({"Concat", "SpaceToDepth"}))
      continue;
    const auto now = std::ranges::find(normalized.nodes, node.name, &graph::Node::name);
    const Shape unit{1, 1};
    if (now != normalized.nodes.end() &&
        now->attribute("strides", unit) != node.attribute("strides", unit))
      folded.nodes.push_back(node.name);
  }
  return folded;
}

/// Empty if both give the same.
std::string difference_of(const graph::Model& model, const graph::Model& fitted,
                          const std::vector<Tensors>& feeds, const engine::Engine& engine) {
  if (feeds.empty()) return {};
  try {
    const std::vector<Tensors> expected = eval::results_of(*engine.load(model, 1), feeds);
    const double kept = eval::worst_db(expected, eval::results_of(*engine.load(fitted, 1), feeds));
    return kept >= eval::kSameDb ? "" : text("its results would change ({:.0f} dB)", kept);
  } catch (const EngineError& error) {
    return error.what();
  }
}

}  // namespace

std::vector<results::Rewrite> fit_checked(graph::Model& model, const pipeline::FloatModel& source,
                                          const target::Target& target,
                                          const std::set<std::string>& kept,
                                          const std::vector<Tensors>& feeds,
                                          const engine::Engine& engine, exec::Warnings& warnings) {
  if (target.takes_everything()) return {};
  std::vector<results::Rewrite> rewrites{folded_slices(source.tidied().graph, model.graph)};
  if (rewrites.front().nodes.empty()) rewrites.clear();
  std::string problem;
  for (const bool bounds_masks : {true, false}) {
    if (!bounds_masks && !target.is_wide()) break;  // No mask was bounded.
    target::Fitted fitted = about(source.name(), [&] {
      return fit(model, target, kept, pipeline::evaluate_constants, bounds_masks);
    });
    if (fitted.rewrites.empty() && fitted.model.opset() == model.opset()) return rewrites;
    problem = difference_of(model, fitted.model, feeds, engine);
    if (!problem.empty()) continue;
    model = std::move(fitted.model);
    rewrites.append_range(fitted.rewrites);
    return rewrites;
  }
  warnings.warn(text("{} is not rewritten for {}: {}", source.name(), target.name, problem));
  return rewrites;
}

}  // namespace onnxtune::tuning
