#pragma once

#include <algorithm>

#include "formats/packing.h"
#include "quant/smoothing.h"

namespace onnxtune::formats {

/// The codes that a layer's integer kernels take, if the target gives it that many bits.
inline quant::WeightRange integer_range(const quant::Layer& layer, const quant::Network& network,
                                        int bits) {
  const graph::WeightLayout& layout = layer.layout;
  const auto sums_alike = [&](const quant::WeightUse& use) {
    return use.looks_up ||
           (use.layout && use.layout->transposed == layout.transposed &&
            use.layout->columns == layout.columns && use.layout->taps == layout.taps);
  };
  // With an odd number of input channels, which two meet depends on the kernel.
  const bool paired = network.target->weights.pairs && bits == 7 &&
                      layout.columns / layout.taps % 2 == 0 &&
                      std::ranges::all_of(layer.uses, sums_alike);
  return {quant::weight_limit(paired ? 8 : bits), layer.integer_scales(), {}, paired};
}

/// int8 codes that integer kernels read as they are.
struct IntegerWeights : Scheme {
  using Scheme::Scheme;

  /// Why the kernels cannot serve one of the weight's readers; empty if they can.
  virtual std::string obstacle(const quant::WeightUse& use, const quant::Layer& layer,
                               const quant::Network& network) const = 0;

  std::string refuses(const quant::Layer& layer, const quant::Network& network) const override {
    // Lookups in a table that is also multiplied by read the same codes, decoded at load.
    const bool serves_lookups = !layer.nodes.empty() && network.target->takes_everything() &&
                                network.target->weights.is_signed;
    for (const quant::WeightUse& use : layer.uses) {
      if (use.looks_up && serves_lookups) continue;
      if (std::string reason = obstacle(use, layer, network); !reason.empty()) return reason;
    }
    return {};
  }

  std::string is_dominated(const quant::Layer& layer, std::span<const Format> choices,
                           SearchAim aim) const override {
    if (layer.learnt.defined() && std::ranges::contains(choices, Format::kW8))
      return "w8 gives the same file";
    if (aim.speed) return {};
    if (std::ranges::contains(choices, Format::kW8)) return "for size alone, w8 is better";
    return !aim.named_formats && std::ranges::contains(choices, Format::kInt8Block)
               ? "for size alone, int8-block is better"
               : "";
  }

  /// Rounds the weight as it must be for an input that is multiplied by `smoothing`, if any.
  static EncodedLayer smoothed(const quant::Layer& layer, std::span<const quant::ErrorModel> models,
                               const quant::WeightRange& range, std::vector<float> smoothing) {
    const graph::WeightLayout& layout = layer.layout;
    if (smoothing.empty()) return {round_per_channel(layer.weight, layout, models, range)};
    std::vector<quant::ErrorModel> scaled;
    for (const quant::ErrorModel& model : models) {
      scaled.push_back(smoothed_model(
          model, std::span(smoothing).subspan(scaled.size() * layout.columns, layout.columns)));
    }
    return {.weight = round_per_channel(quant::smoothed_weight(layer.weight, layout, smoothing),
                                        layout, scaled, range),
            .smoothing = std::move(smoothing)};
  }

  void decode(const quant::Layer& layer, const EncodedLayer& encoded, size_t channel,
              std::span<float> row) const override {
    const size_t first = channel / layer.layout.rows * row.size();
    for (size_t column = 0; column < row.size(); ++column) {
      const float factor = encoded.smoothing.empty() ? 1 : encoded.smoothing[first + column];
      row[column] = factor * scaled_code(layer, encoded.weight, channel, column);
    }
  }

  size_t bytes(const quant::Layer& layer, const quant::Network& /*network*/,
               const EncodedLayer& encoded) const override {
    return encoded.code_bytes() + 9 * encoded.weight.scales.size() + 18 * layer.weight_name.size() +
           300;
  }
};

}  // namespace onnxtune::formats
