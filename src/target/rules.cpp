#include "target/rules.h"

#include <array>

#include "target/parameters.h"

namespace onnxtune::target {
namespace {

/// The first thing that one rule has against a node.
struct Refusal {
  Stage stage = Stage::kAttribute;
  std::string found;
  std::vector<std::string> taken;  ///< What it would take instead.
  size_t passed = 0;               ///< How many of the rule's tests came before.
};

Refusal open_size(const ValueInfo& value) {
  return {Stage::kShape,
          text("'{}' is {}", value.name, describe(value)),
          {text("only a known size there, which @shape may give")}};
}

ValueInfo named_info(const ShapedModel& model, const std::string& value) {
  ValueInfo info = model.info(value);
  info.name = value;
  return info;
}

std::optional<Refusal> check_dims(const ValueInfo& value, std::string_view side,
                                  const AllowedDims& allowed) {
  if (!value.dims) return open_size(value);
  const std::vector<Dim>& dims = *value.dims;
  if (dims.size() != allowed.size())
    return Refusal{
        Stage::kLimit, text("{} rank {}", side, dims.size()), {text("{}", allowed.size())}};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const auto holds_it = [&](const Allowed& range) { return allows(range, dims[axis].size); };
    if (allowed[axis].empty()) continue;
    if (!dims[axis].fixed()) return open_size(value);
    if (std::ranges::any_of(allowed[axis], holds_it)) continue;
    Refusal refusal{.stage = Stage::kLimit,
                    .found = axis == 1 ? text("{} {} channels", dims[axis].size, side)
                                       : text("{} size {} on axis {}", side, dims[axis].size, axis),
                    .passed = axis};
    for (const Allowed& range : allowed[axis]) refusal.taken.append_range(choices_of("", range));
    return refusal;
  }
  return std::nullopt;
}

/// A type that is not known passes: inside bodies, none is.
std::optional<Refusal> check_types(const OperatorRule& rule, const graph::Node& node,
                                   const ShapedModel& model) {
  std::vector types{model.info(node.input(node.is("Where") ? 1 : 0)).type};
  if (node.is("Cast")) types.push_back(static_cast<DataType>(node.attribute<int64_t>("to", 0)));
  if (node.is("CastLike")) types.push_back(model.info(node.input(1)).type);
  for (const DataType type : types) {
    if (type == DataType::kUndefined || rule.takes(type)) continue;
    Refusal refusal{Stage::kType, text("{} on {}", node.op, to_string(type))};
    for (const DataType taken : rule.types) refusal.taken.push_back(to_string(taken));
    return refusal;
  }
  return std::nullopt;
}

std::optional<Refusal> check_limits(const ValueInfo& value, const Limits& limits,
                                    bool static_shapes) {
  Refusal open = open_size(value);
  if (static_shapes && !value.is_fixed()) return open;
  if (!limits.rank && !limits.channels && !limits.size) return std::nullopt;
  if (!value.dims) return open;
  const std::vector<Dim>& dims = *value.dims;
  const auto over = [](const std::string& found, int64_t most) {
    return Refusal{Stage::kLimit, found, {text("at most {}", most)}};
  };
  if (limits.rank && std::ssize(dims) > *limits.rank)
    return over(text("rank {}", dims.size()), *limits.rank);
  for (size_t axis = 1; axis < dims.size(); ++axis) {
    const std::optional<int64_t>& most = axis == 1 ? limits.channels : limits.size;
    if (!most) continue;
    if (!dims[axis].fixed()) return open;
    if (dims[axis].size <= *most) continue;
    return over(axis == 1 ? text("{} channels", dims[axis].size)
                          : text("size {} on axis {}", dims[axis].size, axis),
                *most);
  }
  return std::nullopt;
}

std::optional<Refusal> check_parameters(const OperatorRule& rule, const graph::Node& node,
                                        const ShapedModel& model) {
  for (size_t i = 0; i < rule.parameters.size(); ++i) {
    const auto& [name, allowed] = rule.parameters[i];
    const Json value = parameter_of(node, model, name);
    if (allows(allowed, value) || allows_by_name(allowed, name, value, node, model)) continue;
    return Refusal{Stage::kAttribute,
                   text("{} {}", name == "kernel_shape" ? "kernel" : name, value_text(name, value)),
                   choices_of(name, allowed), i};
  }
  return std::nullopt;
}

std::optional<Refusal> check_slots(const OperatorRule& rule, const graph::Node& node,
                                   const ShapedModel& model) {
  for (const size_t slot : rule.constant_inputs) {
    if (model.flow().is_activation(node.input(slot)))
      return Refusal{Stage::kAttribute, text("input {} is computed", slot), {"only a constant"}};
  }
  const size_t most = rule.max_outputs.value_or(SIZE_MAX);
  for (size_t slot = most; slot < node.outputs.size(); ++slot) {
    if (!node.outputs[slot].empty())
      return Refusal{Stage::kAttribute,
                     text("it gives output {}", slot),
                     {text("only the first {}", counted(most, "output"))}};
  }
  return std::nullopt;
}

std::optional<Refusal> check_activations(const OperatorRule& rule, const graph::Node& node,
                                         const ShapedModel& model, bool static_shapes) {
  std::vector<std::string> values = model.activations(node);
  values.append_range(node.outputs);
  std::erase(values, "");
  for (const std::string& value : values) {
    if (!model.flow().is_activation(value)) continue;
    if (auto refusal = check_limits(named_info(model, value), rule.limits, static_shapes))
      return refusal;
  }
  return std::nullopt;
}

std::optional<Refusal> check_rule(const OperatorRule& rule, const graph::Node& node,
                                  const ShapedModel& model, bool static_shapes) {
  constexpr size_t kTestsInACheck = 1000;
  const auto dims = [&](const std::optional<AllowedDims>& allowed, std::string_view side,
                        const std::vector<std::string>& values) -> std::optional<Refusal> {
    if (!allowed || values.empty()) return std::nullopt;
    return check_dims(named_info(model, values.front()), side, *allowed);
  };
  std::array checks{check_parameters(rule, node, model),
                    check_slots(rule, node, model),
                    check_types(rule, node, model),
                    dims(rule.input_dims, "input", node.inputs),
                    dims(rule.output_dims, "output", node.outputs),
                    check_activations(rule, node, model, static_shapes)};
  size_t passed = 0;
  for (std::optional<Refusal>& refusal : checks) {
    if (refusal) {
      refusal->passed += passed;
      return refusal;
    }
    passed += kTestsInACheck;
  }
  return std::nullopt;
}

/// False if the rule is only for a model's first or last nodes, and this is not one.
bool is_in_place(const OperatorRule& rule, const graph::Node& node, const ShapedModel& model) {
  const graph::Wiring& wiring = model.wiring();
  const auto is_made = [&](const std::string& value) { return wiring.producer(value).has_value(); };
  const auto only_leaves = [&](const std::string& value) {
    return wiring.is_output(value) && wiring.readers(value).empty();
  };
  return !(rule.first && std::ranges::any_of(model.activations(node), is_made)) &&
         (!rule.last || std::ranges::all_of(node.outputs, only_leaves));
}

/// The refusal of the rule that passed the most tests. It lists what every rule that failed the
/// same test would take.
Objection nearest_of(const std::vector<Refusal>& refusals) {
  const Refusal& nearest = *std::ranges::max_element(refusals, {}, &Refusal::passed);
  std::vector<std::string> taken;
  for (const Refusal& refusal : refusals) {
    for (const std::string& choice : refusal.taken) {
      if (refusal.found == nearest.found && refusal.passed == nearest.passed &&
          !std::ranges::contains(taken, choice))
        taken.push_back(choice);
    }
  }
  return {nearest.stage, text("{}; the target takes {}", nearest.found, join(taken))};
}

}  // namespace

std::string_view to_string(Stage stage) {
  return std::array{"opset", "operator", "attribute", "type",   "shape",
                    "limit", "pattern",  "format",    "island", "probe"}
      .at(std::to_underlying(stage));
}

std::string qualified_op(const graph::Node& node) {
  return node.domain.empty() ? node.op : text("{}.{}", node.domain, node.op);
}

Admission admit(const graph::Node& node, const ShapedModel& model, const Target& target) {
  if (const int64_t opset = model.model().opset();
      node.domain.empty() && !allows(target.opset, opset)) {
    return {.objection = {Stage::kOpset, text("it is written in opset {}; the target takes {}",
                                              opset, join(choices_of("", target.opset)))}};
  }
  const std::span<const OperatorRule> rules = target.rules_for(qualified_op(node));
  if (rules.empty())
    return {.objection = {Stage::kOperator, text("the target has no {}", qualified_op(node))}};
  Admission admission{
      .objection = {Stage::kPattern, text("the target takes {} only as the {} layer", node.op,
                                          rules.front().first ? "first" : "last")}};
  std::vector<Refusal> refusals;
  for (const OperatorRule& rule : rules) {
    if (!is_in_place(rule, node, model)) continue;
    if (const auto refusal = check_rule(rule, node, model, target.static_shapes)) {
      refusals.push_back(*refusal);
    } else {
      admission.rules.push_back(&rule);
    }
  }
  if (!refusals.empty()) admission.objection = nearest_of(refusals);
  for (const graph::Body& body : node.bodies) {
    for (const graph::Node& inner : body.graph.nodes) {
      if (admission.rules.empty() || model.flow().of(inner) != graph::Dependence::kSamples)
        continue;
      Admission found = admit(inner, model, target);
      if (!found.rules.empty()) continue;
      found.objection.inner = text("/{}/{}{}", body.attribute, inner.name, found.objection.inner);
      return found;
    }
  }
  return admission;
}

std::optional<Objection> objection_to_added(const graph::Node& node, const ShapedModel& model,
                                            const Target& target) {
  const bool converts = node.named({"QuantizeLinear", "DequantizeLinear", "Cast"});
  const bool is_folded =
      model.flow().of(node) == graph::Dependence::kConstants && !node.is("DequantizeLinear");
  const std::span<const OperatorRule> rules = target.rules_for(qualified_op(node));
  if (rules.empty() && (converts || is_folded)) return std::nullopt;
  if (rules.empty())
    return Objection{Stage::kOperator,
                     text("{}, which the target does not have", qualified_op(node))};
  std::vector<Refusal> refusals;
  for (const OperatorRule& rule : rules) {
    // Where the node will stand is not known yet.
    if (rule.needs_neighbours() && !(is_folded && rule.types.empty())) continue;
    const auto refusal = is_folded ? check_types(rule, node, model)
                                   : check_rule(rule, node, model, target.static_shapes);
    if (!refusal) return std::nullopt;
    refusals.push_back(*refusal);
  }
  if (refusals.empty())
    return Objection{Stage::kPattern,
                     text("{}, which the target takes only in other places", node.op)};
  Objection nearest = nearest_of(refusals);
  if (nearest.stage != Stage::kType) nearest.reason = text("{} with {}", node.op, nearest.reason);
  return nearest;
}

}  // namespace onnxtune::target
