#include "target/parts.h"

#include <ranges>
#include <set>

#include "target/barriers.h"

namespace onnxtune::target {
namespace {

/// Where each node of the quantized graph runs; nothing for one that goes to its readers.
std::vector<std::optional<size_t>> place_nodes(const graph::Graph& graph,
                                               const graph::Wiring& wiring,
                                               const PartIndex& part_index) {
  const graph::Flow flow(graph);
  std::vector<std::optional<size_t>> placed(graph.nodes.size());
  std::vector<size_t> earliest(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const graph::Node& node = graph.nodes[i];
    if (const auto own = part_index.find(node.name); own != part_index.end()) {
      placed[i] = earliest[i] = own->second;
      continue;
    }
    for (const std::string& value : reads(node)) {
      if (const auto source = wiring.producer(value))
        earliest[i] = std::max(earliest[i], earliest[*source]);
    }
    const auto source = wiring.producer(node.input(0));
    const bool decodes =
        node.is("DequantizeLinear") || (is_barrier(node) && source && !placed[*source]);
    if (flow.of(node) == graph::Dependence::kSamples && !decodes) placed[i] = earliest[i];
  }
  return placed;
}

}  // namespace

std::vector<GraphPart> cut(const graph::Graph& quantized, const PartIndex& part_index,
                           std::optional<size_t> converts_inputs) {
  const graph::Wiring wiring(quantized);
  const std::vector<std::optional<size_t>> placed = place_nodes(quantized, wiring, part_index);
  const std::set<std::string> given(std::from_range, value_names(quantized.inputs));
  std::map<size_t, GraphPart> open;
  const auto want = [&](size_t index, const std::string& value) {
    std::vector<std::string>& outputs = open[index].outputs;
    if (!std::ranges::contains(outputs, value)) outputs.push_back(value);
  };
  for (const ValueInfo& output : quantized.outputs) {
    const auto producer = wiring.producer(output.name);
    if (!given.contains(output.name))
      want(producer ? placed[*producer].value_or(SIZE_MAX) : SIZE_MAX, output.name);
  }

  // From the last part back, since what a part gives is what later ones ask of it.
  std::vector<GraphPart> parts;
  while (!open.empty()) {
    auto last = open.extract(std::prev(open.end()));
    GraphPart& part = parts.emplace_back(std::move(last.mapped()));
    part.index = last.key();
    std::unordered_set<std::string> seen;
    for (std::vector<std::string> values = part.outputs; !values.empty();) {
      const std::string value = std::move(values.back());
      values.pop_back();
      if (!seen.insert(value).second) continue;
      if (given.contains(value)) part.inputs.push_back(value);
      const auto producer = wiring.producer(value);
      if (!producer) continue;
      const graph::Node& node = quantized.nodes[*producer];
      const size_t index = placed[*producer].value_or(part.index);
      ensure(index <= part.index, "that no part needs a later one");
      if (index == part.index ||
          (part.index == converts_inputs && !part_index.contains(node.name))) {
        values.append_range(std::views::reverse(reads(node)));
      } else {
        part.inputs.push_back(value);
        want(index, value);
      }
    }
  }
  std::ranges::reverse(parts);
  return parts;
}

graph::Model model_of(const GraphPart& part, const graph::Model& whole,
                      const std::function<ValueInfo(const std::string&)>& describe) {
  std::vector<ValueInfo> inputs;
  for (const std::string& name : part.inputs) inputs.push_back(describe(name));
  graph::Model model = extract(whole, inputs, part.outputs);
  for (ValueInfo& output : model.graph.outputs) output = describe(output.name);
  return model;
}

std::vector<PartModel> split_model(const graph::Model& quantized, const ShapedModel& original,
                                   const Target& target, const Partition& placed) {
  // The host's first round shares a part with the conversion of the inputs, and its last with that
  // of the outputs.
  const size_t stride = placed.segments.size() + 1;
  const auto index_of = [&](const Placement& place) {
    return place.round * stride + place.segment.value_or(0);
  };
  size_t last = 0;
  for (size_t i = 0; i < original.nodes().size(); ++i) {
    if (original.computes(i)) last = std::max(last, placed.placements[i].round);
  }
  PartIndex part_index;
  std::map<size_t, size_t> segments;
  for (size_t i = 0; i < original.nodes().size(); ++i) {
    const Placement& place = placed.placements[i];
    if (!original.computes(i)) continue;
    part_index[original.nodes()[i].name] =
        !place.segment && place.round == last ? SIZE_MAX : index_of(place);
    if (place.segment) segments[index_of(place)] = *place.segment;
  }
  std::optional<size_t> converts_inputs;
  if (!segments.empty() && target.input_type == DataType::kFloat)
    converts_inputs = segments.begin()->first;

  const ShapedModel shaped(quantized);
  const auto describe = [&](const std::string& value) {
    // Inference stops at an operator of another domain.
    ValueInfo info = (shaped.info(value).dims ? shaped : original).info(value);
    if (info.type == DataType::kUndefined) info = shaped.info(value);
    if (info.type == DataType::kUndefined)
      throw input_error("@split: the type of '{}', at a border, cannot be inferred", value);
    info.name = value;
    return info;
  };
  std::vector<PartModel> models;
  for (const GraphPart& part : cut(quantized.graph, part_index, converts_inputs)) {
    models.push_back({model_of(part, quantized, describe)});
    if (!segments.contains(part.index)) continue;
    models.back().segment = segments.at(part.index);
    models.back().model = for_target(std::move(models.back().model), target);
  }
  return models;
}

}  // namespace onnxtune::target
