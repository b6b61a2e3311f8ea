#include "base/tensor_proto.h"
#include "graph/proto.h"

namespace onnxtune::graph {
namespace {

std::string standard_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

DataType data_type(int32_t number) {
  if (number < 0 || number > UINT8_MAX) throw input_error("{} is not an ONNX data type", number);
  return static_cast<DataType>(number);
}

ValueInfo read_value_info(onnx::ValueInfoProto& proto) {
  ValueInfo info{.name = proto.name()};
  if (proto.type().has_tensor_type() && proto.type().tensor_type().elem_type() != 0) {
    const auto& tensor = proto.type().tensor_type();
    info.type = data_type(tensor.elem_type());
    if (tensor.has_shape()) {
      std::vector<Dim>& dims = info.dims.emplace();
      for (const auto& dim : tensor.shape().dim()) {
        dims.push_back({.size = dim.has_dim_value() ? dim.dim_value() : -1,
                        .symbol = dim.dim_param(),
                        .denotation = dim.denotation()});
      }
    }
    proto.mutable_type()->clear_tensor_type();
  }
  const onnx::TypeProto& type = proto.type();
  info.is_container = type.has_sequence_type() || type.has_map_type() || type.has_optional_type();
  proto.clear_name();
  info.extras = proto.SerializeAsString();
  return info;
}

/// Puts their values into the external tensors of a message that stays encoded. Otherwise an engine
/// would look for the files itself, unchecked and in the current folder.
void inline_external(google::protobuf::Message& message, const ExternalReader& read_external) {
  if (message.GetDescriptor() == onnx::TensorProto::descriptor()) {
    auto& tensor = static_cast<onnx::TensorProto&>(message);
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    const size_t width = element_size(data_type(tensor.data_type()));
    const Shape shape(tensor.dims().begin(), tensor.dims().end());
    const auto size = width > 0 ? checked_byte_size(shape, width) : std::nullopt;
    tensor.set_raw_data(read_external(tensor, size).view);
    tensor.clear_external_data();
    tensor.clear_data_location();
    return;
  }
  const google::protobuf::Reflection& parts = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  parts.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated())
      inline_external(*parts.MutableMessage(&message, field), read_external);
    for (int i = 0; field->is_repeated() && i < parts.FieldSize(message, field); ++i)
      inline_external(*parts.MutableRepeatedMessage(&message, field, i), read_external);
  }
}

/// Undefined unless the type is plain; `proto` then holds its data itself.
Tensor read_tensor(onnx::TensorProto& proto, const ExternalReader& read_external) {
  const DataType type = data_type(proto.data_type());
  const bool external = proto.data_location() == onnx::TensorProto::EXTERNAL;
  if (element_size(type) == 0) {
    inline_external(proto, read_external);
    return {};
  }
  Shape shape(proto.dims().begin(), proto.dims().end());
  const std::optional<size_t> needed = checked_byte_size(shape, element_size(type));
  if (!needed) {
    throw input_error("tensor '{}' has the impossible shape {}", proto.name(), to_string(shape));
  }
  Bytes bytes = external ? read_external(proto, needed) : take_elements(proto, type);
  if (bytes.view.size() != *needed) {
    throw input_error("tensor '{}' holds {} bytes, but {} {} needs {}; the model is damaged",
                      proto.name(), bytes.view.size(), to_string(type), to_string(shape), *needed);
  }
  return {type, std::move(shape), std::move(bytes)};
}

Attribute read_attribute(onnx::AttributeProto& proto, const ExternalReader& read_external) {
  switch (proto.type()) {
    case onnx::AttributeProto::INT: return proto.i();
    case onnx::AttributeProto::FLOAT: return proto.f();
    case onnx::AttributeProto::STRING: return proto.s();
    case onnx::AttributeProto::INTS:
      return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
    case onnx::AttributeProto::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case onnx::AttributeProto::TENSOR:
      if (Tensor tensor = read_tensor(*proto.mutable_t(), read_external); tensor.defined())
        return tensor;
      [[fallthrough]];
    default:
      inline_external(proto, read_external);
      return OpaqueAttribute{proto.SerializeAsString()};
  }
}

Graph read_graph(onnx::GraphProto& proto, const ExternalReader& read_external);

Node read_node(onnx::NodeProto& proto, const ExternalReader& read_external) {
  Node node{.name = proto.name(),
            .op = proto.op_type(),
            .inputs = {proto.input().begin(), proto.input().end()},
            .outputs = {proto.output().begin(), proto.output().end()},
            .domain = standard_domain(proto.domain()),
            .overload = proto.overload()};
  for (auto& attribute : *proto.mutable_attribute()) {
    if (attribute.type() == onnx::AttributeProto::GRAPH) {
      node.bodies.push_back({attribute.name(), read_graph(*attribute.mutable_g(), read_external)});
    } else {
      node.attributes[attribute.name()] = read_attribute(attribute, read_external);
    }
  }
  return node;
}

Graph read_graph(onnx::GraphProto& proto, const ExternalReader& read_external) {
  Graph graph{.name = proto.name()};
  for (auto& input : *proto.mutable_input()) graph.inputs.push_back(read_value_info(input));
  for (auto& output : *proto.mutable_output()) graph.outputs.push_back(read_value_info(output));
  for (auto& node : *proto.mutable_node()) graph.nodes.push_back(read_node(node, read_external));
  for (auto& constant : *proto.mutable_initializer()) {
    if (Tensor tensor = read_tensor(constant, read_external); tensor.defined()) {
      graph.constants[constant.name()] = std::move(tensor);
    } else {
      graph.opaque_constants[constant.name()] = {.encoded = constant.SerializeAsString()};
    }
  }
  for (auto& sparse : *proto.mutable_sparse_initializer()) {
    inline_external(sparse, read_external);
    graph.opaque_constants[sparse.values().name()] = {sparse.SerializeAsString(), true};
  }
  onnx::GraphProto extras;
  if (!proto.doc_string().empty()) extras.set_doc_string(proto.doc_string());
  extras.mutable_metadata_props()->Swap(proto.mutable_metadata_props());
  graph.extras = extras.SerializeAsString();
  return graph;
}

}  // namespace

std::string external_field(const onnx::TensorProto& tensor, std::string_view key) {
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == key) return entry.value();
  }
  return {};
}

Model from_proto(onnx::ModelProto proto, const ExternalReader& read_external) {
  Model model{.graph = read_graph(*proto.mutable_graph(), read_external),
              .ir_version = proto.ir_version()};
  for (const auto& opset : proto.opset_import()) {
    model.opsets[standard_domain(opset.domain())] = opset.version();
  }
  proto.clear_graph();
  proto.clear_ir_version();
  proto.clear_opset_import();
  inline_external(proto, read_external);
  model.extras = proto.SerializeAsString();
  return model;
}

}  // namespace onnxtune::graph
