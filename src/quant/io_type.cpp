#include "quant/io_type.h"

#include "graph/libonnx.h"
#include "quant/writer.h"

namespace onnxtune::quant {
namespace {

Tensor from_codes(const Tensor& codes, const QuantParams& quant) {
  std::vector<float> values;
  for (const char byte : codes.bytes()) {
    values.push_back(
        quant.dequantize(static_cast<uint8_t>(byte ^ (codes.type() == DataType::kInt8 ? 128 : 0))));
  }
  return {codes.shape(), std::move(values)};
}

/// Renames a value in the nodes of a graph and of its bodies, but not in the graph's interface.
void rename(graph::Graph& graph, const std::string& from, const std::string& to) {
  edit_each_graph(graph, [&](graph::Graph& part, const std::string&) {
    for (graph::Node& node : part.nodes) {
      std::ranges::replace(node.inputs, from, to);
      std::ranges::replace(node.outputs, from, to);
    }
  });
}

/// The input or output `name`, and the float value that stands for it inside the graph.
struct Port {
  std::string name;
  std::string inner;
  bool is_input;
};

void write_conversion(const Port& port, DataType type, const ActivationParams& params,
                      Writer& writer, graph::Model& model) {
  const auto& [name, inner, is_input] = port;
  if (type == DataType::kHalf) {
    writer.cast(is_input ? name : inner, is_input ? inner : name,
                is_input ? DataType::kFloat : type);
    return;
  }
  const QuantParams& quant = params.at(name);
  const std::string scale = writer.constant(name + ".scale", scalar(quant.scale));
  const std::string zero =
      writer.constant(name + ".zero_point", to_codes(scalar(0.0F), type, quant));
  const std::string between = writer.fresh(name + ".io");
  if (is_input) {
    writer.node("DequantizeLinear", {name, scale, zero}, between);
    writer.barrier(between, inner);
  } else {
    writer.barrier(inner, between);
    writer.node("QuantizeLinear", {between, scale, zero}, name);
  }
  set_metadata(model, name + ".scale", text("{}", quant.scale));
  set_metadata(model, name + ".zero_point",
               text("{}", quant.zero_point - (type == DataType::kInt8 ? 128 : 0)));
}

/// Makes an Identity of each conversion that only undoes the one before it.
void cancel_round_trips(graph::Graph& graph, DataType type,
                        const std::set<std::string>& interface) {
  const graph::Wiring wiring(graph);
  const auto source = [&](const std::string& value) -> const graph::Node* {
    auto producer = wiring.producer(value);
    while (producer && graph.nodes[*producer].is("Sum") &&
           graph.nodes[*producer].inputs.size() == 1) {
      producer = wiring.producer(graph.nodes[*producer].input(0));
    }
    return producer ? &graph.nodes[*producer] : nullptr;
  };
  const auto same_constant = [&](const graph::Node& first, const graph::Node& second, size_t slot) {
    const Tensor* a = graph.constant(first.input(slot));
    const Tensor* b = graph.constant(second.input(slot));
    return a && b && a->type() == b->type() && a->bytes() == b->bytes();
  };
  const auto casts_to = [](const graph::Node* node, DataType target) {
    return node && node->is("Cast") &&
           node->attribute<int64_t>("to", 0) == std::to_underlying(target);
  };
  for (graph::Node& node : graph.nodes) {
    const graph::Node* before = source(node.input(0));
    if (!before || (!interface.contains(before->input(0)) && !interface.contains(node.outputs[0])))
      continue;
    // lower_half() gives that ending to the half values that it makes.
    const bool from_half = interface.contains(before->input(0)) || before->input(0).ends_with(".h");
    const bool halves = type == DataType::kHalf && from_half &&
                        casts_to(before, DataType::kFloat) && casts_to(&node, type);
    const bool codes = before->is("DequantizeLinear") && node.is("QuantizeLinear") &&
                       same_constant(*before, node, 1) && same_constant(*before, node, 2);
    if (halves || codes) node = {node.name, "Identity", {before->input(0)}, node.outputs};
  }
}

/// A device may take no Identity on integer codes, so the value itself gets the interface's name.
void drop_copies(graph::Graph& graph) {
  const auto is_outer = [&](const std::string& name) {
    return std::ranges::contains(graph.inputs, name, &ValueInfo::name) ||
           std::ranges::contains(graph.outputs, name, &ValueInfo::name);
  };
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    if (!graph.nodes[i].is("Identity")) continue;
    const std::string from = graph.nodes[i].input(0);
    const std::string to = graph.nodes[i].outputs[0];
    if (is_outer(from) == is_outer(to) || graph.constant(from)) continue;
    graph.nodes.erase(graph.nodes.begin() + static_cast<ptrdiff_t>(i));
    is_outer(to) ? rename(graph, from, to) : rename(graph, to, from);
  }
}

class FloatIoSession final : public engine::Session {
 public:
  FloatIoSession(std::unique_ptr<engine::Session> session, const graph::Graph& original,
                 DataType type, ActivationParams params)
      : session_(std::move(session)),
        inputs_(original.inputs),
        outputs_(original.outputs),
        type_(type),
        params_(std::move(params)) {}

  engine::Runs repeat(const Tensors& feed, size_t count) const override {
    engine::Runs runs = session_->repeat(encoded(feed), count);
    Tensors& results = runs.outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      if (outputs_[i].type != DataType::kFloat) continue;
      results[i] = type_ == DataType::kHalf ? convert(results[i], DataType::kFloat)
                                            : from_codes(results[i], params_.at(outputs_[i].name));
    }
    return runs;
  }
  std::optional<results::Assignment> assignment() const override { return session_->assignment(); }

 private:
  Tensors encoded(Tensors feed) const {
    for (size_t i = 0; i < feed.size(); ++i) {
      if (inputs_[i].type != DataType::kFloat) continue;
      feed[i] = type_ == DataType::kHalf ? convert(feed[i], type_)
                                         : to_codes(feed[i], type_, params_.at(inputs_[i].name));
    }
    return feed;
  }

  std::unique_ptr<engine::Session> session_;
  std::vector<ValueInfo> inputs_;
  std::vector<ValueInfo> outputs_;
  DataType type_;
  ActivationParams params_;
};

}  // namespace

std::set<std::string> float_interface(const graph::Graph& graph) {
  std::set<std::string> names;
  for (const auto* values : {&graph.inputs, &graph.outputs}) {
    for (const ValueInfo& value : *values) {
      if (value.type == DataType::kFloat) names.insert(value.name);
    }
  }
  return names;
}

graph::Model with_io_type(graph::Model model, DataType type, const ActivationParams& params) {
  graph::Graph& graph = model.graph;
  const std::set<std::string> interface = float_interface(graph);
  graph::Namer namer(graph);
  std::map<std::string, std::string> inner;
  for (const std::string& name : interface) {
    if (graph.constant(name))
      throw input_error("@io-type cannot change '{}', which is a constant", name);
    rename(graph, name, inner[name] = namer.fresh(name + ".float"));
  }
  Writer writer(graph, namer);
  for (ValueInfo& input : graph.inputs) {
    if (input.type != DataType::kFloat) continue;
    write_conversion({input.name, inner.extract(input.name).mapped(), true}, type, params, writer,
                     model);
    input.type = type;
  }
  for (graph::Node& node : graph.nodes) writer.copy(std::move(node));
  for (ValueInfo& output : graph.outputs) {
    if (output.type != DataType::kFloat) continue;
    if (auto own = inner.extract(output.name))
      write_conversion({output.name, own.mapped(), false}, type, params, writer, model);
    output.type = type;
  }
  writer.finish();
  cancel_round_trips(graph, type, interface);
  prune(graph);
  if (type != DataType::kHalf) drop_copies(graph);
  return model;
}

std::unique_ptr<engine::Session> with_float_io(std::unique_ptr<engine::Session> session,
                                               const graph::Graph& original, DataType type,
                                               const ActivationParams& params) {
  return std::make_unique<FloatIoSession>(std::move(session), original, type, params);
}

}  // namespace onnxtune::quant
