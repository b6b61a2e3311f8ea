#include "target/rules.h"

#include <array>

#include "graph/libonnx.h"

namespace onnxtune {
namespace {

Json attribute_json(const Attribute& attribute) {
  const auto to_json = []<typename T>(const T& value) -> Json {
    if constexpr (std::is_same_v<T, Tensor>) {
      if (!value.is_plain() || value.size() > 64) return "a tensor";
      const std::vector<double> numbers(std::from_range, numbers_of(value));
      return value.rank() == 0 ? Json(numbers[0]) : Json(numbers);
    } else if constexpr (std::is_same_v<T, OpaqueAttribute>) {
      return "of another kind";
    } else {
      return value;
    }
  };
  return std::visit(to_json, attribute);
}

std::vector<Dim> dims_of(const ShapedModel& model, const std::string& value) {
  return model.info(value).dims.value_or(std::vector<Dim>());
}

Shape kernel_of(const Node& node, const ShapedModel& model) {
  Shape kernel = node.attribute("kernel_shape", Shape());
  const std::vector<Dim> weight = dims_of(model, node.input(1));
  for (size_t axis = kernel.size() + 2; axis < weight.size(); ++axis)
    kernel.push_back(weight[axis].size);
  return kernel;
}

/// As auto_pad makes them; null where that depends on a size that is left open.
Json implied_pads(const Node& node, const ShapedModel& model, const Shape& kernel) {
  const size_t axes = kernel.size();
  Shape pads(2 * axes);
  const auto mode = node.attribute<std::string>("auto_pad", "");
  if (!mode.starts_with("SAME")) return pads;
  const std::vector<Dim> input = dims_of(model, node.input(0));
  const Shape strides = node.attribute("strides", Shape(axes, 1));
  const Shape dilations = node.attribute("dilations", Shape(axes, 1));
  if (node.is("ConvTranspose") || input.size() != axes + 2 || strides.size() != axes ||
      dilations.size() != axes)
    return {};
  for (size_t i = 0; i < axes; ++i) {
    if (strides[i] < 1 || (strides[i] > 1 && !input[i + 2].fixed())) return {};
    const int64_t last_step = strides[i] == 1 ? 1 : (input[i + 2].size - 1) % strides[i] + 1;
    const int64_t total = std::max<int64_t>(0, (kernel[i] - 1) * dilations[i] + 1 - last_step);
    pads[i] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    pads[axes + i] = total - pads[i];
  }
  return pads;
}

/// Of an attribute or a constant input, with the specification's default; null if it has none.
Json parameter_of(const Node& node, const ShapedModel& model, const std::string& name) {
  if (const auto own = node.attributes.find(name); own != node.attributes.end())
    return attribute_json(own->second);
  const int64_t opset = model.model().opset();
  if (const auto slot = input_named(node, opset, name)) {
    if (node.input(*slot).empty()) return {};
    const Tensor* constant = model.model().graph.constant(node.input(*slot));
    return constant ? attribute_json(*constant) : Json("computed");
  }
  if (const auto usual = default_attribute(node, opset, name)) return attribute_json(*usual);
  Shape kernel = kernel_of(node, model);
  if (kernel.empty()) return {};
  if (name == "kernel_shape") return kernel;
  if (name == "strides" || name == "dilations") return Shape(kernel.size(), 1);
  if (name == "output_padding") return Shape(kernel.size(), 0);
  return name == "pads" ? implied_pads(node, model, kernel) : Json();
}

/// Numbers are equal if they are as float32, which is how models store them.
bool same_value(const Json& a, const Json& b) {
  if (a.is_number() && b.is_number()) return a.get<float>() == b.get<float>();
  if (a.is_array() && b.is_array()) return std::ranges::equal(a, b, same_value);
  return a.is_array() && a.size() == 1 ? same_value(a[0], b) : a == b;
}

bool allows(const Allowed& allowed, const Json& value) {
  if (allowed.values.is_array())
    return std::ranges::any_of(allowed.values,
                               [&](const Json& one) { return same_value(value, one); });
  if (value.is_array())
    return std::ranges::all_of(value, [&](const Json& one) { return allows(allowed, one); });
  if (!value.is_number()) return false;
  const auto number = value.get<float>();
  return number >= static_cast<float>(allowed.min.value_or(number)) &&
         number <= static_cast<float>(allowed.max.value_or(number));
}

std::string value_text(const std::string& name, const Json& value) {
  if (value.is_string()) return value;
  if (value.is_number()) return text("{:g}", value.get<double>());
  if (!value.is_array()) return value.is_null() ? "none" : value.dump();
  std::vector<std::string> parts;
  for (const Json& part : value) parts.push_back(value_text(name, part));
  const bool per_axis = name == "kernel_shape" || name == "strides" || name == "dilations";
  return per_axis ? join(parts, "x") : text("[{}]", join(parts));
}

std::vector<std::string> choices_of(const std::string& name, const Allowed& allowed) {
  std::vector<std::string> choices;
  for (const Json& value : allowed.values) choices.push_back(value_text(name, value));
  if (allowed.min && allowed.max) {
    choices.push_back(*allowed.min == *allowed.max
                          ? text("{:g}", *allowed.min)
                          : text("{:g} to {:g}", *allowed.min, *allowed.max));
  } else if (allowed.min || allowed.max) {
    choices.push_back(text("at {} {:g}", allowed.min ? "least" : "most",
                           allowed.min.value_or(allowed.max.value_or(0))));
  }
  return choices;
}

/// The first thing that one rule has against a node.
struct Refusal {
  Stage stage = Stage::kAttribute;
  std::string found;
  std::vector<std::string> taken;  ///< What it would take instead.
  size_t passed = SIZE_MAX;        ///< How many of its parameters were as it wants them.
};

bool is_depthwise_group(const Node& node, const ShapedModel& model, const Json& group) {
  const std::vector<Dim> weight = dims_of(model, node.input(1));
  return weight.size() > 2 && weight[1].size == 1 && group == weight[0].size;
}

std::optional<Refusal> check_limits(const ValueInfo& value, const Limits& limits,
                                    bool static_shapes) {
  Refusal open{Stage::kShape,
               text("'{}' is {}", value.name, describe(value)),
               {"only a known size there, which --shape may give"}};
  if (static_shapes && !(value.dims && std::ranges::all_of(*value.dims, &Dim::fixed))) return open;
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

std::optional<Refusal> check_rule(const OperatorRule& rule, const Node& node,
                                  const ShapedModel& model, bool static_shapes) {
  for (size_t i = 0; i < rule.parameters.size(); ++i) {
    const auto& [name, allowed] = rule.parameters[i];
    const Json value = parameter_of(node, model, name);
    if (allows(allowed, value) ||
        (name == "group" && allows(allowed, "depthwise") && is_depthwise_group(node, model, value)))
      continue;
    return Refusal{Stage::kAttribute,
                   text("{} {}", name == "kernel_shape" ? "kernel" : name, value_text(name, value)),
                   choices_of(name, allowed), i};
  }
  for (const size_t slot : rule.constant_inputs) {
    if (model.flow().is_activation(node.input(slot)))
      return Refusal{Stage::kAttribute, text("input {} is computed", slot), {"only a constant"}};
  }
  std::vector<std::string> values = model.activations(node);
  values.append_range(node.outputs);
  std::erase(values, "");
  for (const std::string& value : values) {
    ValueInfo info = model.info(value);
    info.name = value;
    if (auto refusal = check_limits(info, rule.limits, static_shapes)) return refusal;
  }
  return std::nullopt;
}

/// That of the rule which got furthest, with the choices of all that stopped at the same thing.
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
  return std::array{"operator", "attribute", "shape",  "limit",
                    "pattern",  "format",    "island", "probe"}
      .at(std::to_underlying(stage));
}

std::string qualified_op(const Node& node) {
  return node.domain.empty() ? node.op : text("{}.{}", node.domain, node.op);
}

Admission admit(const Node& node, const ShapedModel& model, const Target& target) {
  auto rules = target.operators.find(qualified_op(node));
  if (rules == target.operators.end()) rules = target.operators.find("*");
  if (rules == target.operators.end())
    return {.objection = {Stage::kOperator, text("the target has no {}", qualified_op(node))}};
  Admission admission{
      .objection = {Stage::kPattern, text("the target takes {} only as the first layer", node.op)}};
  std::vector<Refusal> refusals;
  const bool is_first = std::ranges::none_of(
      model.activations(node),
      [&](const std::string& value) { return model.wiring().producer(value).has_value(); });
  for (const OperatorRule& rule : rules->second) {
    if (rule.first && !is_first) continue;
    if (const auto refusal = check_rule(rule, node, model, target.static_shapes)) {
      refusals.push_back(*refusal);
    } else {
      admission.rules.push_back(&rule);
    }
  }
  if (!refusals.empty()) admission.objection = nearest_of(refusals);
  for (const Body& body : node.bodies) {
    for (const Node& inner : body.graph.nodes) {
      if (admission.rules.empty() || model.flow().of(inner) != Dependence::kSamples) continue;
      Admission found = admit(inner, model, target);
      if (!found.rules.empty()) continue;
      found.objection.inner = text("/{}/{}{}", body.attribute, inner.name, found.objection.inner);
      return found;
    }
  }
  return admission;
}

}  // namespace onnxtune
