#include "quant/encode.h"

#include "base/indices.h"
#include "exec/team.h"
#include "quant/smoothing.h"

namespace onnxtune {
namespace {

/// Leaves room in an int32 for the sum of products, and for plans that give the input a finer grid.
constexpr float kMaxBiasCode = 0x1p27F;

size_t scale_count(const Layer& layer) {
  return layer.layout.scale_axis ? layer.weight.dim(*layer.layout.scale_axis) : 1;
}

bool is_depthwise(const Node& node, const Shape& weight) {
  return node.is("Conv") && weight[0] > 1 && weight[1] == 1 &&
         node.attribute<int64_t>("group", 1) == weight[0];
}

WeightGrid int8_grid(const Layer& layer, const Network& network, const Grids& grids) {
  const Graph& graph = network.model.graph;
  WeightGrid grid{weight_limit(weight_bits(network, layer)),
                  layer.single_int8_scale ? 1 : scale_count(layer)};
  grid.least_scales.resize(grid.scales);
  for (const size_t index : layer.nodes) {
    const Node& node = graph.nodes[index];
    const Tensor* bias = graph.constant(node.input(2));
    if (!bias) continue;
    // The bias is stored in units of input scale x weight scale.
    const float input_scale = grids.at(node.input(0)).scale;
    for (size_t channel = 0; channel < bias->size(); ++channel) {
      float& least = grid.least_scales[channel % grid.scales];
      least =
          std::max(least, std::abs(bias->values<float>()[channel]) / kMaxBiasCode / input_scale);
    }
  }
  return grid;
}

std::vector<float> corrected_bias(const Layer& layer, const Tensor& bias,
                                  const EncodedLayer& encoded, const Hessian& moments) {
  const WeightLayout& layout = layer.layout;
  const std::span<const float> weight = layer.weight.values<float>();
  std::vector<double> means(layout.columns);
  std::vector<float> corrected;
  for (size_t channel = 0; channel < layout.channels(); ++channel) {
    for (size_t column = 0; channel % layout.rows == 0 && column < layout.columns; ++column) {
      means[column] = moments.mean(channel / layout.rows, column);
    }
    double value = bias.values<float>()[channel];
    for (size_t column = 0; column < layout.columns; ++column) {
      value += (weight[layout.index(channel, column)] - encoded.value(layout, channel, column)) *
               means[column];
    }
    corrected.push_back(static_cast<float>(value));
  }
  return corrected;
}

EncodedLayer encode_dynamic(const Layer& layer, const Network& network,
                            const std::optional<Hessian>& moments,
                            std::span<const ErrorModel> models) {
  const WeightLayout& layout = layer.layout;
  const Graph& graph = network.model.graph;
  const WeightGrid grid{weight_limit(network.target->weights.bits),
                        layer.single_int8_scale ? 1 : scale_count(layer)};
  EncodedLayer encoded;
  if (moments && layer.weight.rank() == 2 &&
      graph.nodes[layer.nodes.front()].attribute<int64_t>("transA", 0) == 0) {
    encoded.smoothing = smoothing_factors(layer.weight, layout, *moments, models[0]);
  }
  if (encoded.smoothing.empty()) return {round_to_int8(layer.weight, layout, models, grid)};
  const ErrorModel model = smoothed_model(models[0], encoded.smoothing);
  encoded.weight = round_to_int8(smoothed_weight(layer.weight, layout, encoded.smoothing), layout,
                                 std::span(&model, 1), grid);
  return encoded;
}

/// For the formats whose arithmetic is not in integers.
RoundedWeight round_weight(const Layer& layer, Format format, std::span<const ErrorModel> models) {
  const WeightLayout& layout = layer.layout;
  if (format == Format::kW16 || format == Format::kFp16)
    return round_to_half(layer.weight, layout, models);
  if (format == Format::kW4) return round_to_int4(layer.weight, layout, models);
  if (format == Format::kW8)
    return round_to_int8(layer.weight, layout, models, {.scales = scale_count(layer)});
  return round_to_planes(layer.weight, layout, models,
                         {format == Format::kW6 ? 31 : 511, scale_count(layer)});
}

ByFormat<std::optional<EncodedLayer>> encode_layer(const Network& network, size_t index,
                                                   const std::optional<Hessian>& moments,
                                                   const Grids& grids, const EncodingCache& cache) {
  const Layer& layer = network.layers[index];
  const Graph& graph = network.model.graph;
  const WeightLayout& layout = layer.layout;
  const Tensor* bias =
      moments ? plain_bias(graph.nodes[layer.nodes.front()], graph, layout.channels()) : nullptr;
  std::vector<ErrorModel> models;
  ByFormat<std::optional<EncodedLayer>> encoded;
  const auto round = [&](Format format) {
    while (models.size() < layout.groups) {
      models.push_back(moments ? error_model(*moments, models.size(), bias != nullptr)
                               : uniform_error_model(layout.columns));
    }
    EncodedLayer result;
    if (const auto& same = encoded[Format::kFp16]; format == Format::kW16 && same) {
      result.weight = same->weight;
    } else if (format == Format::kInt8Dynamic) {
      result = encode_dynamic(layer, network, moments, models);
    } else if (format == Format::kInt8) {
      result.weight = round_to_int8(layer.weight, layout, models, int8_grid(layer, network, grids));
    } else {
      result.weight = round_weight(layer, format, models);
    }
    if (moments && bias) result.bias = corrected_bias(layer, *bias, result, *moments);
    return result;
  };
  for (const Format format : formats_to_encode(layer)) {
    encoded[format] = cache ? cache(index, format, [&] { return round(format); }) : round(format);
  }
  return encoded;
}

}  // namespace

int weight_bits(const Network& network, const Layer& layer) {
  const WeightScheme& scheme = network.target->weights;
  const bool depthwise = std::ranges::all_of(layer.nodes, [&](size_t node) {
    return is_depthwise(network.model.graph.nodes[node], layer.weight.shape());
  });
  return depthwise ? scheme.depthwise_bits.value_or(scheme.bits) : scheme.bits;
}

std::vector<Format> formats_to_encode(const Layer& layer) {
  const auto can_take = [&](Format format) { return layer.can_take(format); };
  const bool probed_in_w8 =
      can_take(Format::kInt8) || std::ranges::any_of(kPackedFormats, can_take);
  std::vector<Format> formats;
  for (const Format format : kFormats) {
    if (format == Format::kFp32) continue;
    if (layer.can_take(format) || (format == Format::kW8 && probed_in_w8))
      formats.push_back(format);
  }
  return formats;
}

const EncodedLayer& Encodings::of(size_t layer, Format format) const {
  const std::optional<EncodedLayer>& encoded = layers.at(layer)[format];
  if (!encoded) throw std::logic_error("a plan uses a format that was not encoded");
  return *encoded;
}

EncodedLayer placeholder_encoding(const Layer& layer, Format format) {
  if (!computes_in_integers({format})) {
    const std::vector models(layer.layout.groups, uniform_error_model(layer.layout.columns));
    return {round_weight(layer, format, models)};
  }
  return {{.codes = Tensor(layer.weight.shape(), std::vector<int8_t>(layer.weight.size())),
           .scales = std::vector(layer.single_int8_scale ? 1 : scale_count(layer), 1.0F)}};
}

void page_out(RoundedWeight& weight) {
  for (Tensor* part : {&weight.codes, &weight.low_bits}) {
    if (part->defined()) *part = paged_out(*part);
  }
}

Encodings encode(const Network& network, Statistics statistics, Context& context,
                 const EncodingCache& cache) {
  Encodings encodings{.grids = std::move(statistics.grids),
                      .workload = std::move(statistics.workload)};
  encodings.layers.resize(network.layers.size());
  // The largest first, so that no thread is left with one at the end.
  std::vector<size_t> order = indices(network.layers.size());
  std::erase_if(order,
                [&](size_t i) { return statistics.holders[i] != context.executor.team().rank(); });
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return network.layers[i].weight.size(); });
  const bool large = is_large(network.model);
  context.executor.begin_stage("rounding weights", order.size());
  context.executor.run_steps(order.size(), [&](size_t step) {
    const size_t i = order[step];
    encodings.layers[i] = encode_layer(network, i, statistics.moments[i], encodings.grids, cache);
    statistics.moments[i].reset();
    if (!large) return;
    network.layers[i].weight.release_pages();
    for (std::optional<EncodedLayer>& encoded : encodings.layers[i].values) {
      if (encoded) page_out(encoded->weight);
    }
  });
  return encodings;
}

}  // namespace onnxtune
