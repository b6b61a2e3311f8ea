#include "diff/definitions.h"

#include <ranges>
#include <set>

#include "diff/operator_groups.h"

namespace onnxtune::diffing {
namespace {

using FindConstant = std::function<const Tensor*(const std::string&)>;

bool same_tensor(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && a.shape() == b.shape() && a.bytes() == b.bytes();
}

bool same_attribute(const graph::Attribute& first, const graph::Attribute& second) {
  const auto equals_second = [&]<typename T>(const T& value) {
    const T* other = std::get_if<T>(&second);
    if constexpr (std::is_same_v<T, Tensor>) {
      return other && same_tensor(value, *other);
    } else if constexpr (std::is_same_v<T, graph::OpaqueAttribute>) {
      return other && value.encoded == other->encoded;
    } else {
      return other && value == *other;
    }
  };
  return std::visit(equals_second, first);
}

struct NodeChange {
  std::string what;  ///< Empty if nothing.
  /// Only one side has the attribute or input, so it may just be spelling out the default.
  bool doubtful = false;
  std::string inner_path;  ///< Of a node in a body, from the outer one.
  std::string inner_op;
};

NodeChange change_in(const graph::Node& a, const FindConstant& in_a, const graph::Node& b,
                     const FindConstant& in_b);

NodeChange change_in_bodies(const graph::Node& a, const FindConstant& in_a, const graph::Node& b,
                            const FindConstant& in_b) {
  const auto within = [](const graph::Graph& graph, const FindConstant& outer) -> FindConstant {
    return [&](const std::string& value) {
      return graph.constant(value) ? graph.constant(value) : outer(value);
    };
  };
  for (const graph::Body& body : a.bodies) {
    const auto other = std::ranges::find(b.bodies, body.attribute, &graph::Body::attribute);
    if (other == b.bodies.end() || other->graph.nodes.size() != body.graph.nodes.size())
      return {text("its {} has other nodes", body.attribute)};
    for (const auto [x, y] : std::views::zip(body.graph.nodes, other->graph.nodes)) {
      NodeChange change = change_in(x, within(body.graph, in_a), y, within(other->graph, in_b));
      if (change.what.empty()) continue;
      change.inner_path = text("/{}/{}{}", body.attribute, x.name, change.inner_path);
      if (change.inner_op.empty()) change.inner_op = x.op;
      return change;
    }
  }
  return {};
}

NodeChange change_in(const graph::Node& a, const FindConstant& in_a, const graph::Node& b,
                     const FindConstant& in_b) {
  if (a.op != b.op) return {text("it is {} in the other model", b.op)};
  std::set<std::string> changed;
  std::set<std::string> one_sided;
  for (const auto& [first, second] : {std::pair{&a, &b}, {&b, &a}}) {
    for (const auto& [key, value] : first->attributes) {
      const auto other = second->attributes.find(key);
      if (other == second->attributes.end()) {
        one_sided.insert(key);
      } else if (!same_attribute(value, other->second)) {
        changed.insert(key);
      }
    }
  }
  NodeChange change{.doubtful = changed.empty()};
  changed.merge(one_sided);
  if (!changed.empty()) change.what = "it differs in " + join({std::from_range, changed});
  if (!change.doubtful) return change;
  for (size_t i = 0; i < std::max(a.inputs.size(), b.inputs.size()); ++i) {
    const Tensor* x = in_a(a.input(i));
    const Tensor* y = in_b(b.input(i));
    if (x && y ? same_tensor(*x, *y) : x == y) continue;
    const bool weights = x && is_floating(x->type()) && x->size() > 1;
    change = {weights ? "its weights differ" : text("its input {} is another constant", i),
              !x || !y};
    if (!change.doubtful) return change;
  }
  return change.what.empty() ? change_in_bodies(a, in_a, b, in_b) : change;
}

/// Null unless `value` is an input of the model.
const Tensor* fed_as(const WatchedModel& model, const Trace& trace, const std::string& value) {
  const std::vector<ValueInfo>& inputs = model.outline().model.graph.inputs;
  const auto found = std::ranges::find(inputs, value, &ValueInfo::name);
  return found == inputs.end() ? nullptr : &trace.feed[found - inputs.begin()];
}

bool read_same_feeds(const LinkedModels& models, size_t first, size_t second) {
  const auto same = [&](const std::string& a, const std::string& b) {
    const Tensor* x = fed_as(models.first, models.first_trace, a);
    const Tensor* y = fed_as(models.second, models.second_trace, b);
    return x && y ? same_tensor(*x, *y) : x == y;
  };
  return std::ranges::equal(models.first.node(first).inputs, models.second.node(second).inputs,
                            same);
}

NodeChange change_between(const LinkedModels& models, size_t first, size_t second) {
  const auto in = [](const WatchedModel& model) -> FindConstant {
    return [&](const std::string& value) { return model.weights().find(value); };
  };
  return change_in(models.first.node(first), in(models.first), models.second.node(second),
                   in(models.second));
}

/// The operations of a link's two segments, paired in order.
struct Pairing {
  std::vector<std::pair<size_t, size_t>> both;
  std::vector<size_t> only_first;
  std::vector<size_t> only_second;
};

/// Pairs from the last operation back, since an added or missing node is at the start of a link.
Pairing pair_operations(const LinkedModels& models, const Link& link) {
  Pairing pairing;
  std::vector<size_t> rest = link.second.operations;
  auto bound = rest.size();
  for (const size_t first : std::views::reverse(link.first.operations)) {
    const auto rank = [&](size_t second) {
      if (base_operator(models.first.node(first)) != base_operator(models.second.node(second)))
        return 0;
      return change_between(models, first, second).what.empty() ? 2 : 1;
    };
    const auto before = std::views::reverse(std::span(rest).first(bound));
    const auto best = std::ranges::max_element(before, {}, rank);
    if (best == before.end() || rank(*best) == 0) {
      pairing.only_first.push_back(first);
      continue;
    }
    pairing.both.emplace_back(first, *best);
    bound -= best - before.begin() + 1;
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(bound));
  }
  std::ranges::reverse(pairing.both);
  std::ranges::reverse(pairing.only_first);
  pairing.only_second = std::move(rest);
  return pairing;
}

std::optional<tasks::Difference> weights_of(const LinkedModels& models, const Pairing& pairing) {
  const auto effective = [](const WatchedModel& model, size_t index,
                            std::span<const size_t> alone) {
    const graph::Node& node = model.node(index);
    for (const size_t other : alone) {
      const graph::Node& norm = model.node(other);
      if (norm.is("BatchNormalization") && norm.input(0) == node.outputs.at(0))
        return model.weights().folded(node, norm);
    }
    return model.weights().of(node);
  };
  std::optional<tasks::Difference> total;
  for (const auto& [first, second] : pairing.both) {
    const std::map<size_t, tasks::Difference>& equalised = models.equalisation.weights;
    if (const auto part =
            equalised.contains(second)
                ? equalised.at(second)
                : compare_weights(effective(models.first, first, pairing.only_first),
                                  effective(models.second, second, pairing.only_second)))
      total = total.value_or(tasks::Difference()) += *part;
  }
  return total;
}

void note_precision(const WatchedModel& model, const Segment& segment, const Trace& trace,
                    size_t step, Definition& definition) {
  const auto note_type = [&](DataType type) {
    if (type == DataType::kHalf || type == DataType::kBfloat16) definition.halves = true;
    if (definition.halves || is_narrow(type)) definition.rounds = true;
  };
  const graph::Graph& graph = model.outline().model.graph;
  const Tensor& result = trace.steps[step];
  note_type(result.type());
  if (result.type() == DataType::kUint8 || result.type() == DataType::kInt8) definition.scale = 1;
  for (const size_t index : segment.nodes) {
    const graph::Node& node = model.node(index);
    if (graph::is_quantized(node)) definition.rounds = true;
    if (node.is("Cast")) note_type(static_cast<DataType>(node.attribute<int64_t>("to", 0)));
    for (const std::string& input : node.inputs) {
      if (const auto source = model.outline().step_of(input))
        note_type(trace.steps[*source].type());
      const Tensor* constant = graph.constant(input);
      if (constant) note_type(constant->type());
      if (constant && element_size(constant->type()) == 1 && constant->size() > 1)
        definition.rounds = true;
    }
  }
  const graph::Node& last = model.node(segment.nodes.back());
  const Tensor* scales = last.op == "DequantizeLinear" ? graph.constant(last.input(1)) : nullptr;
  if (scales && scales->size() > 0)
    definition.scale = static_cast<double>(std::ranges::max(numbers_of(*scales)));
}

/// The source link whose result is read only by the `added` nodes, if there is one.
std::optional<size_t> link_followed_by(const LinkedModels& models, const Link& link,
                                       std::span<const size_t> added) {
  const std::vector<Step>& steps = models.second.outline().steps;
  for (const size_t source : link.second.sources) {
    const Step& step = steps[models.links[source].steps.second];
    const std::vector<size_t>& readers = step.readers;
    if (models.second.outline().wiring.is_output(step.value)) continue;
    const auto is_added = [&](size_t reader) {
      return std::ranges::contains(added, steps[reader].node);
    };
    if (!readers.empty() && std::ranges::all_of(readers, is_added)) return source;
  }
  return std::nullopt;
}

void assign_blame(const LinkedModels& models, const Link& link, const Pairing& pairing,
                  Definition& definition) {
  const auto blame = [&](const graph::Node& node, const NodeChange& change) {
    definition.path = node.name + change.inner_path;
    definition.op = change.inner_op.empty() ? node.op : change.inner_op;
    definition.change = change.what;
  };
  blame(principal_of(models.first, link.first), {});
  if (definition.identical) return;
  std::optional<std::pair<size_t, NodeChange>> doubtful;
  for (const auto& [first, second] : pairing.both) {
    const NodeChange change = change_between(models, first, second);
    if (change.what.empty()) continue;
    if (!change.doubtful) return blame(models.first.node(first), change);
    if (!doubtful) doubtful = {first, change};
  }
  const bool reads_other_feeds = std::ranges::any_of(pairing.both, [&](const auto& pair) {
    return !read_same_feeds(models, pair.first, pair.second);
  });
  std::vector<std::string> added;
  for (const size_t node : pairing.only_second) added.push_back(models.second.node(node).op);
  if (!pairing.only_first.empty()) {
    blame(models.first.node(pairing.only_first.front()),
          {added.empty() ? "the other model lacks it"
                         : text("it is {} in the other model", join_some(added))});
  } else if (const auto source = link_followed_by(models, link, pairing.only_second)) {
    definition.before = models.first.node(link.first.operations.front()).name;
    blame(models.first.node(models.links[*source].first.operations.back()),
          {text("the other model adds {} after it", join_some(added))});
  } else if (!added.empty()) {
    const bool after = pairing.only_second.back() == link.second.operations.back();
    blame(models.first.node(after ? link.first.operations.back() : link.first.operations.front()),
          {text("the other model adds {} {} it", join_some(added), after ? "after" : "before")});
  } else if (link.first.sources != link.second.sources ||
             (!doubtful && !definition.rounds && reads_other_feeds)) {
    definition.change = "it reads other tensors, or the same in another order";
  } else if (doubtful) {
    blame(models.first.node(doubtful->first), doubtful->second);
  } else {
    definition.change = definition.rounds ? "its input or result is rounded differently"
                                          : "what gives its shapes or constants differs";
  }
}

}  // namespace

const graph::Node& principal_of(const WatchedModel& model, const Segment& segment) {
  const auto weighted = std::ranges::find_if(
      segment.operations, [&](size_t node) { return is_weighted(model.node(node)); });
  return model.node(weighted == segment.operations.end() ? segment.operations.back() : *weighted);
}

Definition compare_definitions(const LinkedModels& models, size_t link_index) {
  const Link& link = models.links[link_index];
  const auto working = [](const WatchedModel& model, std::vector<size_t> nodes) {
    std::erase_if(nodes,
                  [&](size_t node) { return model.node(node).named({"Identity", "Dropout"}); });
    return nodes;
  };
  const std::vector<size_t> first = working(models.first, link.first.nodes);
  const std::vector<size_t> second = working(models.second, link.second.nodes);
  Definition definition;
  definition.identical =
      link.first.sources == link.second.sources &&
      std::ranges::equal(first, second, [&](size_t a, size_t b) {
        return change_between(models, a, b).what.empty() && read_same_feeds(models, a, b);
      });
  note_precision(models.first, link.first, models.first_trace, link.steps.first, definition);
  note_precision(models.second, link.second, models.second_trace, link.steps.second, definition);
  const Pairing pairing = pair_operations(models, link);
  definition.weights = weights_of(models, pairing);
  assign_blame(models, link, pairing, definition);
  return definition;
}

}  // namespace onnxtune::diffing
