#include "target/parameters.h"

#include "graph/libonnx.h"

namespace onnxtune::target {
namespace {

Json attribute_json(const graph::Attribute& attribute) {
  const auto to_json = []<typename T>(const T& value) -> Json {
    if constexpr (std::is_same_v<T, Tensor>) {
      if (!value.is_plain() || value.size() > 64) return "a tensor";
      const std::vector<double> numbers(std::from_range, numbers_of(value));
      return value.rank() == 0 ? Json(numbers[0]) : Json(numbers);
    } else if constexpr (std::is_same_v<T, graph::OpaqueAttribute>) {
      return "of another kind";
    } else {
      return value;
    }
  };
  return std::visit(to_json, attribute);
}

Shape kernel_of(const graph::Node& node, const ShapedModel& model) {
  Shape kernel = node.attribute("kernel_shape", Shape());
  const Shape weight = model.info(node.input(1)).sizes();
  for (size_t axis = kernel.size() + 2; axis < weight.size(); ++axis)
    kernel.push_back(weight[axis]);
  return kernel;
}

/// The pads that an auto_pad of `mode` gives; null where that depends on a size that is left open.
Json implied_pads(const graph::Node& node, const ShapedModel& model, std::string_view mode) {
  const Shape kernel = kernel_of(node, model);
  const size_t axes = kernel.size();
  Shape pads(2 * axes);
  if (!mode.starts_with("SAME")) return pads;
  const Shape input = model.info(node.input(0)).sizes();
  const Shape strides = node.attribute("strides", Shape(axes, 1));
  const Shape dilations = node.attribute("dilations", Shape(axes, 1));
  const Shape extra = node.attribute("output_padding", Shape(axes, 0));
  if (input.size() != axes + 2 || strides.size() != axes || dilations.size() != axes ||
      extra.size() != axes)
    return {};
  for (size_t i = 0; i < axes; ++i) {
    int64_t last_step = strides[i] - extra[i];
    if (!node.is("ConvTranspose") && strides[i] != 1) {
      if (strides[i] < 1 || input[i + 2] < 0) return {};
      last_step = (input[i + 2] - 1) % strides[i] + 1;
    }
    const int64_t total = std::max<int64_t>(0, (kernel[i] - 1) * dilations[i] + 1 - last_step);
    pads[i] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    pads[axes + i] = total - pads[i];
  }
  return pads;
}

/// Numbers are equal if they are as float32, which is how models store them.
bool same_value(const Json& a, const Json& b) {
  if (a.is_number() && b.is_number()) return a.get<float>() == b.get<float>();
  if (a.is_array() && b.is_array()) return std::ranges::equal(a, b, same_value);
  return a.is_array() && a.size() == 1 ? same_value(a[0], b) : a == b;
}

bool is_depthwise_group(const graph::Node& node, const ShapedModel& model, const Json& group) {
  const Shape weight = model.info(node.input(1)).sizes();
  return weight.size() > 2 && weight[1] == 1 && group == weight[0];
}

}  // namespace

Json parameter_of(const graph::Node& node, const ShapedModel& model, const std::string& name) {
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
  if (name != "pads") return {};
  return implied_pads(node, model, node.attribute<std::string>("auto_pad", ""));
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

bool allows_by_name(const Allowed& allowed, const std::string& name, const Json& value,
                    const graph::Node& node, const ShapedModel& model) {
  if (name == "group")
    return allows(allowed, "depthwise") && is_depthwise_group(node, model, value);
  if (name != "pads") return false;
  const bool is_same = node.attribute<std::string>("auto_pad", "") == "SAME_UPPER" ||
                       (!value.is_null() && value == implied_pads(node, model, "SAME_UPPER"));
  return (allows(allowed, "same") && is_same) ||
         (allows(allowed, "valid") && value == implied_pads(node, model, "VALID"));
}

}  // namespace onnxtune::target
