#pragma once

#include "formats/scheme.h"

namespace onnxtune::formats {

/// The formats that each layer of a network may take, and why not the others. fp32 is always one.
class SearchSpace {
 public:
  /// All that the layers, the formats and the target allow.
  explicit SearchSpace(const quant::Network& network);

  size_t size() const { return obstacles_.size(); }
  bool allows(size_t layer, Format format) const { return obstacle(layer, format).empty(); }
  const std::string& obstacle(size_t layer, Format format) const {
    return obstacles_[layer][format];
  }
  /// Those but fp32, in the order of quantized_formats().
  std::vector<Format> choices(size_t layer) const;
  bool any_allows(Format format) const;
  /// Whether a layer in that format has activations of 8 bits, and may have 16.
  bool can_widen(size_t layer, Format format) const;
  /// The formats of that arithmetic that some layer may take.
  std::vector<Format> formats_with(Arithmetic arithmetic) const;
  /// The layer that takes dynamic integer arithmetic together with this one; or else itself.
  size_t partner(size_t layer) const { return partners_[layer]; }

  /// `format` wherever a layer may take it, and fp32 elsewhere.
  quant::Plan uniform_plan(Format format) const;
  /// Static integer arithmetic wherever a layer may take it.
  quant::Plan widest_static_plan() const;
  /// Gives a layer the format, with any partner that it needs.
  void assign(quant::Plan& plan, size_t layer, Format format) const;
  /// The same, with fp32 elsewhere.
  quant::Plan single_plan(size_t layer, Format format) const;

  // A format that is forbidden already keeps its first reason.
  void forbid(size_t layer, Format format, const std::string& reason);
  void forbid_if(size_t layer, const std::function<bool(const FormatInfo&)>& is_meant,
                 const std::string& reason);
  void allow_only(size_t layer, std::span<const Format> formats, const std::string& reason);
  void keep_in_float(size_t layer, const std::string& reason) { allow_only(layer, {}, reason); }
  /// The same, in place of all earlier reasons.
  void keep_on_host(size_t layer, const std::string& reason);
  void pair(size_t first, size_t second);

 private:
  std::vector<ByFormat<std::string>> obstacles_;
  std::vector<size_t> partners_;
};

}  // namespace onnxtune::formats
