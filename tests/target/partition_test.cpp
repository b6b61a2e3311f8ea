#include "target/partition.h"

#include <gtest/gtest.h>

#include "support/models.h"

namespace onnxtune::test {
namespace {

/// Each node reads one or two of the last few values, and whatever nothing reads is an output.
graph::Model random_graph(Random& random) {
  const std::vector<std::string> ops{"Relu", "Tanh", "Neg", "Add", "Mul"};
  graph::Model model = make_model("(float[1, 4] v0) => (float[1, 4] v1) { v1 = Relu(v0) }");
  graph::Graph& graph = model.graph;
  for (size_t i = 2, count = 3 + random.below(14); i < count; ++i) {
    const auto recent = [&] { return text("v{}", i - 1 - random.below(std::min<size_t>(i, 3))); };
    const size_t op = random.below(ops.size());
    graph.nodes.push_back({text("v{}", i), ops[op], {recent()}, {text("v{}", i)}});
    if (op > 2) graph.nodes.back().inputs.push_back(recent());
  }
  graph.outputs.clear();
  const graph::Wiring wiring(graph);
  for (const graph::Node& node : graph.nodes) {
    if (wiring.readers(node.name).empty()) graph.outputs.push_back({node.name});
  }
  return model;
}

target::Target random_target(Random& random) {
  target::Target target{.whole_blocks = random.below(2) == 0};
  for (const char* op : {"Relu", "Tanh", "Neg", "Add", "Mul"}) {
    const size_t kind = random.below(8);
    if (kind == 0) continue;
    target::OperatorRule& rule = target.operators[op].emplace_back();
    if (kind == 1) rule.after = {{"Relu"}, {"Add"}};
    if (kind == 2) rule.before = {{"Tanh"}, {"Mul"}};
  }
  return target;
}

/// By brute force: whether no one node or tensor cuts the two apart.
bool share_a_cycle(const graph::Graph& graph, const std::string& from, const std::string& to) {
  std::vector<std::pair<std::string, std::string>> edges;
  std::set<std::string> cuts{""};
  for (const graph::Node& node : graph.nodes) {
    for (const std::string& value : node.inputs) edges.emplace_back(node.name, "=" + value);
    edges.emplace_back(node.name, "=" + node.name);
  }
  for (const auto& [node, value] : edges) cuts.insert({node, value});
  return std::ranges::all_of(cuts, [&](const std::string& cut) {
    std::set<std::string> reached{from};
    for (size_t before = 0; before < reached.size();) {
      before = reached.size();
      for (const auto& [a, b] : edges) {
        if (a != cut && b != cut && (reached.contains(a) || reached.contains(b)))
          reached.insert({a, b});
      }
    }
    return cut == from || cut == to || reached.contains(to);
  });
}

TEST(Blocks, HoldTheNodesThatShareACycle) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const target::ShapedModel model(random_graph(random));
    const auto blocks = find_blocks(model);
    for (size_t a = 0; a < model.nodes().size(); ++a) {
      for (size_t b = 0; b < a; ++b) {
        const bool together = std::ranges::any_of(blocks, [&](const std::vector<size_t>& block) {
          return std::ranges::contains(block, a) && std::ranges::contains(block, b);
        });
        EXPECT_EQ(together,
                  share_a_cycle(model.model().graph, model.nodes()[a].name, model.nodes()[b].name))
            << seed;
      }
    }
  }
}

/// Runs the segments in order, and host nodes as soon as they can; returns the nodes that ran.
size_t nodes_that_can_run(const target::ShapedModel& model, const target::Partition& placed) {
  std::set<std::string> ready{"v0"};
  const auto is_ready = [&](const std::string& value) { return ready.contains(value); };
  size_t ran = 0;
  for (size_t next = 0;; ++next) {
    for (size_t i = 0; i < model.nodes().size(); ++i) {
      const graph::Node& node = model.nodes()[i];
      if (!placed.placements[i].segment && std::ranges::all_of(node.inputs, is_ready))
        ran += ready.insert(node.name).second ? 1 : 0;
    }
    if (next == placed.segments.size() ||
        !std::ranges::all_of(placed.segments[next].inputs, is_ready))
      return ran;
    ready.insert_range(placed.segments[next].outputs);
    ran += placed.segments[next].nodes.size();
  }
}

TEST(Partition, KeepsToRandomTargetsAndGivesEveryOtherNodeAReason) {
  size_t split_graphs = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const target::ShapedModel model(random_graph(random));
    const target::Target target = random_target(random);
    const target::Partition placed = target::Partitioner(model, target).partition();
    split_graphs += placed.segments.size() > 1 ? 1 : 0;
    EXPECT_EQ(nodes_that_can_run(model, placed), model.nodes().size()) << seed;
    for (size_t i = 0; i < model.nodes().size(); ++i) {
      const graph::Node& node = model.nodes()[i];
      const target::Placement& place = placed.placements[i];
      EXPECT_EQ(place.segment.has_value(), place.reason.empty()) << seed;
      if (!target.operators.contains(node.op)) {
        EXPECT_FALSE(place.segment) << seed;
        continue;
      }
      const target::OperatorRule& rule = target.operators.at(node.op)[0];
      if (rule.after.empty() && rule.before.empty() && !target.whole_blocks) {
        EXPECT_TRUE(place.segment) << seed;
      }
      const auto is_partner = [&](const std::string& value) {
        const auto source = model.wiring().producer(value);
        return source && placed.placements[*source].segment == place.segment &&
               std::ranges::contains(rule.after, target::Chain{model.nodes()[*source].op});
      };
      EXPECT_TRUE(!place.segment || rule.after.empty() ||
                  std::ranges::any_of(node.inputs, is_partner))
          << seed;
    }
    for (const std::vector<size_t>& block : find_blocks(model)) {
      const auto is_on = [&](size_t node) { return placed.placements[node].segment.has_value(); };
      EXPECT_TRUE(!target.whole_blocks || std::ranges::all_of(block, is_on) ||
                  std::ranges::none_of(block, is_on))
          << seed;
    }
  }
  EXPECT_GT(split_graphs, 50);
}

TEST(Target, EachShippedOneIsValidAndCitesItsSources) {
  ASSERT_EQ(shipped_targets().size(), 8);
  for (const std::string& name : shipped_targets()) {
    const target::Target target = target::open_target(name);
    EXPECT_EQ(target.name, name);
    EXPECT_FALSE(target.sources.empty());
    EXPECT_TRUE(target.tested.has_value());
  }
}

}  // namespace
}  // namespace onnxtune::test
