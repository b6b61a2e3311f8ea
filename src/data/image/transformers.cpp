#include "data/image/transformers.h"

#include "base/error.h"
#include "data/image/framings.h"

namespace onnxtune::data {
namespace {

/// A class of transformers.
struct ProcessorClass {
  std::string_view name;         ///< Without "ImageProcessor".
  std::string_view model_types;  ///< That get it from AutoImageProcessor.
  Framing (*framing)(const ImageSettings&);
  const char* normalization;  ///< Its defaults for that; null if it never normalises.
  /// The other keys that it reads, and their defaults. It also reads those of kSharedKeys.
  const char* keys;
};

constexpr const char* kSharedKeys =
    R"("do_resize": true, "resample": 2, "do_rescale": true, "rescale_factor": 0.00392156862745098)";
constexpr const char* kHalves = R"("do_normalize": true, "image_mean": 0.5, "image_std": 0.5)";
constexpr const char* kImagenetMoments = R"("do_normalize": true,
    "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225])";
constexpr const char* kClipMoments = R"("do_normalize": true,
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711])";

constexpr const char* kDeitKeys =
    R"("size": 256, "resample": 3, "do_center_crop": true, "crop_size": 224)";
constexpr const char* kClipKeys =
    R"("size": 224, "resample": 3, "do_center_crop": true, "crop_size": 224)";
constexpr const char* kMobileNetKeys = R"("size": 256, "do_center_crop": true, "crop_size": 224)";
constexpr const char* kDetrKeys = R"("size": {"shortest_edge": 800, "longest_edge": 1333},
    "max_size": 1333, "do_pad": true, "pad_size": null)";

constexpr auto kProcessors = std::to_array<ProcessorClass>({
    {"Beit", "beit data2vec-vision", square_framing, kHalves, kDeitKeys},
    {"Bit", "bit dinov2 focalnet hiera", shortest_edge_framing, kClipMoments, kClipKeys},
    {"Blip", "blip blip-2", square_framing, kClipMoments, R"("size": 384, "resample": 3)"},
    {"ChineseCLIP", "chinese_clip", shortest_edge_framing, kClipMoments, kClipKeys},
    {"CLIP", "clip git groupvit", shortest_edge_framing, kClipMoments,
     R"("size": 224, "resample": 3, "do_center_crop": true, "crop_size": 224,
        "use_square_size": false)"},
    {"ConditionalDetr", "conditional_detr", detr_framing, kImagenetMoments, kDetrKeys},
    {"ConvNext", "convnext convnextv2 cvt regnet resnet van", convnext_framing, kHalves,
     R"("size": 384, "crop_pct": 0.875)"},
    {"DeformableDetr", "deformable_detr", detr_framing, kImagenetMoments, kDetrKeys},
    {"DeiT", "deit", square_framing, kHalves, kDeitKeys},
    {"Detr", "detr table-transformer", detr_framing, kImagenetMoments, kDetrKeys},
    {"Donut", "donut-swin", donut_framing, kHalves,
     R"("size": {"height": 2560, "width": 1920}, "do_thumbnail": true,
        "do_align_long_axis": false, "do_pad": true)"},
    {"DPT", "depth_anything dpt", dpt_framing, kHalves,
     R"("size": 384, "resample": 3, "keep_aspect_ratio": false, "ensure_multiple_of": 1,
        "do_pad": false, "size_divisor": null)"},
    {"EfficientNet", "align efficientnet", square_framing, kHalves,
     R"("size": 346, "resample": 0, "do_center_crop": false, "crop_size": 289,
        "rescale_offset": false, "include_top": true)"},
    {"GLPN", "glpn", glpn_framing, nullptr, R"("size_divisor": 32)"},
    {"Levit", "levit", levit_framing, kImagenetMoments, kClipKeys},
    {"MobileNetV1", "mobilenet_v1", shortest_edge_framing, kHalves, kMobileNetKeys},
    {"MobileNetV2", "mobilenet_v2", shortest_edge_framing, kHalves, kMobileNetKeys},
    {"MobileViT", "mobilevit mobilevitv2", shortest_edge_framing, nullptr,
     R"("size": 224, "do_center_crop": true, "crop_size": 256, "do_flip_channel_order": true)"},
    {"Owlv2", "owlv2", owlv2_framing, kClipMoments, R"("size": 960, "do_pad": true)"},
    {"OwlViT", "owlvit", square_framing, kClipMoments,
     R"("size": 768, "resample": 3, "do_center_crop": false, "crop_size": 768)"},
    {"PoolFormer", "poolformer", poolformer_framing, kImagenetMoments,
     R"("size": 224, "resample": 3, "crop_pct": 0.9, "do_center_crop": true, "crop_size": 224)"},
    {"RTDetr", "rt_detr", detr_framing, kImagenetMoments,
     R"("size": [640, 640], "do_normalize": false, "do_pad": false, "pad_size": null)"},
    {"Sam", "sam sam_hq", sam_framing, kImagenetMoments,
     R"("size": 1024, "do_pad": true, "pad_size": 1024)"},
    {"Segformer", "segformer upernet", square_framing, kImagenetMoments, R"("size": 512)"},
    {"Siglip", "siglip", square_framing, kHalves, R"("size": 224, "resample": 3)"},
    {"Swin2SR", "swin2sr", swin2sr_framing, nullptr, R"("do_pad": true, "size_divisor": 8)"},
    {"ViT", "clipseg dinat ijepa nat swiftformer swin swinv2 vit vit_mae vit_msn", square_framing,
     kHalves, R"("size": 224)"},
    {"Yolos", "yolos", yolos_framing, kImagenetMoments, kDetrKeys},
});

/// For a file that names no class, which has no defaults to go by.
constexpr ProcessorClass kUnnamed{"", "", square_framing,
                                  R"("do_normalize": true, "image_mean": null, "image_std": null)",
                                  R"("size": null, "do_center_crop": false, "crop_size": null,
                                "do_flip_channel_order": false)"};

/// Keys about annotations, masks, batches and the library, and old ones that it no longer reads.
constexpr std::string_view kIdleKeys =
    "_processor_class _valid_processor_keys default_to_square device disable_grouping "
    "do_convert_annotations do_convert_rgb do_flip_channels do_reduce_labels "
    "feature_extractor_type format image_processor_type input_data_format mask_pad_size mask_size "
    "pad_and_return_pixel_mask processor_class reduce_labels rescale return_segmentation_masks "
    "return_tensors transformers_version";

bool has_word(std::string_view words, std::string_view word) {
  return !word.contains(' ') && text(" {} ", words).contains(text(" {} ", word));
}

Json defaults_of(const ProcessorClass& processor) {
  std::vector<std::string> parts{kSharedKeys};
  if (processor.normalization) parts.emplace_back(processor.normalization);
  parts.emplace_back(processor.keys);
  return parse_json("{" + join(parts) + "}");
}

std::string text_at(const Json& config, const char* key) {
  return config.contains(key) && config[key].is_string() ? config[key].get<std::string>() : "";
}

const ProcessorClass& find_processor(const std::string& name, const std::string& model_type) {
  if (name.empty() && model_type.empty()) return kUnnamed;
  for (const ProcessorClass& processor : kProcessors) {
    if (name.empty() && has_word(processor.model_types, model_type)) return processor;
    for (const char* ending : {"ImageProcessor", "ImageProcessorFast", "FeatureExtractor"}) {
      if (name == text("{}{}", processor.name, ending)) return processor;
    }
  }
  if (name.empty()) {
    throw input_error("names no processor, and onnxtune does not know that of a '{}' model",
                      model_type);
  }
  throw input_error("is for {}, which onnxtune does not know", name);
}

/// A class ignores the keys of the others. Its fast form takes some of them.
bool is_ignored(const std::string& key, const Json& value, const std::string& name) {
  if (value.is_null() || has_word(kIdleKeys, key)) return true;
  if (key == "data_format") return value == "channels_first";
  if (name.empty() || (name.ends_with("Fast") && value == true)) return false;
  return std::ranges::any_of(
      kProcessors, [&](const ProcessorClass& other) { return defaults_of(other).contains(key); });
}

ImageSettings settings_of(const Json& config, const ProcessorClass& processor,
                          const std::string& name) {
  Json values = defaults_of(processor);
  if (processor.name.empty()) {
    values["do_resize"] = ImageSettings(config).has("size");
    values["do_center_crop"] = ImageSettings(config).has("crop_size");
    values["do_normalize"] = ImageSettings(config).has("image_mean");
  }
  for (const auto& [key, value] : config.items()) {
    if (!values.contains(key)) {
      if (!is_ignored(key, value, name)) ImageSettings(config).refuse(key);
    } else if (!value.is_null() || values[key].is_boolean() ||
               (key == "crop_pct" && processor.name == "PoolFormer")) {
      values[key] = value;  // Null turns these off, and leaves any other key at its default.
    }
  }
  if (processor.name == "GLPN") values["rescale_factor"] = 1.0 / 255;
  return ImageSettings(std::move(values));
}

Scaling scaling_of(const ImageSettings& settings) {
  Scaling scaling{.bgr = settings.on("do_flip_channel_order")};
  if (settings.on("do_normalize")) {
    scaling.mean = settings.per_channel("image_mean", -1e6);
    scaling.deviation = settings.per_channel("image_std", 1e-6);
  }
  if (settings.on("do_rescale")) {
    scaling.divisor = static_cast<float>(1 / settings.number("rescale_factor", 1e-6, 1e6));
    for (float& mean : scaling.mean) mean += settings.on("rescale_offset") ? 1 : 0;
  }
  if (settings.on("include_top")) {  // EfficientNet then divides by the deviation once more.
    scaling.deviation = settings.per_channel("image_std", 1e-6);
    for (float& deviation : scaling.deviation)
      deviation *= settings.on("do_normalize") ? deviation : 1;
  }
  return scaling;
}

Interpolation filter_of(const ImageSettings& settings) {
  using enum Interpolation;
  constexpr std::array kByNumber{kNearest, kLanczos, kBilinear, kBicubic, kBox, kHamming};
  return kByNumber.at(static_cast<size_t>(settings.number("resample", 0, 5)));
}

}  // namespace

std::string processor_name(const Json& config) {
  const std::string name = text_at(config, "image_processor_type");
  return name.empty() ? text_at(config, "feature_extractor_type") : name;
}

ImageRecipe processor_recipe(const Json& config, const Json& model) {
  std::string name = processor_name(config);
  if (name.empty()) name = text_at(model, "image_processor_type");
  const ProcessorClass& processor = find_processor(name, text_at(model, "model_type"));
  const ImageSettings settings =
      settings_of(config, processor, name.empty() ? std::string(processor.name) : name);
  // CLIP would take such a size as the shortest edge, and DeiT as both sides.
  if (processor.name.empty() && settings.on("do_center_crop") && settings.at("size").is_number()) {
    throw input_error(
        R"(has no "image_processor_type", on which the meaning of its "size" depends)");
  }
  return {.scaling = scaling_of(settings),
          .framing = processor.framing(settings),
          .filter = filter_of(settings)};
}

}  // namespace onnxtune::data
