#include "target/partition.h"

#include <ranges>
#include <set>

#include "base/indices.h"

namespace onnxtune::target {
namespace {

/// The vertices are the nodes, and then the activations that they read.
std::vector<std::vector<size_t>> undirected_graph(const ShapedModel& model) {
  std::vector<std::vector<size_t>> neighbours(model.nodes().size());
  const auto connect = [&](size_t a, size_t b) {
    neighbours[a].push_back(b);
    neighbours[b].push_back(a);
  };
  std::unordered_map<std::string, size_t> vertices;
  for (size_t node = 0; node < model.nodes().size(); ++node) {
    if (!model.computes(node)) continue;
    for (const std::string& value : model.activations(model.nodes()[node])) {
      const auto [vertex, is_new] = vertices.emplace(value, neighbours.size());
      if (is_new) neighbours.emplace_back();
      if (const auto producer = model.wiring().producer(value); producer && is_new)
        connect(*producer, vertex->second);
      connect(node, vertex->second);
    }
  }
  return neighbours;
}

/// Finds the inputs and outputs of the segment that will be added to `placed` next.
DeviceSegment with_borders(std::vector<size_t> members, const ShapedModel& model,
                           const Partition& placed) {
  const graph::Wiring& wiring = model.wiring();
  const auto is_inside = [&](size_t node) {
    return placed.placements[node].segment == placed.segments.size();
  };
  const auto needs_it_outside = [&](size_t reader) {
    return model.computes(reader) && !is_inside(reader);
  };
  DeviceSegment segment{std::move(members)};
  std::unordered_set<std::string> seen;
  for (const size_t node : segment.nodes) {
    for (const std::string& value : model.activations(model.nodes()[node])) {
      const auto producer = wiring.producer(value);
      if (!(producer && is_inside(*producer)) && seen.insert(value).second)
        segment.inputs.push_back(value);
    }
    for (const std::string& value : model.nodes()[node].outputs) {
      if (wiring.is_output(value) || std::ranges::any_of(wiring.readers(value), needs_it_outside))
        segment.outputs.push_back(value);
    }
  }
  return segment;
}

std::string chains_text(const std::vector<Chain>& chains) {
  std::vector<std::string> names;
  for (const Chain& chain : chains) names.push_back(join(chain, "+"));
  return join(names, " or ");
}

}  // namespace

// Hopcroft and Tarjan's biconnected components, with a stack of our own for deep graphs.
std::vector<std::vector<size_t>> find_blocks(const ShapedModel& model) {
  const std::vector<std::vector<size_t>> neighbours = undirected_graph(model);
  std::vector<size_t> depth(neighbours.size());  // From 1; 0 until it is reached.
  std::vector<size_t> lowest(neighbours.size());
  std::vector<size_t> tried(neighbours.size());
  std::vector<size_t> path;
  std::vector<size_t> pending;
  const auto enter = [&](size_t vertex) {
    path.push_back(vertex);
    pending.push_back(vertex);
    depth[vertex] = lowest[vertex] = path.size();
  };
  std::vector<std::vector<size_t>> blocks;
  for (size_t root = 0; root < model.nodes().size(); ++root) {
    if (depth[root] == 0) enter(root);
    while (!path.empty()) {
      const size_t vertex = path.back();
      if (tried[vertex] < neighbours[vertex].size()) {
        const size_t next = neighbours[vertex][tried[vertex]++];
        if (depth[next] == 0) enter(next);
        lowest[vertex] = std::min(lowest[vertex], depth[next]);
        continue;
      }
      path.pop_back();
      if (path.empty()) break;
      const size_t parent = path.back();
      lowest[parent] = std::min(lowest[parent], lowest[vertex]);
      if (lowest[vertex] < depth[parent]) continue;
      std::vector<size_t> block{parent};
      for (; block.back() != vertex; pending.pop_back()) block.push_back(pending.back());
      std::erase_if(block, [&](size_t member) { return member >= model.nodes().size(); });
      std::ranges::sort(block);
      if (block.size() > 1) blocks.push_back(std::move(block));
    }
  }
  return blocks;
}

Partitioner::Partitioner(const ShapedModel& model, const Target& target)
    : model_(&model),
      count_(model.nodes().size()),
      rules_(count_),
      sources_(count_),
      readers_(count_),
      needs_(count_),
      needed_by_(count_),
      blocks_of_(count_),
      placements_(count_) {
  link_nodes();
  for (size_t node = 0; node < count_; ++node) {
    if (!model.computes(node)) continue;
    Admission admission = admit(node_at(node), model, target);
    rules_[node] = std::move(admission.rules);
    if (rules_[node].empty()) reject(node, std::move(admission.objection));
  }
  if (target.whole_blocks) blocks_ = find_blocks(model);
  for (size_t block = 0; block < blocks_.size(); ++block) {
    for (const size_t node : blocks_[block]) blocks_of_[node].push_back(block);
  }
  // First reject nodes whose pattern fails even with every neighbour on the device, so that they
  // are named as the cause.
  for (size_t node = 0; node < count_; ++node) {
    if (fits(node) && !has_pattern(node, [](size_t) { return true; }))
      reject(node, {Stage::kPattern, pattern_text(node)});
  }
}

void Partitioner::link_nodes() {
  for (size_t node = 0; node < count_; ++node) {
    std::set<size_t> needs;
    for (const std::string& value : reads(node_at(node))) {
      const auto producer = model_->wiring().producer(value);
      if (!producer) continue;
      if (!model_->computes(*producer)) {
        needs.insert_range(needs_[*producer]);
        continue;
      }
      needs.insert(*producer);
      if (!model_->computes(node)) continue;
      sources_[node].push_back(*producer);
      readers_[*producer].push_back(node);
    }
    needs_[node].assign_range(needs);
    if (!model_->computes(node)) continue;
    for (const size_t other : needs) needed_by_[other].push_back(node);
  }
}

void Partitioner::exclude(std::span<const size_t> nodes, Objection objection) {
  if (nodes.empty() || !fits(nodes.back())) return;
  const std::string reason = objection.reason;
  incompatibilities_.push_back({nodes.back(), std::move(objection)});
  for (const size_t node : nodes) {
    if (fits(node)) leave_out(node, incompatibilities_.size() - 1, reason);
  }
}

Partition Partitioner::partition() {
  do {
    spread();
    number_rounds();
    for (size_t node = 0; node < count_; ++node) {
      const auto is_beside = [&](size_t other) {
        return fits(other) && placements_[other].round == placements_[node].round;
      };
      if (fits(node) && !has_pattern(node, is_beside))
        reject(node, {Stage::kPattern, pattern_text(node) + ", all in one segment"});
    }
  } while (!rejected_.empty());
  Partition placed{.placements = placements_, .incompatibilities = incompatibilities_};
  gather_segments(placed);
  for (Incompatibility& found : placed.incompatibilities) std::ranges::sort(found.nodes);
  return placed;
}

void Partitioner::leave_out(size_t node, size_t cause, const std::string& reason) {
  placements_[node] = {.incompatibility = cause, .reason = reason};
  incompatibilities_[cause].nodes.push_back(node);
  rejected_.push_back(node);
}

bool Partitioner::has_pattern(size_t node, const std::function<bool(size_t)>& is_usable) const {
  // The operators are in the order in which `links` leads to them.
  const auto leads_through = [&](const auto& ops, const Links& links) {
    std::set<size_t> reached{node};
    for (const std::string& op : ops) {
      for (const size_t from : std::exchange(reached, {})) {
        for (const size_t other : links[from]) {
          if ((op == "*" || op == qualified_op(node_at(other))) && is_usable(other))
            reached.insert(other);
        }
      }
    }
    return !reached.empty();
  };
  const auto comes_after = [&](const Chain& ops) {
    return leads_through(std::views::reverse(ops), sources_);
  };
  const auto comes_before = [&](const Chain& ops) { return leads_through(ops, readers_); };
  return std::ranges::any_of(rules_[node], [&](const OperatorRule* rule) {
    return (rule->after.empty() || std::ranges::any_of(rule->after, comes_after)) &&
           (rule->before.empty() || std::ranges::any_of(rule->before, comes_before));
  });
}

std::string Partitioner::pattern_text(size_t node) const {
  std::vector<std::string> ways;
  for (const OperatorRule* rule : rules_[node]) {
    std::vector<std::string> needs;
    if (!rule->after.empty()) needs.push_back("after " + chains_text(rule->after));
    if (!rule->before.empty()) needs.push_back("before " + chains_text(rule->before));
    ways.push_back(join(needs, " and "));
  }
  return text("the target takes {} only {}", node_at(node).op, join(ways, ", or "));
}

/// Each node that is left out takes its blocks with it, and the neighbours whose pattern needs it.
void Partitioner::spread() {
  for (; !rejected_.empty(); rejected_.pop_front()) {
    const size_t node = rejected_.front();
    const size_t cause = placements_[node].incompatibility.value_or(0);
    const std::string& name = node_at(node).name;
    for (const size_t block : blocks_of_[node]) {
      for (const size_t other : std::exchange(blocks_[block], {})) {
        if (fits(other))
          leave_out(
              other, cause,
              text("its block goes on the device whole or not at all, and '{}' does not", name));
      }
    }
    for (const auto* neighbours : {&sources_[node], &readers_[node]}) {
      for (const size_t other : *neighbours) {
        if (fits(other) && !has_pattern(other, [&](size_t partner) { return fits(partner); }))
          leave_out(other, cause,
                    text("{}, and '{}' is not on the device", pattern_text(other), name));
      }
    }
  }
}

/// A path that leaves the device comes back in a later round, so segments within a round form no
/// cycle.
void Partitioner::number_rounds() {
  for (size_t node = 0; node < count_; ++node) {
    size_t& round = placements_[node].round = fits(node) ? 1 : 0;
    for (const size_t source : needs_[node])
      round = std::max(round, placements_[source].round + (fits(source) == fits(node) ? 0 : 1));
  }
}

void Partitioner::gather_segments(Partition& placed) const {
  const auto round_of = [&](size_t node) { return placements_[node].round; };
  std::vector<size_t> order = indices(count_);
  std::ranges::stable_sort(order, {}, round_of);
  for (const size_t first : order) {
    if (!fits(first) || placed.placements[first].segment) continue;
    std::vector<size_t> members;
    for (std::vector open{first}; !open.empty();) {
      const size_t node = open.back();
      open.pop_back();
      if (round_of(node) != round_of(first) || placed.placements[node].segment) continue;
      placed.placements[node].segment = placed.segments.size();
      members.push_back(node);
      open.append_range(needs_[node]);
      open.append_range(needed_by_[node]);
    }
    std::ranges::sort(members);
    placed.segments.push_back(with_borders(std::move(members), *model_, placed));
  }
}

}  // namespace onnxtune::target
