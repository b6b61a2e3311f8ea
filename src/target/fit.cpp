#include "target/fit.h"

#include <ranges>

#include "graph/rewrite/equivalents.h"
#include "graph/rewrite/normalize.h"
#include "target/barriers.h"
#include "target/parameters.h"

namespace onnxtune::target {
namespace {

using NodeNames = std::set<std::string>;

/// A form of the model, held against the target.
struct Form {
  graph::Model model;
  NodeNames causes;  ///< The nodes that the target objects to.
  double macs_left = 0;
  /// For each node that was rewritten, those of the new ones that must fit.
  std::map<std::string, NodeNames> sites;

  /// Less is better.
  auto misfit() const { return std::pair(macs_left, causes.size()); }
};

Form judged(graph::Model model, const Target& target, const graph::Evaluate& evaluate) {
  const ShapedModel shaped = with_shapes_folded(std::move(model), evaluate);
  const Partition placed = Partitioner(shaped, target).partition();
  Form form{shaped.model()};
  for (const Incompatibility& found : placed.incompatibilities) {
    form.causes.insert(shaped.nodes()[found.node].name);
    for (const size_t node : found.nodes) form.macs_left += shaped.multiplies(shaped.nodes()[node]);
  }
  return form;
}

std::optional<graph::Model> in_opset(const graph::Model& model, int64_t opset,
                                     const Target& target) {
  if (model.opset() >= opset) return model;
  return allows(target.opset, opset) ? with_later_opset(model, opset) : std::nullopt;
}

Form rewritten(graph::Model model, const graph::Equivalent& way, const NodeNames& where) {
  Form form;
  graph::Rewriter::apply(model, [&](const graph::Node& node, graph::Rewriter& graph) {
    const size_t before = graph.written().size();
    if (!where.contains(node.name) || !way.rule(node, graph)) return false;
    NodeNames& added = form.sites[node.name];
    for (const graph::Node& one : graph.written().subspan(before)) {
      if (!std::ranges::contains(way.host_operators, one.op)) added.insert(one.name);
    }
    return true;
  });
  for (const graph::Rewriter::Rule& rule : way.tidying) {
    if (!form.sites.empty()) graph::Rewriter::apply(model, rule);
  }
  form.model = std::move(model);
  return form;
}

/// With the rule applied wherever the target takes what it writes; nothing if that is nowhere.
std::optional<Form> attempt(const Form& now, const graph::Equivalent& way, NodeNames where,
                            const Target& target, const graph::Evaluate& evaluate) {
  if (where.empty() || rewritten(now.model, way, where).sites.empty()) return std::nullopt;
  const std::optional<graph::Model> start = in_opset(now.model, way.opset, target);
  while (start && !where.empty()) {
    Form trial = rewritten(*start, way, where);
    Form next = judged(std::move(trial.model), target, evaluate);
    next.sites = std::move(trial.sites);
    where.clear();
    for (const auto& [site, added] : next.sites) {
      const auto is_cause = [&](const std::string& name) { return next.causes.contains(name); };
      if (std::ranges::none_of(added, is_cause)) where.insert(site);
    }
    if (!where.empty() && where.size() == next.sites.size()) return next;
  }
  return std::nullopt;
}

NodeNames names_in(const graph::Graph& graph) {
  return {std::from_range, std::views::transform(graph.nodes, &graph::Node::name)};
}

}  // namespace

Fitted fit(const graph::Model& model, const Target& target, const std::set<std::string>& kept,
           const graph::Evaluate& evaluate, bool bounds_masks) {
  const int64_t opset = target.is_wide() ? graph::kWideOpset : 0;
  Form now =
      judged(for_target(in_opset(model, opset, target).value_or(model), target), target, evaluate);
  std::vector<results::Rewrite> rewrites;
  for (const graph::Equivalent& way : graph::equivalents()) {
    using enum graph::Equivalent::Use;
    const bool is_wanted = (way.use == kOnIntegers && target.is_integer_only()) ||
                           (way.use == kOnWideIntegers && target.is_wide() && bounds_masks);
    if (!is_wanted && (now.causes.empty() || way.use == kOnWideIntegers)) continue;
    const NodeNames all = names_in(now.model.graph);
    NodeNames where = way.use == kOnMisfits ? now.causes : all;
    for (const std::string& name : kept) where.erase(name);
    std::optional<Form> next = attempt(now, way, std::move(where), target, evaluate);
    if (!next || next->misfit() > now.misfit() || (next->misfit() == now.misfit() && !is_wanted))
      continue;
    const NodeNames left = names_in(next->model.graph);
    if (std::ranges::any_of(kept, [&](const std::string& name) {
          return all.contains(name) && !left.contains(name);
        }))
      continue;
    if (rewrites.empty() || rewrites.back().name != way.name) rewrites.push_back({way.name});
    rewrites.back().nodes.append_range(std::views::keys(next->sites));
    now = std::move(*next);
  }
  return {std::move(now.model), std::move(rewrites)};
}

}  // namespace onnxtune::target
