#include "formats/encode.h"

#include "base/indices.h"
#include "formats/defaults.h"
#include "quant/segments.h"

namespace onnxtune::formats {
namespace {

ByFormat<std::optional<EncodedLayer>> encode_layer(const quant::Network& network,
                                                   const SearchSpace& space, size_t index,
                                                   const quant::Hessian* hessian,
                                                   const Encodings& activations,
                                                   const EncodingCache& cache) {
  const quant::Layer& layer = network.layers[index];
  const graph::WeightLayout& layout = layer.layout;
  const quant::ErrorUse use =
      layer.is_looked_up() ? quant::ErrorUse::kTable : quant::ErrorUse::kPlain;
  std::vector<quant::ErrorModel> models;
  ByFormat<std::optional<EncodedLayer>> encoded;
  const auto round = [&](Format format) {
    while (models.size() < layout.groups) {
      models.push_back(hessian ? error_model(*hessian, models.size(), use)
                               : quant::uniform_error_model(layout.columns));
    }
    const Scheme& scheme = Schemes::at(format);
    const std::optional<Format> twin = scheme.encodes_like();
    if (twin && encoded[*twin]) return encoded[*twin].value_or(EncodedLayer());
    return scheme.encode(layer, network, {hessian, models, activations.params, activations.gains});
  };
  for (const Format format : formats_to_encode(space, index)) {
    EncodedLayer& own = encoded[format].emplace(
        cache ? cache(index, format, [&] { return round(format); }) : round(format));
    if (is_heavy(network.model)) page_out(own);
  }
  layer.weight.release_pages();
  return encoded;
}

}  // namespace

std::vector<Format> formats_to_encode(const SearchSpace& space, size_t layer) {
  const bool needs_probe = std::ranges::any_of(space.choices(layer), [](Format format) {
    return quant::is_static(format) || info_of(format).is_packed();
  });
  std::vector<Format> formats = quantized_formats();
  std::erase_if(formats, [&](Format format) {
    return !space.allows(layer, format) && (!needs_probe || format != kProbeFormats.front());
  });
  return formats;
}

const EncodedLayer& Encodings::of(size_t layer, Format format) const {
  const std::optional<EncodedLayer>& encoded = layers.at(layer)[format];
  if (!encoded) throw std::logic_error("a plan uses a format that was not encoded");
  return *encoded;
}

EncodedLayer placeholder_encoding(const quant::Layer& layer, const quant::Network& network,
                                  Format format) {
  if (!info_of(format).computes_in_integers() || quant::is_block(format) ||
      quant::is_device_table(layer, *network.target)) {
    const std::vector models(layer.layout.groups, quant::uniform_error_model(layer.layout.columns));
    return Schemes::at(format).encode(layer, network,
                                      {.models = models, .params = {}, .gains = {}});
  }
  return {{.codes = Tensor(layer.weight.shape(), std::vector<int8_t>(layer.weight.size())),
           .scales = std::vector(layer.integer_scales(), 1.0F)}};
}

void page_out(EncodedLayer& encoded) {
  for (Tensor* part : {&encoded.weight.codes, &encoded.scale_codes}) {
    if (part->defined()) *part = paged_out(*part);
  }
}

Encodings encode(const quant::Network& network, const SearchSpace& space,
                 quant::Statistics statistics, exec::Executor& executor,
                 const EncodingCache& cache) {
  Encodings encodings{.params = std::move(statistics.params),
                      .wide_params = std::move(statistics.wide_params),
                      .gains = std::move(statistics.gains),
                      .workload = std::move(statistics.workload)};
  encodings.layers.resize(network.layers.size());
  // The largest first, so that no thread is left with one at the end.
  std::vector<size_t> order = indices(network.layers.size());
  std::erase_if(order, [&](size_t i) { return statistics.holders[i] != statistics.own_rank; });
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return network.layers[i].weight.size(); });
  executor.begin_stage("rounding weights", order.size());
  executor.run_steps(order.size(), [&](size_t step) {
    const size_t i = order[step];
    std::optional<quant::Hessian>& hessian = statistics.hessians[i];
    encodings.layers[i] =
        encode_layer(network, space, i, hessian ? &*hessian : nullptr, encodings, cache);
    hessian.reset();
  });
  return encodings;
}

Encodings encode_by_segment(const quant::Network& network, const SearchSpace& space,
                            const data::Dataset& data, const engine::Engine& engine,
                            exec::Executor& executor, const EncodingCache& cache) {
  Encodings encodings;
  encodings.layers.resize(network.layers.size());
  executor.begin_stage("rounding weights", network.layers.size());
  const auto round = [&](const quant::SegmentHessians& layers) {
    executor.run_steps(layers.size(), [&](size_t step) {
      // The last of a block are the widest.
      const auto [i, hessian] = layers[layers.size() - 1 - step];
      encodings.layers[i] = encode_layer(network, space, i, hessian, {}, cache);
    });
  };
  encodings.workload = calibrate_by_segment(network, data, engine, executor, round);
  return encodings;
}

}  // namespace onnxtune::formats
