#include "formats/prepared.h"

#include "formats/standard_blocks.h"
#include "graph/save.h"
#include "graph/short_names.h"
#include "target/barriers.h"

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

std::vector<graph::Fusions> fusions_of(const FusedFiles& files) {
  return {std::from_range, std::views::transform(files, &GraphFile::fusions)};
}

GraphFile with_model(const GraphFile& file, graph::Model model, graph::Fusions fusions) {
  GraphFile other{quant::find_layers(std::move(model), file.network.kept, file.network.target)};
  other.fusions = std::move(fusions);
  other.network.stored = file.network.stored;
  const auto weight_of = [](const quant::Layer& one) { return one.scope + one.weight_name; };
  const std::vector<quant::Layer>& layers = file.network.layers;
  for (const quant::Layer& layer : other.network.layers) {
    const auto same = std::ranges::find(layers, weight_of(layer), weight_of);
    other.leaders.push_back(same == layers.end() ? std::nullopt
                                                 : file.leaders[same - layers.begin()]);
  }
  return other;
}

std::vector<GraphFile> Prepared::plain_files() const {
  if (!files.empty()) return files;
  return {{network, {std::from_range, std::views::iota(size_t{0}, network.layers.size())}}};
}

const FusedFiles& Prepared::fused_for(const quant::Plan& plan) const {
  static const FusedFiles none;
  if (quant::has_arithmetic(plan, Arithmetic::kStaticInteger) ||
      quant::has_arithmetic(plan, Arithmetic::kHalf))
    return none;
  if (std::ranges::any_of(plan, quant::is_dynamic)) return fused_dynamic;
  return std::ranges::any_of(plan, quant::is_block) ? fused_blocks : none;
}

graph::Model Prepared::build(const GraphFile& file, const quant::Plan& plan,
                             Unpacking unpacking) const {
  quant::Plan own = file.network.float_plan();
  Encodings shared;
  shared.layers.resize(own.size());
  for (size_t i = 0; i < own.size(); ++i) {
    const std::optional<size_t> leader = file.leaders[i];
    if (!leader) continue;
    own[i] = plan[*leader];
    shared.layers[i][own[i]] = encodings.layers[*leader][own[i]];
  }
  return finish_fusions(lower(file.network, shared, own, unpacking), file.fusions);
}

std::vector<graph::Model> Prepared::build_named_files(const quant::Plan& plan,
                                                      Unpacking unpacking) const {
  const std::vector<GraphFile>& fused = fused_for(plan);
  std::vector<graph::Model> models;
  for (const GraphFile& file : fused.empty() ? files : fused)
    models.push_back(build(file, plan, unpacking));
  if (models.empty()) models.push_back(build(plan, unpacking));
  for (graph::Model& model : models) model = for_target(std::move(model), *network.target);
  if (!std::ranges::any_of(plan, quant::is_block)) return models;
  for (graph::Model& model : models) model = with_standard_blocks(std::move(model));
  return models;
}

std::vector<graph::Model> Prepared::build_files(const quant::Plan& plan) const {
  std::vector<graph::Model> models = build_named_files(plan);
  // Nodes on a device, and those that the user named, are looked up by name.
  if (network.device) return models;
  std::set<std::string> kept = network.kept;
  for (const quant::Layer& layer : network.layers) kept.insert_range(layer.paths);
  for (const GraphFile& file : files) {
    for (const quant::Layer& layer : file.network.layers) kept.insert_range(layer.paths);
  }
  for (graph::Model& model : models) model = with_short_names(std::move(model), kept);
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
