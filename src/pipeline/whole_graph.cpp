#include "pipeline/whole_graph.h"

#include "graph/join.h"

namespace onnxtune::pipeline {
namespace {

constexpr const char* kDecoderTokens = "decoder_input_ids";

graph::Model without_cache(graph::Model decoder) {
  graph::Graph& graph = decoder.graph;
  if (const auto choice = std::ranges::find(graph.inputs, DecoderInput::kHasPast, decoder_input);
      choice != graph.inputs.end())
    graph = else_branch_of(graph, choice->name);
  graph.outputs = {graph.outputs.at(logits_output(graph.outputs))};
  prune(graph);
  const graph::Wiring wiring(graph);
  std::erase_if(graph.inputs,
                [&](const ValueInfo& input) { return wiring.readers(input.name).empty(); });
  graph.extras.clear();
  return decoder;
}

/// Adds nodes that give the mask a one for each entry of the first two axes of `like`.
void add_ones(graph::Graph& graph, const ValueInfo& mask, const std::string& like) {
  const std::string& name = mask.name;
  graph.constants[name + ".axes"] = vector_tensor(Shape{0, 1});
  graph.nodes.insert(
      graph.nodes.begin(),
      {{name + ".Shape", "Shape", {like}, {name + ".shape"}},
       {name + ".Gather", "Gather", {name + ".shape", name + ".axes"}, {name + ".sizes"}},
       {name + ".Ones",
        "ConstantOfShape",
        {name + ".sizes"},
        {name},
        {{"value", convert(vector_tensor(Shape{1}), mask.type)}}}});
}

}  // namespace

graph::Model whole_graph(std::span<const graph::Model> graphs, bool has_encoder) {
  if (!has_encoder) {
    graph::Model decoder = without_cache(graphs[0]);
    decoder.graph.inputs = graphs[0].graph.inputs;
    return decoder;
  }
  graph::Model encoder = graphs[0];
  graph::Model decoder = without_cache(graphs[1]);
  graph::Renames kept;
  std::string encoder_mask;
  for (const ValueInfo& input : encoder.graph.inputs) {
    kept[input.name] = input.name;
    if (input.name.contains("mask")) encoder_mask = input.name;
  }
  rename_values(encoder.graph, "encoder:", kept);
  encoder.graph.extras.clear();

  const std::string encoded = encoder.graph.outputs.front().name;
  graph::Renames links{{decoder.graph.outputs.front().name, "logits"}};
  for (const ValueInfo& input : decoder.graph.inputs) {
    const DecoderInput use = decoder_input(input);
    if (use == DecoderInput::kIds) links[input.name] = kDecoderTokens;
    if (use == DecoderInput::kEncoded) links[input.name] = encoded;
    if (use == DecoderInput::kEncoderMask && !encoder_mask.empty())
      links[input.name] = encoder_mask;
  }
  const std::vector<ValueInfo> given = decoder.graph.inputs;
  rename_values(decoder.graph, "decoder:", links);
  const std::vector<ValueInfo> renamed = std::exchange(decoder.graph.inputs, {});
  for (size_t i = 0; i < given.size(); ++i) {
    const DecoderInput use = decoder_input(given[i]);
    if (links.contains(given[i].name)) {
      decoder.graph.inputs.push_back(renamed[i]);
    } else if (use == DecoderInput::kMask || use == DecoderInput::kEncoderMask) {
      add_ones(decoder.graph, renamed[i], use == DecoderInput::kMask ? kDecoderTokens : encoded);
    } else {
      throw input_error("nothing is known to fill its decoder's input '{}', which is {}",
                        given[i].name, describe(given[i]));
    }
  }
  return joined(std::move(encoder), decoder);
}

}  // namespace onnxtune::pipeline
