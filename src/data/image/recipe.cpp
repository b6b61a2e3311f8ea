#include "data/image/recipe.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "data/image/config.h"

namespace onnxtune::data {
namespace {

ImageRecipe yolo_recipe(Scaling scaling, FitStyle style) {
  return {.scaling = std::move(scaling),
          .framing = {.sides = Sides{640, 640}},
          .fit = {.how = Resize::kLetterbox, .style = style},
          .filter = Interpolation::kOpencv};
}

ImageRecipe preset_recipe(Preprocess name) {
  switch (name) {
    case Preprocess::kImagenet:
      return {.scaling = {255, {0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}},
              .framing = {.sides = Sides{224, 224}},
              .fit = {.crop_share = 224.0 / 256}};
    case Preprocess::kInception: return {{255, {0.5F}, {0.5F}}};
    case Preprocess::kCaffe: return {{1, {104, 117, 123}, {1}, true}};
    case Preprocess::kUnit: return {{255}};
    case Preprocess::kYolox: return yolo_recipe({.bgr = true}, FitStyle::kYolox);
    case Preprocess::kYolo: return yolo_recipe({255}, FitStyle::kUltralytics);
    case Preprocess::kRaw: break;
  }
  return {};
}

void refine_scaling(Scaling& scaling, const ImageOptions& options) {
  if (options.bgr && !scaling.bgr) {
    scaling.bgr = true;
    std::ranges::reverse(scaling.mean);
    std::ranges::reverse(scaling.deviation);
  }
  const std::vector<float>& mean = options.mean;
  const std::vector<float>& deviation = options.deviation;
  if (!mean.empty()) scaling.mean = mean;
  if (!deviation.empty()) scaling.deviation = deviation;

  const auto finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(mean, finite) || !std::ranges::all_of(deviation, finite) ||
      std::ranges::min(scaling.deviation) <= 0) {
    throw input_error("@mean must be finite, and @std finite and above 0");
  }
  const std::string origin = options.preprocess
                                 ? text("@preprocess {}", to_string(*options.preprocess))
                                 : options.config.string();
  const float top_mean = mean.empty() ? 0 : std::ranges::max(mean);
  const float top_deviation = deviation.empty() ? 1 : std::ranges::max(deviation);
  if (scaling.divisor > 1 && (top_mean > 1 || top_deviation > 2)) {
    throw input_error(
        "{} scales pixels to 0..1, but @mean or @std is for 0..255; use @preprocess raw with "
        "them",
        origin);
  }
  if (scaling.divisor == 1 && ((top_mean > 0 && top_mean < 1) || top_deviation < 1)) {
    throw input_error(
        "{} leaves pixels at 0..255, but @mean or @std is for 0..1; use @preprocess unit with "
        "them",
        origin);
  }
}

void refine_framing(ImageRecipe& recipe, const ImageOptions& options) {
  if (options.interpolation) recipe.filter = *options.interpolation;
  if (!options.resize && !options.crop_share) return;
  recipe.framing = {.sides = recipe.framing.sides};
  // A recipe's margin belongs to its own way of fitting.
  if (options.resize && options.resize != recipe.fit.how) {
    recipe.fit = {*options.resize};
    recipe.test_size.reset();
  }
  if (!options.crop_share) return;
  recipe.fit.crop_share = *options.crop_share;
  if (recipe.fit.crop_share != 1) recipe.fit.style = FitStyle::kTorchvision;
  recipe.test_size.reset();
}

}  // namespace

ImageRecipe image_recipe(const ImageOptions& options) {
  if (!options.preprocess && options.config.empty()) {
    throw input_error(
        "images need @preprocess imagenet, inception, caffe, unit, raw, yolox or yolo, as the "
        "model "
        "was trained; it is never guessed");
  }
  ImageRecipe recipe =
      options.preprocess ? preset_recipe(*options.preprocess) : read_image_config(options.config);
  refine_scaling(recipe.scaling, options);
  refine_framing(recipe, options);
  return recipe;
}

}  // namespace onnxtune::data
