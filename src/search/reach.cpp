#include "search/reach.h"

namespace onnxtune {
namespace {

Model with_scrambled_weight(Model model, const Layer& layer) {
  const std::span<const float> weight = layer.weight.values<float>();
  std::vector<float> scrambled(weight.rbegin(), weight.rend());
  for (float& value : scrambled) value = 0.25F - value;
  edit_each_graph(model.graph, [&](Graph& graph, const std::string& scope) {
    if (scope != layer.scope) return;
    graph.constants[layer.weight_name] = Tensor(layer.weight.shape(), scrambled);
  });
  return model;
}

}  // namespace

void keep_unreached_in_float(Network& network, const Dataset& data, const Samples& samples,
                             const Engine& engine, Context& context) {
  if (!std::ranges::any_of(network.layers, &Layer::in_body)) return;
  const auto intact = engine.load(network.model, 1);
  std::vector<uint8_t> unreached(network.layers.size());
  context.begin_stage("checking branches", network.layers.size());
  context.run_steps(network.layers.size(), [&](size_t i) {
    if (!network.layers[i].in_body) return;
    const auto scrambled = engine.load(with_scrambled_weight(network.model, network.layers[i]), 1);
    const auto same_outputs = [&](size_t sample) {
      const Tensors feed = data.feed(sample);
      return std::ranges::equal(intact->run(feed), scrambled->run(feed), {}, &Tensor::bytes,
                                &Tensor::bytes);
    };
    unreached[i] = std::ranges::all_of(samples, same_outputs) ? 1 : 0;
  });

  std::vector<std::string> names;
  for (size_t i = 0; i < unreached.size(); ++i) {
    if (unreached[i] == 0) continue;
    network.layers[i].keep_in_float("no sample reaches it");
    names.push_back(network.layers[i].id);
  }
  if (names.empty()) return;
  context.warn(text("no sample reaches {}, left in float: {}", counted(names.size(), "layer"),
                    join_some(names)));
}

}  // namespace onnxtune
