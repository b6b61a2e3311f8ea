#include "data/image_config.h"

#include <cmath>

#include "base/error.h"
#include "base/json.h"

namespace onnxtune {
namespace {

std::vector<float> channel_values(const Json& value) {
  return value.is_array() ? value.get<std::vector<float>>() : std::vector{value.get<float>()};
}

/// A number, {"shortest_edge": N} or {"height": H, "width": W}, as height and width.
std::pair<double, double> sides_of(const Json& size) {
  if (size.is_number()) return {size, size};
  if (size.contains("height")) return {size.at("height"), size.at("width")};
  return {size.at("shortest_edge"), size.at("shortest_edge")};
}

void read_sizes(const Json& json, ImageConfig& config) {
  if (!json.value("do_resize", true) || !json.contains("size")) return;
  auto [height, width] = sides_of(json["size"]);
  config.options.resize = Resize::kCrop;
  if (json.value("do_center_crop", json.contains("crop_size")) && json.contains("crop_size")) {
    const double resized = height;
    std::tie(height, width) = sides_of(json["crop_size"]);
    config.crop_share = height / resized;
  } else if (json.contains("crop_pct") && height < 384) {  // From 384 on, these models stretch.
    config.crop_share = json["crop_pct"];
  } else if (json["size"].contains("longest_edge")) {
    return;  // Each image keeps its own proportions.
  } else {
    config.options.resize = Resize::kStretch;
  }
  if (std::min(height, width) < 1 || std::max(height, width) > 10'000 || config.crop_share < 0.1 ||
      config.crop_share > 1) {
    throw input_error("has a size or a crop that makes no sense; give --preprocess");
  }
  config.height = static_cast<size_t>(height);
  config.width = static_cast<size_t>(width);
}

}  // namespace

ImageConfig parse_image_config(const std::string& contents) {
  Json json = Json::object();
  json.merge_patch(parse_json(contents));  // This drops the keys that are null.
  try {
    ImageConfig config;
    ImageOptions& options = config.options;
    options.preprocess = Preprocess::kUnit;
    options.mean = {0};
    options.deviation = {1};
    if (json.value("do_normalize", json.contains("image_mean"))) {
      options.mean = channel_values(json.at("image_mean"));
      options.deviation = channel_values(json.at("image_std"));
    }
    options.bgr = json.value("do_flip_channel_order", false);
    const double factor =
        json.value("do_rescale", true) ? json.value("rescale_factor", 1.0 / 255) : 1;
    if (factor == 1) options.preprocess = Preprocess::kRaw;
    if ((factor != 1 && std::abs(factor * 255 - 1) > 1e-3) || json.value("include_top", false) ||
        options.mean.empty() || options.deviation.empty()) {
      throw input_error("scales pixels in a way that is not supported; give --preprocess");
    }
    read_sizes(json, config);
    return config;
  } catch (const Json::exception& error) {
    throw input_error("is not an image preprocessor's configuration ({}); give --preprocess",
                      error.what());
  }
}

}  // namespace onnxtune
