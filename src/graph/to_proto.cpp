#include <utility>

#include "base/tensor_proto.h"
#include "graph/proto.h"

namespace onnxtune::graph {
namespace {

void restore(google::protobuf::MessageLite& message, const std::string& encoded) {
  ensure(message.ParseFromString(encoded), "fields that we encoded ourselves");
}

void write_value_info(const ValueInfo& info, onnx::ValueInfoProto& proto) {
  restore(proto, info.extras);
  proto.set_name(info.name);
  if (info.type == DataType::kUndefined) return;
  auto& tensor = *proto.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(std::to_underlying(info.type));
  if (!info.dims) return;
  auto& shape = *tensor.mutable_shape();
  for (const Dim& dim : *info.dims) {
    auto& written = *shape.add_dim();
    if (dim.fixed()) written.set_dim_value(dim.size);
    if (!dim.fixed() && !dim.symbol.empty()) written.set_dim_param(dim.symbol);
    if (!dim.denotation.empty()) written.set_denotation(dim.denotation);
  }
}

struct AttributeWriter {
  onnx::AttributeProto* proto;

  void operator()(int64_t value) const {
    proto->set_type(onnx::AttributeProto::INT);
    proto->set_i(value);
  }
  void operator()(float value) const {
    proto->set_type(onnx::AttributeProto::FLOAT);
    proto->set_f(value);
  }
  void operator()(const std::string& value) const {
    proto->set_type(onnx::AttributeProto::STRING);
    proto->set_s(value);
  }
  void operator()(const std::vector<int64_t>& values) const {
    proto->set_type(onnx::AttributeProto::INTS);
    proto->mutable_ints()->Add(values.begin(), values.end());
  }
  void operator()(const std::vector<float>& values) const {
    proto->set_type(onnx::AttributeProto::FLOATS);
    proto->mutable_floats()->Add(values.begin(), values.end());
  }
  void operator()(const Tensor& tensor) const {
    proto->set_type(onnx::AttributeProto::TENSOR);
    write_header(tensor, *proto->mutable_t());
    proto->mutable_t()->set_raw_data(tensor.bytes());
  }
  void operator()(const OpaqueAttribute& opaque) const { restore(*proto, opaque.encoded); }
};

void write_graph(const Graph& graph, onnx::GraphProto& proto, const ExternalWriter& write_external,
                 bool is_main);

void write_node(const Node& node, onnx::NodeProto& proto, const ExternalWriter& write_external) {
  if (!node.name.empty()) proto.set_name(node.name);
  if (!node.domain.empty()) proto.set_domain(node.domain);
  if (!node.overload.empty()) proto.set_overload(node.overload);
  if (!node.doc.empty()) proto.set_doc_string(node.doc);
  proto.set_op_type(node.op);
  for (const std::string& input : node.inputs) proto.add_input(input);
  for (const std::string& output : node.outputs) proto.add_output(output);
  for (const auto& [name, value] : node.attributes) {
    onnx::AttributeProto* attribute = proto.add_attribute();
    std::visit(AttributeWriter{attribute}, value);
    attribute->set_name(name);
  }
  for (const Body& body : node.bodies) {
    onnx::AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(body.attribute);
    attribute.set_type(onnx::AttributeProto::GRAPH);
    write_graph(body.graph, *attribute.mutable_g(), write_external, false);
  }
}

void write_graph(const Graph& graph, onnx::GraphProto& proto, const ExternalWriter& write_external,
                 bool is_main) {
  restore(proto, graph.extras);
  proto.set_name(graph.name.empty() ? "graph" : graph.name);
  for (const ValueInfo& input : graph.inputs) write_value_info(input, *proto.add_input());
  for (const ValueInfo& output : graph.outputs) write_value_info(output, *proto.add_output());
  for (const Node& node : graph.nodes) write_node(node, *proto.add_node(), write_external);

  for (const auto& [name, tensor] : graph.constants) {
    onnx::TensorProto& constant = *proto.add_initializer();
    constant.set_name(name);
    write_header(tensor, constant);
    if (const auto location =
            write_external ? write_external(name, tensor, is_main) : std::nullopt) {
      constant.set_data_location(onnx::TensorProto::EXTERNAL);
      const auto add = [&](const char* key, const std::string& value) {
        auto& entry = *constant.add_external_data();
        entry.set_key(key);
        entry.set_value(value);
      };
      add("location", location->file);
      if (const std::optional<size_t> offset = location->offset) {
        add("offset", std::to_string(*offset));
        add("length", std::to_string(tensor.bytes().size()));
      }
    } else {
      constant.set_raw_data(tensor.bytes());
    }
  }
  for (const auto& [name, opaque] : graph.opaque_constants) {
    if (opaque.sparse) {
      restore(*proto.add_sparse_initializer(), opaque.encoded);
    } else {
      restore(*proto.add_initializer(), opaque.encoded);
    }
  }
}

}  // namespace

onnx::ModelProto to_proto(const Model& model, const ExternalWriter& write_external) {
  onnx::ModelProto proto;
  restore(proto, model.extras);
  proto.set_ir_version(model.ir_version);
  for (const auto& [domain, version] : model.opsets) {
    auto& opset = *proto.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  write_graph(model.graph, *proto.mutable_graph(), write_external, true);
  return proto;
}

}  // namespace onnxtune::graph
