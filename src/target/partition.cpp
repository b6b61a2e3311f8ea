#include "target/partition.h"

#include <deque>

#include "base/random.h"
#include "target/blocks.h"

namespace onnxtune {
namespace {

class Partitioner {
 public:
  Partitioner(const ShapedModel& model, const Target& target)
      : model_(&model),
        count_(model.nodes().size()),
        rules_(count_),
        sources_(count_),
        readers_(count_),
        blocks_of_(count_),
        rounds_(count_) {
    result_.placements.resize(count_);
    for (size_t node = 0; node < count_; ++node) {
      if (!model.computes(node)) continue;
      for (const std::string& value : model.activations(model.nodes()[node])) {
        const auto producer = model.wiring().producer(value);
        if (producer) sources_[node].push_back(*producer);
        if (producer) readers_[*producer].push_back(node);
      }
      Admission admission = admit(model.nodes()[node], model, target);
      rules_[node] = std::move(admission.rules);
      if (rules_[node].empty()) reject(node, std::move(admission.objection));
    }
    if (target.whole_blocks) blocks_ = find_blocks(model);
    for (size_t block = 0; block < blocks_.size(); ++block) {
      for (const size_t node : blocks_[block]) blocks_of_[node].push_back(block);
    }
  }

  Partition run() && {
    // First the patterns that are wrong in themselves, so that such nodes are named as the cause.
    for (size_t node = 0; node < count_; ++node) {
      if (fits(node) && !has_pattern(node, [](size_t) { return true; }))
        reject(node, {Stage::kPattern, pattern_text(node)});
    }
    do {
      spread();
      number_rounds();
      for (size_t node = 0; node < count_; ++node) {
        const auto is_beside = [&](size_t other) {
          return fits(other) && rounds_[other] == rounds_[node];
        };
        if (fits(node) && !has_pattern(node, is_beside))
          reject(node, {Stage::kPattern,
                        pattern_text(node) + ", and the host has to run between the two"});
      }
    } while (!rejected_.empty());
    gather_segments();
    for (Incompatibility& found : result_.incompatibilities) std::ranges::sort(found.nodes);
    return std::move(result_);
  }

 private:
  const Node& node_at(size_t node) const { return model_->nodes()[node]; }
  bool fits(size_t node) const {
    return model_->computes(node) && !result_.placements[node].incompatibility;
  }

  void reject(size_t node, Objection objection) {
    const std::string reason = objection.reason;
    result_.incompatibilities.push_back({node, std::move(objection)});
    leave_out(node, result_.incompatibilities.size() - 1, reason);
  }

  void leave_out(size_t node, size_t cause, const std::string& reason) {
    result_.placements[node] = {.incompatibility = cause, .reason = reason};
    result_.incompatibilities[cause].nodes.push_back(node);
    rejected_.push_back(node);
  }

  bool has_pattern(size_t node, const std::function<bool(size_t)>& is_usable) const {
    const auto has_one = [&](const std::vector<std::string>& ops,
                             const std::vector<size_t>& neighbours) {
      return ops.empty() || std::ranges::any_of(neighbours, [&](size_t other) {
               return std::ranges::contains(ops, qualified_op(node_at(other))) && is_usable(other);
             });
    };
    return std::ranges::any_of(rules_[node], [&](const OperatorRule* rule) {
      return has_one(rule->after, sources_[node]) && has_one(rule->before, readers_[node]);
    });
  }

  std::string pattern_text(size_t node) const {
    std::vector<std::string> ways;
    for (const OperatorRule* rule : rules_[node]) {
      std::vector<std::string> needs;
      if (!rule->after.empty()) needs.push_back("after " + join(rule->after, " or "));
      if (!rule->before.empty()) needs.push_back("before " + join(rule->before, " or "));
      ways.push_back(join(needs, " and "));
    }
    return text("the target takes {} only {}", node_at(node).op, join(ways, ", or "));
  }

  /// Each node that is left out takes its blocks with it, and the nodes whose pattern needs it.
  void spread() {
    for (; !rejected_.empty(); rejected_.pop_front()) {
      const size_t node = rejected_.front();
      const size_t cause = result_.placements[node].incompatibility.value_or(0);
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

  /// A node's round is how often the work changes sides on the way to it, at most. A path that
  /// leaves the device comes back in a later round, so segments within a round form no cycle.
  void number_rounds() {
    for (size_t node = 0; node < count_; ++node) {
      rounds_[node] = fits(node) ? 1 : 0;
      for (const size_t source : sources_[node])
        rounds_[node] =
            std::max(rounds_[node], rounds_[source] + (fits(source) == fits(node) ? 0 : 1));
    }
  }

  void gather_segments() {
    std::vector<size_t> order = indices(count_);
    std::ranges::stable_sort(order, {}, [&](size_t node) { return rounds_[node]; });
    for (const size_t first : order) {
      if (!fits(first) || result_.placements[first].segment) continue;
      std::vector<size_t> members;
      for (std::vector open{first}; !open.empty();) {
        const size_t node = open.back();
        open.pop_back();
        if (rounds_[node] != rounds_[first] || result_.placements[node].segment) continue;
        result_.placements[node].segment = result_.segments.size();
        members.push_back(node);
        open.append_range(sources_[node]);
        open.append_range(readers_[node]);
      }
      std::ranges::sort(members);
      result_.segments.push_back(with_borders(std::move(members)));
    }
  }

  DeviceSegment with_borders(std::vector<size_t> members) const {
    const Wiring& wiring = model_->wiring();
    const auto is_inside = [&](size_t node) {
      return result_.placements[node].segment == result_.segments.size();
    };
    const auto needs_it_outside = [&](size_t reader) {
      return model_->computes(reader) && !is_inside(reader);
    };
    DeviceSegment segment{std::move(members)};
    std::unordered_set<std::string> seen;
    for (const size_t node : segment.nodes) {
      for (const std::string& value : model_->activations(node_at(node))) {
        const auto producer = wiring.producer(value);
        if (!(producer && is_inside(*producer)) && seen.insert(value).second)
          segment.inputs.push_back(value);
      }
      for (const std::string& value : node_at(node).outputs) {
        if (wiring.is_output(value) || std::ranges::any_of(wiring.readers(value), needs_it_outside))
          segment.outputs.push_back(value);
      }
    }
    return segment;
  }

  const ShapedModel* model_;
  size_t count_;
  std::vector<std::vector<const OperatorRule*>> rules_;
  std::vector<std::vector<size_t>> sources_;
  std::vector<std::vector<size_t>> readers_;
  std::vector<std::vector<size_t>> blocks_;  ///< Emptied as they are left out.
  std::vector<std::vector<size_t>> blocks_of_;
  std::vector<size_t> rounds_;
  std::deque<size_t> rejected_;  ///< Those whose effect on others is still to be worked out.
  Partition result_;
};

}  // namespace

Partition partition(const ShapedModel& model, const Target& target) {
  return Partitioner(model, target).run();
}

}  // namespace onnxtune
