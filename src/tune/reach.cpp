#include "tune/reach.h"

#include "base/indices.h"
#include "formats/defaults.h"
#include "graph/save.h"

namespace onnxtune::tuning {
namespace {

graph::Model with_scrambled_weight(graph::Model model, const quant::Layer& layer) {
  const std::span<const float> weight = layer.weight.values<float>();
  std::vector<float> scrambled(weight.rbegin(), weight.rend());
  for (float& value : scrambled) value = 0.25F - value;
  edit_each_graph(model.graph, [&](graph::Graph& graph, const std::string& scope) {
    if (scope != layer.scope) return;
    graph.constants[layer.weight_name] = Tensor(layer.weight.shape(), scrambled);
  });
  return model;
}

/// Which nodes of the main graph the values of those outputs depend on, not only their shapes.
std::vector<bool> nodes_behind(const quant::Network& network, std::span<const size_t> outputs) {
  const graph::Graph& graph = network.model.graph;
  std::vector<bool> behind(graph.nodes.size());
  std::vector<std::string> open;
  for (const size_t output : outputs) open.push_back(graph.outputs[output].name);
  while (!open.empty()) {
    const std::optional<size_t> node = network.wiring.producer(open.back());
    open.pop_back();
    if (!node || behind[*node] || graph.nodes[*node].named({"Shape", "Size"})) continue;
    behind[*node] = true;
    open.append_range(reads(graph.nodes[*node]));
  }
  return behind;
}

}  // namespace

void limit_unjudged_layers(const quant::Network& network, formats::SearchSpace& space,
                           const tasks::Task& task, bool ranks_formats, exec::Warnings& warnings) {
  std::vector<size_t> signals;
  for (const tasks::Signal& output : task.signals) {
    if (output.index < task.roles.size()) signals.push_back(output.index);
  }
  for (const tasks::Recurrence::Link& link : task.recurrence.links) signals.push_back(link.output);
  const std::vector<bool> behind_signals = nodes_behind(network, signals);
  const std::vector<bool> behind_ids = nodes_behind(network, task.ids);
  std::vector<std::string> unjudged;
  for (size_t i = 0; i < space.size(); ++i) {
    const quant::Layer& layer = network.layers[i];
    const auto is_in = [&](const std::vector<bool>& nodes) {
      return std::ranges::any_of(layer.readers, [&](size_t node) { return nodes[node]; });
    };
    if (is_in(behind_signals)) continue;
    if (!is_in(behind_ids)) {
      space.keep_in_float(i, "no output that can be judged depends on it");
      unjudged.push_back(layer.id);
    } else if (ranks_formats && !task.ranks_by_ids) {
      space.allow_only(i, {&formats::kSafestFormat, 1}, "only integer outputs depend on it");
    }
  }
  if (unjudged.empty()) return;
  warnings.warn(text("no output that can be judged depends on {}, left in float: {}",
                     counted(unjudged.size(), "layer"), join_some(unjudged)));
}

std::vector<Reach> reach_of_layers(const quant::Network& network, const data::Dataset& data,
                                   const data::Samples& searched, const data::Samples& tested,
                                   const engine::Engine& engine, exec::Executor& executor) {
  const engine::DeferredSession intact([&] { return engine.load(network.model, 1); });
  std::vector<Reach> reach(network.layers.size(), Reach::kSearched);
  if (!network.has_branches()) return reach;
  std::vector<size_t> in_bodies = indices(network.layers.size());
  std::erase_if(in_bodies, [&](size_t layer) { return !network.layers[layer].in_body; });
  const auto scrambled_at = [&](size_t i) {
    return with_scrambled_weight(network.model, network.layers[in_bodies[i]]);
  };
  const auto check = [&](size_t i) -> exec::Record {
    const graph::Model model = scrambled_at(i);
    const engine::DeferredSession scrambled([&] { return engine.load(model, 1); });
    const auto reaches = [&](size_t sample) {
      executor.deadline().throw_if_stopped();
      const Tensors feed = data.feed(sample);
      return !std::ranges::equal(intact.run(feed), scrambled.run(feed), {}, &Tensor::bytes,
                                 &Tensor::bytes);
    };
    if (std::ranges::any_of(searched, reaches)) return {Reach::kSearched};
    return {std::ranges::any_of(tested, reaches) ? Reach::kOnlyTested : Reach::kNever};
  };
  executor.begin_stage("checking branches", in_bodies.size());
  executor.map({"branches", in_bodies, check,
                [&](size_t i, const exec::Record& record) { reach[in_bodies[i]] = record.fields; },
                [&](size_t i) { return "reach/" + fingerprint(scrambled_at(i)); }});

  return reach;
}

void limit_unreached_layers(const quant::Network& network, formats::SearchSpace& space,
                            std::span<const Reach> reach, exec::Warnings& warnings) {
  std::vector<std::string> never;
  std::vector<std::string> rarely;
  for (size_t i = 0; i < reach.size(); ++i) {
    if (reach[i] == Reach::kSearched) continue;
    (reach[i] == Reach::kNever ? never : rarely).push_back(network.layers[i].id);
    if (reach[i] == Reach::kNever) space.keep_in_float(i, "no sample reaches it");
    space.allow_only(i, {&formats::kSafestFormat, 1}, "no search sample reaches it");
  }
  if (!never.empty()) {
    warnings.warn(text("no search or held-out sample reaches {}, left in float: {}",
                       counted(never.size(), "layer"), join_some(never)));
  }
  if (!rarely.empty()) {
    warnings.warn(text("only held-out samples reach {}, limited to {}: {}",
                       counted(rarely.size(), "layer"), to_string(formats::kSafestFormat),
                       join_some(rarely)));
  }
}

}  // namespace onnxtune::tuning
