#include "formats/prepared.h"

#include "graph/save.h"

namespace onnxtune::formats {
namespace {

bool has_same_matrix(const quant::Layer& first, const quant::Layer& second) {
  const auto view = [](const graph::WeightLayout& layout) {
    return std::tie(layout.groups, layout.rows, layout.taps, layout.transposed, layout.scale_axis);
  };
  return first.largest == second.largest && first.weight.shape() == second.weight.shape() &&
         view(first.layout) == view(second.layout) && first.weight.bytes() == second.weight.bytes();
}

}  // namespace

GraphFile follow(quant::Network file, const quant::Network& whole, SearchSpace& space) {
  const SearchSpace own(file);
  std::vector<std::optional<size_t>> leaders(file.layers.size());
  for (size_t i = 0; i < leaders.size(); ++i) {
    const quant::Layer& layer = file.layers[i];
    const auto leader = std::ranges::find_if(
        whole.layers, [&](const quant::Layer& other) { return has_same_matrix(layer, other); });
    layer.weight.release_pages();
    if (leader == whole.layers.end()) continue;
    leader->weight.release_pages();
    const size_t index = leaders[i].emplace(leader - whole.layers.begin());
    for (const Format format : quantized_formats())
      space.forbid(index, format, own.obstacle(i, format));
  }
  return {std::move(file), std::move(leaders)};
}

std::vector<graph::Model> Prepared::build_files(const quant::Plan& plan) const {
  if (files.empty()) return {build(plan)};
  std::vector<graph::Model> models;
  for (const auto& [file, leaders] : files) {
    quant::Plan own = file.float_plan();
    Encodings shared;
    shared.layers.resize(own.size());
    for (size_t i = 0; i < own.size(); ++i) {
      const std::optional<size_t> leader = leaders[i];
      if (!leader) continue;
      own[i] = plan[*leader];
      shared.layers[i][own[i]] = encodings.layers[*leader][own[i]];
    }
    models.push_back(lower(file, shared, own));
  }
  return models;
}

size_t Prepared::copies(size_t layer) const {
  size_t count = files.empty() ? 1 : 0;
  for (const GraphFile& file : files) count += std::ranges::count(file.leaders, layer);
  return count;
}

size_t Prepared::bytes(size_t layer, Format format) const {
  return copies(layer) * layer_bytes(network, encodings, layer, format);
}

size_t Prepared::bytes(const quant::Plan& plan) const {
  size_t total = 0;
  for (const graph::Model& model : build_files(plan)) total += serialized_size(model);
  return total;
}

}  // namespace onnxtune::formats
