#include "engine/part.h"

namespace onnxtune::engine {

std::vector<std::string> crossing(const graph::Graph& graph, const graph::Wiring& wiring,
                                  size_t position) {
  std::vector<std::string> values;
  const auto add_if_needed = [&](const std::string& value) {
    const std::span<const size_t> readers = wiring.readers(value);
    if (wiring.is_output(value) || (!readers.empty() && readers.back() >= position)) {
      values.push_back(value);
    }
  };
  for (const ValueInfo& input : graph.inputs) add_if_needed(input.name);
  for (const graph::Node& node : std::span(graph.nodes).first(position)) {
    std::ranges::for_each(node.outputs, add_if_needed);
  }
  return values;
}

Values input_values(const graph::Graph& graph, const Tensors& feed) {
  Values values;
  for (size_t i = 0; i < feed.size(); ++i) values[graph.inputs[i].name] = feed[i];
  return values;
}

std::vector<ValueInfo> as_inputs(const Values& values) {
  std::vector<ValueInfo> inputs;
  for (const auto& [name, value] : values)
    inputs.push_back({.name = name, .type = value.type(), .dims = std::vector<Dim>(value.rank())});
  return inputs;
}

Part::Part(const graph::Model& model, const std::vector<ValueInfo>& given,
           std::vector<std::string> wanted, const Engine& engine)
    : wanted_(std::move(wanted)) {
  for (const std::string& name : wanted_) {
    if (!std::ranges::contains(given, name, &ValueInfo::name)) outputs_.push_back(name);
  }
  if (outputs_.empty()) return;
  graph::Model part = extract(model, given, outputs_);
  inputs_ = value_names(part.graph.inputs);
  try {
    session_ = engine.load(part, 1);
  } catch (const EngineError&) {
    // A cut gives ranks to values that had none in the whole model. The runtime then infers more
    // shapes, and some wrongly, as for GroupQueryAttention with Q, K and V in one tensor.
    for (ValueInfo& input : part.graph.inputs) input.dims.reset();
    session_ = engine.load(part, 1);
  }
}

Values Part::run(const Values& given) const {
  Tensors feed;
  for (const std::string& name : inputs_) feed.push_back(given.at(name));
  const Tensors results = session_ ? session_->run(feed) : Tensors();
  Values next;
  // Copies, so that the session's memory can go when the session does.
  for (size_t i = 0; i < results.size(); ++i) next[outputs_[i]] = results[i].detached();
  for (const std::string& name : wanted_) {
    if (!next.contains(name)) next[name] = given.at(name);
  }
  return next;
}

}  // namespace onnxtune::engine
