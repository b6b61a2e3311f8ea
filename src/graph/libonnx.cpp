#include "graph/libonnx.h"

#include <onnx/checker.h>
#include <onnx/inliner/inliner.h>

#include <set>

#include "graph/proto.h"

// Declared here because its header defines every adapter inline, and takes minutes to analyse.
namespace onnx::version_conversion {
// NOLINTNEXTLINE(readability-identifier-naming)
ModelProto ConvertVersion(const ModelProto& mp_in, int target_version);
}  // namespace onnx::version_conversion

namespace onnxtune {
namespace {

/// Runs `pass` on the model's message, with the large weights left out and put back afterwards.
template <typename Pass>
Model through_libonnx(const Model& model, const Pass& pass) {
  std::map<std::string, Tensor> detached;
  onnx::ModelProto proto = to_proto(
      model, [&](const std::string&, const Tensor& tensor, bool) -> std::optional<std::string> {
        if (tensor.bytes().size() <= kInlineBytes) return std::nullopt;
        return detached.emplace(text("#{}", detached.size()), tensor).first->first;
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

/// Before opset 11, resizing measured from the corner and rounded down. The converter leaves the
/// later defaults, which shift the picture.
void keep_old_resize_rules(const Model& before, Model& after) {
  std::set<std::string> old_style;
  for_each_graph(before.graph, [&](const Graph& graph, const std::string&) {
    for (const Node& node : graph.nodes) {
      if (node.is("Upsample") || node.is("Resize")) old_style.insert(node.name);
    }
  });
  edit_each_graph(after.graph, [&](Graph& graph, const std::string&) {
    for (Node& node : graph.nodes) {
      // The converter replaces Upsample by a new node that has no name.
      if (!node.is("Resize") || (!node.name.empty() && !old_style.contains(node.name))) continue;
      node.attributes["coordinate_transformation_mode"] = std::string("asymmetric");
      node.attributes["nearest_mode"] = std::string("floor");
    }
  });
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
  Model converted = through_libonnx(model, [&](onnx::ModelProto& proto) {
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

void check_conformance(const Model& model) {
  through_libonnx(model, [](const onnx::ModelProto& proto) {
    onnx::checker::check_model(proto, /*full_check=*/true);
  });
}

}  // namespace onnxtune
