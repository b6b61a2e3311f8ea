#include "graph/libonnx.h"

#include <onnx/checker.h>
#include <onnx/common/version.h>
#include <onnx/defs/schema.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>

#include <utility>

#include "graph/proto.h"
#include "graph/wiring.h"
#include "onnxtune/onnxtune.h"

// Declared here because its header defines every adapter inline, and takes minutes to analyse.
namespace onnx::version_conversion {
// NOLINTNEXTLINE(readability-identifier-naming)
ModelProto ConvertVersion(const ModelProto& mp_in, int target_version);
}  // namespace onnx::version_conversion

namespace onnxtune::graph {
namespace {

/// Runs `pass` on the model's message, with the large weights left out and put back afterwards.
template <typename Pass>
Model through_libonnx(const Model& model, const Pass& pass) {
  std::map<std::string, Tensor> detached;
  onnx::ModelProto proto = to_proto(
      model, [&](const std::string&, const Tensor& tensor, bool) -> std::optional<Location> {
        if (tensor.bytes().size() <= kInlineBytes) return std::nullopt;
        return Location{detached.emplace(text("#{}", detached.size()), tensor).first->first};
      });
  try {
    pass(proto);
  } catch (const std::runtime_error& error) {
    throw input_error("{}", error.what());
  } catch (const std::logic_error& error) {
    throw input_error("{}", error.what());
  }
  return from_proto(std::move(proto), [&](const auto& reference, std::optional<size_t>) {
    const auto found = detached.find(external_field(reference, "location"));
    if (found == detached.end()) {
      throw input_error(
          "a local function keeps tensor '{}' in another file, which is not supported",
          reference.name());
    }
    const auto tensor = std::make_shared<const Tensor>(found->second);
    return Bytes{tensor->bytes(), tensor};
  });
}

/// Before opset 11, the nearest pixel was found by rounding down when enlarging, and up when
/// shrinking. Later opsets have one rule for all axes.
std::string old_rounding(const Node& node, const Graph& graph) {
  if (node.attribute<std::string>("mode", "nearest") != "nearest") return "floor";
  const Tensor* scales = graph.constant(node.input(1));
  if (scales && scales->type() == DataType::kFloat && scales->size() > 0) {
    const auto [least, most] = std::ranges::minmax(scales->values<float>());
    if (least >= 1) return "floor";
    if (most <= 1) return "ceil";
  }
  // Scales that are computed nearly always enlarge, and the result is checked.
  if (!scales) return "floor";
  throw input_error("Resize '{}' both enlarges and shrinks", node.name);
}

/// Before opset 11, resizing measured from the corner. The converter leaves the later defaults,
/// which shift the picture.
void keep_old_resize_rules(const Model& before, Model& after) {
  std::map<std::string, std::string> roundings;
  for_each_graph(before.graph, [&](const Graph& graph, const std::string&) {
    for (const Node& node : graph.nodes) {
      if (node.is("Resize")) roundings[node.name] = old_rounding(node, graph);
    }
  });
  edit_each_graph(after.graph, [&](Graph& graph, const std::string&) {
    for (Node& node : graph.nodes) {
      if (!node.is("Resize")) continue;
      node.attributes["coordinate_transformation_mode"] = std::string("asymmetric");
      // The others were Upsample.
      node.attributes["nearest_mode"] =
          roundings.contains(node.name) ? roundings[node.name] : "floor";
    }
  });
}

/// Before opset 13, Hardmax flattened the axes from its own on, which the converter forgets.
Model with_flat_hardmax(Model model) {
  Namer namer(model.graph);
  edit_each_graph(model.graph, [&](Graph& graph, const std::string&) {
    std::vector<Node> nodes;
    for (Node& node : graph.nodes) {
      if (!node.is("Hardmax") || node.outputs.size() != 1) {
        nodes.push_back(std::move(node));
        continue;
      }
      const std::string shape = namer.fresh(node.name + ".shape");
      const std::string flat = namer.fresh(node.name + ".flat");
      const std::string hard = namer.fresh(node.name + ".hard");
      nodes.push_back({"", "Shape", node.inputs, {shape}});
      nodes.push_back(
          {"", "Flatten", node.inputs, {flat}, {{"axis", node.attribute<int64_t>("axis", 1)}}});
      nodes.push_back({node.name, "Hardmax", {flat}, {hard}, {{"axis", int64_t{1}}}});
      nodes.push_back({"", "Reshape", {hard, shape}, node.outputs});
    }
    graph.nodes = std::move(nodes);
  });
  return model;
}

const onnx::OpSchema* schema_of(const Node& node, int64_t opset) {
  return node.domain.empty() ? onnx::OpSchemaRegistry::Schema(node.op, static_cast<int>(opset), "")
                             : nullptr;
}

}  // namespace

Model inline_functions(const Model& model) {
  onnx::ModelProto header;
  if (!header.ParseFromString(model.extras) || header.functions().empty()) return model;
  return through_libonnx(model, [](onnx::ModelProto& proto) {
    onnx::checker::check_function_call_cycles(proto);
    onnx::inliner::InlineLocalFunctions(proto, /*convert_version=*/true);
  });
}

Model convert_opset(const Model& model, int64_t opset) {
  Model converted = through_libonnx(
      model.opset() < 13 ? with_flat_hardmax(model) : model, [&](onnx::ModelProto& proto) {
        proto = onnx::version_conversion::ConvertVersion(proto, static_cast<int>(opset));
      });
  if (model.opset() < 11 && opset >= 11) keep_old_resize_rules(model, converted);
  // The converter writes its own idea of the interface and drops some metadata.
  converted.graph.inputs = model.graph.inputs;
  converted.graph.outputs = model.graph.outputs;
  converted.graph.extras = model.graph.extras;
  converted.extras = model.extras;
  return converted;
}

std::vector<ValueInfo> infer_outputs(Model model) {
  for (ValueInfo& output : model.graph.outputs) output = {.name = output.name};
  const auto infer = [](onnx::ModelProto& proto) {
    onnx::shape_inference::InferShapes(
        proto, onnx::OpSchemaRegistry::Instance(),
        onnx::ShapeInferenceOptions(false, 0, /*data_prop_val=*/true));
  };
  return through_libonnx(model, infer).graph.outputs;
}

TypeRule type_rule(const Node& node, int64_t opset) {
  const onnx::OpSchema* schema = schema_of(node, opset);
  if (!schema || schema->inputs().empty() || schema->outputs().empty()) return {};
  // The last parameter may stand for any number of values.
  const auto variables = [](const auto& parameters, size_t count) {
    std::vector<std::string> names;
    for (size_t i = 0; i < count; ++i)
      names.push_back(parameters[std::min(i, parameters.size() - 1)].GetTypeStr());
    return names;
  };
  return {variables(schema->inputs(), node.inputs.size()),
          variables(schema->outputs(), node.outputs.size()),
          std::ranges::any_of(schema->outputs()[0].GetTypes(),
                              [](const std::string* type) { return *type == "tensor(float16)"; })};
}

std::optional<std::set<std::string>> parameter_names(const std::string& op) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(op);
  if (!schema) return std::nullopt;
  std::set<std::string> names;
  for (; schema; schema = onnx::OpSchemaRegistry::Schema(op, schema->SinceVersion() - 1)) {
    for (const auto& [name, attribute] : schema->attributes()) names.insert(name);
    for (const auto& input : schema->inputs()) names.insert(input.GetName());
  }
  return names;
}

std::optional<size_t> input_named(const Node& node, int64_t opset, const std::string& name) {
  const onnx::OpSchema* schema = schema_of(node, opset);
  for (size_t i = 0; schema && i < schema->inputs().size(); ++i) {
    if (schema->inputs()[i].GetName() == name) return i;
  }
  return std::nullopt;
}

std::optional<Attribute> default_attribute(const Node& node, int64_t opset,
                                           const std::string& name) {
  const onnx::OpSchema* schema = schema_of(node, opset);
  if (schema && !schema->attributes().contains(name)) {
    // An attribute that a later opset adds defaults to the earlier behaviour, except in RoiAlign.
    if (node.is("RoiAlign") && name == "coordinate_transformation_mode")
      return std::string("output_half_pixel");
    schema = schema_of(node, INT32_MAX);
  }
  if (!schema || !schema->attributes().contains(name)) return std::nullopt;
  const onnx::AttributeProto& value = schema->attributes().at(name).default_value;
  if (value.has_i()) return value.i();
  if (value.has_f()) return value.f();
  return value.has_s() ? std::optional<Attribute>(value.s()) : std::nullopt;
}

DataType contained_type(const ValueInfo& container) {
  onnx::ValueInfoProto proto;
  ensure(proto.ParseFromString(container.extras), "fields that we encoded ourselves");
  for (const onnx::TypeProto* type = &proto.type();;) {
    if (type->has_sequence_type()) {
      type = &type->sequence_type().elem_type();
    } else if (type->has_optional_type()) {
      type = &type->optional_type().elem_type();
    } else if (type->has_map_type()) {
      type = &type->map_type().value_type();
    } else {
      const int32_t number = type->tensor_type().elem_type();
      return std::in_range<uint8_t>(number) ? static_cast<DataType>(number) : DataType::kUndefined;
    }
  }
}

std::string metadata(const Model& model, const std::string& key) {
  onnx::ModelProto header;
  ensure(header.ParseFromString(model.extras), "fields that we encoded ourselves");
  for (const auto& entry : header.metadata_props()) {
    if (entry.key() == key) return entry.value();
  }
  return {};
}

void set_metadata(Model& model, const std::string& key, const std::string& value) {
  onnx::ModelProto header;
  ensure(header.ParseFromString(model.extras), "fields that we encoded ourselves");
  auto& entries = *header.mutable_metadata_props();
  const auto found =
      std::ranges::find_if(entries, [&](const auto& entry) { return entry.key() == key; });
  auto& entry = found == entries.end() ? *entries.Add() : *found;
  entry.set_key(key);
  entry.set_value(value);
  model.extras = header.SerializeAsString();
}

void check_conformance(const Model& model) {
  through_libonnx(model, [](const onnx::ModelProto& proto) {
    onnx::checker::check_model(proto, /*full_check=*/true);
  });
}

}  // namespace onnxtune::graph

namespace onnxtune {

std::string onnx_version() { return onnx::LAST_RELEASE_VERSION; }

}  // namespace onnxtune
