#include "data/image/config.h"

#include <cmath>

#include "base/error.h"
#include "data/image/settings.h"
#include "data/image/transformers.h"

namespace onnxtune::data {
namespace {

ConfigKind kind_of_config(const Json& config) {
  // The first files of timm had its keys at the top.
  if (config.contains("pretrained_cfg") ||
      (config.contains("architecture") && config.contains("input_size")))
    return ConfigKind::kTimm;
  if (config.contains("sampling_rate") || config.contains("feature_size"))
    return ConfigKind::kAudioProcessor;
  return config.is_object() && processor_name(config).empty() ? ConfigKind::kOther
                                                              : ConfigKind::kNamedProcessor;
}

template <typename Value>
Value timm_choice(const ImageSettings& settings, const char* key,
                  std::initializer_list<std::pair<std::string_view, Value>> choices) {
  for (const auto& [name, value] : choices) {
    if (settings.at(key) == name) return value;
  }
  settings.refuse(key);
}

/// These are all the keys that timm's evaluation reads; its others describe the weights.
ImageRecipe timm_recipe(const Json& config) {
  const Json& own = config.contains("pretrained_cfg") ? config["pretrained_cfg"] : config;
  if (!own.is_object()) ImageSettings(config).refuse("pretrained_cfg");
  Json values = parse_json(R"({"input_size": [3, 224, 224], "interpolation": "bicubic",
      "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225],
      "crop_pct": 0.875, "crop_mode": "center"})");
  for (const auto& [key, value] : own.items()) {
    if (!value.is_null()) values[key] = value;
  }
  const ImageSettings settings(std::move(values));

  ImageRecipe recipe{{255, settings.per_channel("mean", -1e6), settings.per_channel("std", 1e-6)}};
  std::tie(recipe.channels, recipe.framing.sides) = settings.input_size("input_size");
  recipe.fit.crop_share = settings.number("crop_pct", 0.1, 2);
  recipe.fit.how = timm_choice<Resize>(
      settings, "crop_mode",
      {{"center", Resize::kCrop}, {"squash", Resize::kStretch}, {"border", Resize::kLetterbox}});
  for (size_t i = 0; i < recipe.fit.letterbox.size(); ++i) {
    const double mean = recipe.scaling.mean[i % recipe.scaling.mean.size()];
    recipe.fit.letterbox[i] = static_cast<uint8_t>(std::rint(255 * std::clamp(mean, 0.0, 1.0)));
  }
  using enum Interpolation;
  recipe.filter = timm_choice<Interpolation>(settings, "interpolation",
                                             {{"nearest", kNearest},
                                              {"box", kBox},
                                              {"bilinear", kBilinear},
                                              {"hamming", kHamming},
                                              {"bicubic", kBicubic},
                                              {"lanczos", kLanczos}});
  if (settings.has("test_input_size")) {
    recipe.test_size = {
        settings.input_size("test_input_size").second,
        settings.number(settings.has("test_crop_pct") ? "test_crop_pct" : "crop_pct", 0.1, 2)};
  }
  return recipe;
}

}  // namespace

ConfigKind config_kind(const fs::path& path) {
  try {
    return kind_of_config(parse_json(read_text(path)));
  } catch (const InputError&) {
    return ConfigKind::kNamedProcessor;  // It only matters if the samples are images.
  }
}

ImageRecipe parse_image_config(const std::string& contents, const fs::path& model_config) {
  const Json config = parse_json(contents);
  const ConfigKind kind = kind_of_config(config);
  if (!config.is_object() || kind == ConfigKind::kAudioProcessor)
    throw input_error("is not the config of an image processor");
  if (kind == ConfigKind::kTimm) return timm_recipe(config);
  if (kind != ConfigKind::kOther || !is_file(model_config)) return processor_recipe(config, {});
  const std::string model = read_text(model_config);
  return processor_recipe(config, about("config.json", [&] { return parse_json(model); }));
}

ImageRecipe read_image_config(const fs::path& path) {
  const std::string contents = read_text(path);
  try {
    return parse_image_config(contents, path.parent_path() / "config.json");
  } catch (const InputError& error) {
    throw input_error(
        "{}: {}; give @preprocess and the options that refine it, or prepared .npy or .npz "
        "samples",
        path.string(), error);
  }
}

}  // namespace onnxtune::data
