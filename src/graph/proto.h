#pragma once

// The bridge to protobuf. It is slow to compile: only load, save and libonnx's passes include it.

#include <onnx/onnx_pb.h>

#include <functional>
#include <optional>

#include "graph/graph.h"

namespace onnxtune::graph {

/// Returns the bytes of a tensor that is stored outside the message. `size` is what its shape
/// needs, or nothing if we do not know its type.
using ExternalReader =
    std::function<Bytes(const onnx::TensorProto& tensor, std::optional<size_t> size)>;

/// Moves the weights out of `proto`. Stored shapes of inner values are dropped, since they go
/// stale. Throws InputError if a tensor's size disagrees with its shape.
Model from_proto(onnx::ModelProto proto, const ExternalReader& read_external);

struct Location {
  std::string file;
  std::optional<size_t> offset;
};

/// Offered every constant. A location returned means that the caller keeps the bytes, and the
/// message only refers to them.
using ExternalWriter = std::function<std::optional<Location>(
    const std::string& name, const Tensor& tensor, bool in_main_graph)>;

onnx::ModelProto to_proto(const Model& model, const ExternalWriter& write_external = {});

/// The value under `key` in a tensor's external_data, or "".
std::string external_field(const onnx::TensorProto& tensor, std::string_view key);

/// Constants up to this size stay in the message, because shape inference may need their values.
constexpr size_t kInlineBytes = 1024;

}  // namespace onnxtune::graph
