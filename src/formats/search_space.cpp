#include "formats/search_space.h"

#include <algorithm>
#include <array>

#include "base/indices.h"
#include "formats/defaults.h"

namespace onnxtune::formats {
namespace {

/// Why a layer can take no format at all; empty if it can.
std::string float_reason(const quant::Layer& layer) {
  if (layer.kept) return "it is to be kept in float";
  if (!layer.finite) return "its weight holds NaN or infinity";
  if (layer.is_fake_quantized() && !layer.learnt.defined())
    return "the model quantizes it, but not for all its readers with the same constant scales";
  // Rounded, such a value can become infinite, and its error does.
  if (layer.largest > 1e15F) return "it holds huge values, as masks do";
  if (layer.largest > 0 && layer.largest < 1e-15F) return "its values are too small to scale";
  return {};
}

/// Both stand for the learnt codes, and give the same file.
constexpr std::array kLearntFormats{Format::kInt8, Format::kW8};

}  // namespace

SearchSpace::SearchSpace(const quant::Network& network)
    : obstacles_(network.layers.size()), partners_(indices(size())) {
  for (size_t i = 0; i < size(); ++i) {
    const quant::Layer& layer = network.layers[i];
    keep_in_float(i, float_reason(layer));
    if (layer.learnt.defined())
      allow_only(i, kLearntFormats, "it keeps the integers and scales that it was trained with");
    for (const Format format : quantized_formats()) {
      if (!layer.learnt.defined()) forbid(i, format, Schemes::at(format).refuses(layer, network));
      if (!network.target->has(format))
        forbid(i, format, text("the target has no {}", to_string(format)));
    }
  }
  for (const Format format : quantized_formats()) Schemes::at(format).constrain(network, *this);
}

std::vector<Format> SearchSpace::choices(size_t layer) const {
  std::vector<Format> formats = quantized_formats();
  std::erase_if(formats, [&](Format format) { return !allows(layer, format); });
  return formats;
}

bool SearchSpace::any_allows(Format format) const {
  return std::ranges::contains(uniform_plan(format), format);
}

bool SearchSpace::can_widen(size_t layer, Format format) const {
  return quant::is_static(format) && !quant::is_wide(format) && allows(layer, kWideFallback);
}

std::vector<Format> SearchSpace::formats_with(Arithmetic arithmetic) const {
  std::vector<Format> formats = quantized_formats();
  std::erase_if(formats, [&](Format format) {
    return info_of(format).arithmetic != arithmetic || !any_allows(format);
  });
  return formats;
}

quant::Plan SearchSpace::uniform_plan(Format format) const {
  quant::Plan plan;
  for (size_t i = 0; i < size(); ++i) plan.push_back(allows(i, format) ? format : Format::kFp32);
  return plan;
}

quant::Plan SearchSpace::widest_static_plan() const {
  quant::Plan plan;
  for (size_t i = 0; i < size(); ++i) {
    const std::vector<Format> formats = choices(i);
    const auto found = std::ranges::find_if(formats, quant::is_static);
    plan.push_back(found == formats.end() ? Format::kFp32 : *found);
  }
  return plan;
}

void SearchSpace::assign(quant::Plan& plan, size_t layer, Format format) const {
  plan[layer] = format;
  if (quant::mixes_rows(format)) plan[partner(layer)] = format;
}

quant::Plan SearchSpace::single_plan(size_t layer, Format format) const {
  quant::Plan plan(size(), Format::kFp32);
  assign(plan, layer, format);
  return plan;
}

void SearchSpace::forbid(size_t layer, Format format, const std::string& reason) {
  if (allows(layer, format)) obstacles_[layer][format] = reason;
}

void SearchSpace::forbid_if(size_t layer, const std::function<bool(const FormatInfo&)>& is_meant,
                            const std::string& reason) {
  for (const Format format : quantized_formats()) {
    if (is_meant(info_of(format))) forbid(layer, format, reason);
  }
}

void SearchSpace::allow_only(size_t layer, std::span<const Format> formats,
                             const std::string& reason) {
  for (const Format format : quantized_formats()) {
    if (!std::ranges::contains(formats, format)) forbid(layer, format, reason);
  }
}

void SearchSpace::keep_on_host(size_t layer, const std::string& reason) {
  obstacles_[layer] = {};
  keep_in_float(layer, reason);
}

void SearchSpace::pair(size_t first, size_t second) {
  std::swap(partners_[first], partners_[second]);
}

}  // namespace onnxtune::formats
