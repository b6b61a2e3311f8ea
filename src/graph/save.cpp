#include "graph/save.h"

#include <google/protobuf/io/coded_stream.h>

#include <climits>

#include "base/hash.h"
#include "base/tensor_proto.h"
#include "graph/proto.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

std::string encode(const onnx::ModelProto& proto) {
  const size_t size = proto.ByteSizeLong();
  if (size > INT_MAX) {
    throw input_error("the result would take {}, and one ONNX file holds at most 2 GB",
                      byte_count(size));
  }
  return proto.SerializeAsString();
}

/// What a length-delimited field with a one-byte tag takes.
size_t field_size(size_t payload) {
  return 1 + google::protobuf::io::CodedOutputStream::VarintSize64(payload) + payload;
}

}  // namespace

std::string serialize(const Model& model) { return encode(to_proto(model)); }

size_t serialized_size(const Model& model) {
  Model rest = model;
  rest.graph.constants.clear();
  onnx::ModelProto proto = to_proto(rest);

  size_t graph_size = proto.graph().ByteSizeLong();
  for (const auto& [name, tensor] : model.graph.constants) {
    onnx::TensorProto header;
    header.set_name(name);
    write_header(tensor, header);
    graph_size += field_size(header.ByteSizeLong() + field_size(tensor.bytes().size()));
  }
  proto.clear_graph();
  return proto.ByteSizeLong() + field_size(graph_size);
}

std::string fingerprint(const Model& model) {
  const Skeleton skeleton = to_skeleton(model);
  uint64_t hash = hash_bytes(skeleton.encoded);
  for (const Tensor& constant : skeleton.constants) {
    hash = hash_bytes(constant.bytes(), hash);
    constant.release_pages();
  }
  return hash_name(hash);
}

Skeleton to_skeleton(const Model& model) {
  // A runtime drops constants that nothing reads, and then cannot be handed their values.
  const Wiring wiring(model.graph);
  Skeleton skeleton;
  skeleton.encoded = encode(to_proto(
      model,
      [&](const std::string& name, const Tensor& tensor, bool main) -> std::optional<Location> {
        if (!main || tensor.bytes().size() <= kInlineBytes || wiring.readers(name).empty())
          return std::nullopt;
        skeleton.names.push_back(name);
        skeleton.constants.push_back(tensor);
        // The checker looks for a file unless the location starts with '#'.
        return Location{"#mem"};
      }));
  return skeleton;
}

}  // namespace onnxtune::graph
