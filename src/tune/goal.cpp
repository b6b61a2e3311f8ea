#include "tune/goal.h"

#include <algorithm>

#include "base/indices.h"
#include "base/text.h"
#include "formats/defaults.h"

namespace onnxtune::tuning {
namespace {

/// The one format that the steps begin with: the first that the user allows and a layer can take.
Format stepwise_format(const formats::SearchSpace& space, std::vector<Format> allowed) {
  std::erase(allowed, Format::kFp32);
  if (allowed.empty()) allowed.assign_range(formats::kIntegerFormats);
  const auto usable =
      std::ranges::find_if(allowed, [&](Format format) { return space.any_allows(format); });
  return usable == allowed.end() ? allowed.front() : *usable;
}

/// `by_token` says whether the layer is timed on one token at a time.
void prefer_blocks(const quant::Network& network, formats::SearchSpace& space, size_t layer,
                   bool by_token) {
  if (network.generates) {
    space.forbid_if(layer, &FormatInfo::mixes_rows,
                    text("it mixes the rows of a batch; @formats can ask for it"));
    space.forbid_if(
        layer,
        [&](const FormatInfo& info) {
          return by_token && info.arithmetic == Arithmetic::kDynamicInteger;
        },
        text("on one token, block formats are as fast; @formats can ask for it"));
  }
  if (std::ranges::none_of(space.choices(layer), quant::is_block)) return;
  space.forbid_if(
      layer, [](const FormatInfo& info) { return info.arithmetic >= Arithmetic::kHalf; },
      text("it is float again once it is loaded; @formats can ask for it"));
}

}  // namespace

void restrict_formats(const quant::Network& network, formats::SearchSpace& space, const Goal& goal,
                      const std::string& model, bool stays_packed,
                      const std::vector<bool>& by_token) {
  const bool heavy = is_heavy(network.model);
  const bool stepwise = goal.strategy == Strategy::kStepwise;
  std::vector<Format> allowed =
      stepwise ? std::vector{stepwise_format(space, goal.formats)} : goal.formats;
  if (stepwise && goal.formats.empty() && network.target->is_wide())
    allowed.push_back(formats::kWideFallback);
  for (size_t i = 0; i < space.size(); ++i) {
    if (!allowed.empty()) space.allow_only(i, allowed, goal.left_out());
    if (stepwise) continue;
    if (allowed.empty() && stays_packed) prefer_blocks(network, space, i, by_token[i]);
    const std::vector<Format> choices = space.choices(i);
    for (const Format format : choices)
      space.forbid(i, format,
                   formats::Schemes::at(format).is_dominated(
                       network.layers[i], choices, {goal.needs_speed(), !allowed.empty()}));
    if (!allowed.empty()) continue;
    space.forbid_if(
        i,
        [&](const FormatInfo& info) {
          return !info.by_default && !(stays_packed && info.is_block()) &&
                 !network.target->is_integer_only();
        },
        text("it is only tried if @formats asks for it"));
    if (heavy)
      space.forbid_if(
          i, &FormatInfo::is_packed,
          text("it takes several times the float size to load; @formats can ask for it"));
  }
  if (std::ranges::any_of(indices(space.size()),
                          [&](size_t i) { return !space.choices(i).empty(); }))
    return;
  const Format usual = network.target->has(formats::kPlainFormat) ? formats::kPlainFormat
                                                                  : network.target->formats[0];
  throw input_error(
      "{}: no layer is left to convert; for '{}', {}", model, network.layers.front().id,
      space.obstacle(0, allowed.empty() || allowed[0] == Format::kFp32 ? usual : allowed[0]));
}

}  // namespace onnxtune::tuning
