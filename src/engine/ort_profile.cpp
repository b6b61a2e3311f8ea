#include "engine/ort_profile.h"

#include <cmath>
#include <set>
#include <utility>

#include "base/http.h"
#include "base/json.h"

namespace onnxtune::engine {

graph::Model with_plain_names(graph::Model model) {
  std::set<std::string> opaque;  // Their names are inside their encoded bytes, and must stay.
  for_each_graph(model.graph, [&](const graph::Graph& graph, const std::string&) {
    for (const auto& [name, constant] : graph.opaque_constants) opaque.insert(name);
  });
  const auto encode = [&](std::string& name) {
    if (!opaque.contains(name)) name = escape_url_path(name);
  };
  edit_each_graph(model.graph, [&](graph::Graph& graph, const std::string&) {
    for (ValueInfo& input : graph.inputs) encode(input.name);
    for (ValueInfo& output : graph.outputs) encode(output.name);
    for (graph::Node& node : graph.nodes) {
      node.name = escape_url_path(node.name);
      std::ranges::for_each(node.inputs, encode);
      std::ranges::for_each(node.outputs, encode);
    }
    for (const auto& [name, tensor] : std::exchange(graph.constants, {}))
      graph.constants[escape_url_path(name)] = tensor;
  });
  return model;
}

std::vector<NodeTime> read_profile(const fs::path& path) {
  const Json events = Json::parse(read_file(path).view, nullptr, /*allow_exceptions=*/false);
  if (!events.is_array()) throw engine_error("ONNX Runtime wrote a profile that is not JSON");
  constexpr std::string_view kSuffix = "_kernel_time";
  std::vector<NodeTime> nodes;
  std::map<std::string, double> this_run;
  for (const Json& event : events) {
    std::string name = event.value("name", "");
    if (name == "model_run") {
      for (NodeTime& node : nodes)
        node.seconds = std::min(node.seconds, std::exchange(this_run[node.name], 0));
    }
    const std::string op = event.value("/args/op_name"_json_pointer, "");
    if (!name.ends_with(kSuffix) || op == "If" || op == "Loop" || op == "Scan") continue;
    name.resize(name.size() - kSuffix.size());
    if (name.starts_with("fused ")) name.erase(0, 6);
    if (!this_run.contains(name)) nodes.push_back({name, INFINITY, op});
    this_run[name] += event.value("dur", 0.0) / 1e6;
  }
  // The runtime stops recording after a million events, perhaps within the first run.
  for (NodeTime& node : nodes) {
    if (std::isinf(node.seconds)) node.seconds = this_run[node.name];
    node.name = unescape_url(node.name);
  }
  return nodes;
}

}  // namespace onnxtune::engine
