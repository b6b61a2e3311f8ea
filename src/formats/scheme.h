#pragma once

#include <functional>
#include <optional>

#include "base/registry.h"
#include "onnxtune/format.h"
#include "quant/calibrate.h"
#include "quant/error_model.h"
#include "quant/network.h"
#include "quant/rounding.h"

namespace onnxtune::formats {

class DecoderWriter;
class SearchSpace;
struct Lowering;

/// A layer in one format.
struct EncodedLayer {
  quant::RoundedWeight weight;
  Tensor scale_codes;    ///< For a format that rounds the scales of its blocks.
  float scale_step = 0;  ///< What a unit of those is worth.
  std::vector<float>
      smoothing;             ///< What its input is multiplied by, by group and column; or empty.
  std::vector<float> gains;  ///< Of an equalised result, by channel; empty for none.
  double input_cost = 0;  ///< What a block kernel adds to the weight's cost if it rounds its input.
  /// What is taken off the input, and its product, which is given back; empty for nothing.
  std::vector<float> centre;
  std::vector<float> centre_product;

  std::vector<float> times_gains(std::vector<float> scales) const {
    for (size_t i = 0; i < gains.size(); ++i) scales[i] *= gains[i];
    return scales;
  }
  size_t code_bytes() const { return weight.codes.bytes().size() + scale_codes.bytes().size(); }
};

/// What a layer is rounded by.
struct LayerStatistics {
  const quant::Hessian* hessian = nullptr;    ///< Of its input; null without data.
  std::span<const quant::ErrorModel> models;  ///< One for each group of the weight.
  const quant::ActivationParams& params;
  const quant::ChannelGains& gains;
};

/// What a search is after.
struct SearchAim {
  bool speed = false;
  bool named_formats = false;  ///< The user listed the formats to try.
};

/// How a format stores a layer, and computes with it. Each has a file in this folder, and the rest
/// of the program goes by its info, never by its name.
class Scheme {
 public:
  explicit Scheme(FormatInfo info) : info_(info) {}
  Scheme(const Scheme&) = delete;
  Scheme& operator=(const Scheme&) = delete;
  virtual ~Scheme() = default;

  const FormatInfo& info() const { return info_; }

  /// Why the layer cannot take this format; empty if it can.
  virtual std::string refuses(const quant::Layer& /*layer*/,
                              const quant::Network& /*network*/) const {
    return {};
  }
  /// For rules that bind several layers. It is called once all formats have had their say.
  virtual void constrain(const quant::Network& /*network*/, SearchSpace& /*space*/) const {}
  /// Why a search need not try it for a layer, given the layer's other choices; empty if it should.
  virtual std::string is_dominated(const quant::Layer& /*layer*/,
                                   std::span<const Format> /*choices*/, SearchAim /*aim*/) const {
    return {};
  }

  virtual EncodedLayer encode(const quant::Layer& layer, const quant::Network& network,
                              const LayerStatistics& statistics) const = 0;
  /// A format with the same encoding, if there is one. The two then share their codes.
  virtual std::optional<Format> encodes_like() const { return std::nullopt; }
  /// Sets `row` to the values that the runtime computes with, in place of a channel's weights.
  virtual void decode(const quant::Layer& layer, const EncodedLayer& encoded, size_t channel,
                      std::span<float> row) const = 0;
  /// About how many bytes of the file the layer takes, with its decoding nodes.
  virtual size_t bytes(const quant::Layer& layer, const quant::Network& network,
                       const EncodedLayer& encoded) const = 0;

  /// Writes the codes, and nodes that decode them under the weight's name. Returns the name of the
  /// codes that lower_graph() is to read.
  virtual std::string lower_weight(const quant::Layer& layer, const quant::Network& network,
                                   const EncodedLayer& encoded, DecoderWriter& writer) const = 0;
  /// Changes the arithmetic around the layers. It is called for every plan, after lower_weight().
  virtual void lower_graph(Lowering& /*work*/) const {}

 private:
  FormatInfo info_;
};

/// The registry of formats. An enumerator of Format is a line in it.
using Schemes = Registry<Format, Scheme>;

/// A value for each format.
template <typename T>
struct ByFormat {
  std::vector<T> values = std::vector<T>(Schemes::size());

  T& operator[](Format format) { return values[std::to_underlying(format)]; }
  const T& operator[](Format format) const { return values[std::to_underlying(format)]; }
};

}  // namespace onnxtune::formats
