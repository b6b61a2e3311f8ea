#include "diff/parts.h"

#include "diff/layout.h"
#include "diff/operator_groups.h"
#include "quant/equalisation.h"

namespace onnxtune::diffing {
namespace {

/// The nodes that round a fed value are copied: the originals still finish the link's own result,
/// and the copies let an engine fuse the next operator as it does in the whole model.
void redirect(graph::Graph& graph, graph::Renames renames, graph::Namer& namer) {
  for (graph::Node& node : std::exchange(graph.nodes, {})) {
    if (is_transparent(node) && renames.contains(node.inputs[0])) {
      graph.nodes.push_back(node);
      node.name = namer.fresh(node.name + ".in");
      for (std::string& output : node.outputs) {
        if (!output.empty()) output = renames[output] = namer.fresh(text("{}.in", output));
      }
    }
    rename_reads(node, renames);
    graph.nodes.push_back(std::move(node));
  }
}

/// Returns the name of `value` times `gains`, or `value` if those are undefined.
std::string scaled(graph::Graph& graph, const std::string& value, const Tensor& gains,
                   graph::Namer& namer) {
  if (!gains.defined()) return value;
  const std::string factors = namer.fresh(value + ".gains");
  graph.constants[factors] = gains;
  graph.nodes.push_back(
      {namer.fresh(value + ".mul"), "Mul", {value, factors}, {namer.fresh(value + ".g")}});
  return graph.nodes.back().outputs.front();
}

}  // namespace

Tensor in_form_of(const Tensor& value, const Tensor& other) {
  const Tensor laid_out = fit_to(value, other.shape());
  return is_floating(other.type()) ? convert(laid_out, other.type()) : laid_out;
}

Tensors Part::feed(const Trace& first, const Trace& second) const {
  Tensors tensors;
  for (const size_t input : own_inputs) tensors.push_back((of_second ? second : first).feed[input]);
  for (const StepPair& link : fed) {
    const Tensor& value = first.steps[link.first];
    tensors.push_back(of_second ? in_form_of(value, second.steps[link.second]) : value);
  }
  return tensors;
}

Part cut_out(const LinkedModels& models, const PartRequest& request) {
  const Outline& outline = (request.of_second ? models.second : models.first).outline();
  const Trace& trace = request.of_second ? models.second_trace : models.first_trace;
  const auto step_of = [&](size_t link) {
    return request.of_second ? models.links[link].steps.second : models.links[link].steps.first;
  };
  Part part{.model = outline.model, .of_second = request.of_second};
  graph::Graph& graph = part.model.graph;
  graph::Namer namer(graph);
  const auto gains_of = [&](size_t link) {
    const std::map<size_t, Tensor>& gains = models.equalisation.gains;
    return request.of_second && gains.contains(step_of(link)) ? gains.at(step_of(link)) : Tensor();
  };
  graph::Renames renames;
  std::vector<std::string> inputs;
  const std::vector<graph::Node> nodes = std::exchange(graph.nodes, {});
  for (size_t link = 0; link < request.cut_before; ++link) {
    const std::string& entry = outline.steps[step_of(link)].entry;
    renames[entry] =
        scaled(graph, inputs.emplace_back(namer.fresh(entry + ".in")), gains_of(link), namer);
  }
  graph.nodes.append_range(nodes);
  redirect(graph, renames, namer);
  graph.outputs.clear();
  for (const size_t link : request.outputs)
    graph.outputs.push_back({scaled(graph, outline.steps[step_of(link)].value,
                                    quant::inverse_gains(gains_of(link)), namer),
                             trace.steps[step_of(link)].type()});
  prune(graph);

  const graph::Wiring wiring(graph);
  const std::vector<ValueInfo> own = std::exchange(graph.inputs, {});
  for (size_t i = 0; i < own.size(); ++i) {
    if (wiring.readers(own[i].name).empty()) continue;
    graph.inputs.push_back(own[i]);
    part.own_inputs.push_back(i);
  }
  for (size_t link = 0; link < request.cut_before; ++link) {
    const std::string& name = inputs[link];
    if (wiring.readers(name).empty()) continue;
    const StepPair& steps = part.fed.emplace_back(models.links[link].steps);
    const Tensor& own_form = trace.steps[step_of(link)];
    const Tensor& shaped = models.fits(steps) ? own_form : models.first_trace.steps[steps.first];
    graph.inputs.push_back(
        {name, own_form.type(),
         request.fixed_shapes ? fixed_dims(shaped.shape()) : std::vector<Dim>(shaped.rank())});
  }
  return part;
}

}  // namespace onnxtune::diffing
