#include "data/sample_options.h"

#include <cmath>

#include "base/error.h"
#include "data/audio/manifest.h"
#include "data/readers.h"

namespace onnxtune::data {
namespace {

std::optional<OptionId> first_given(std::initializer_list<std::pair<bool, OptionId>> options) {
  for (const auto& [given, option] : options) {
    if (given) return option;
  }
  return std::nullopt;
}

std::optional<OptionId> calibration_option(const DataOptions& options) {
  return first_given({{!options.calibration_data.empty(), OptionId("calibration-data")},
                      {!options.holdout_data.empty(), OptionId("holdout-data")},
                      {options.calibration_method != Calibration::kMse, OptionId("calibration")},
                      {options.random, OptionId("random-data")}});
}

std::optional<OptionId> text_option(const TextOptions& options) {
  return first_given({{!options.tokenizer.empty(), OptionId("tokenizer")},
                      {options.max_tokens.has_value(), OptionId("max-tokens")},
                      {!options.columns.empty(), OptionId("text-column")},
                      {!options.label_column.empty(), OptionId("label-column")}});
}

}  // namespace

std::optional<OptionId> image_refinement(const ImageOptions& images) {
  return first_given({{!images.mean.empty(), OptionId("mean")},
                      {!images.deviation.empty(), OptionId("std")},
                      {images.bgr, OptionId("bgr")},
                      {images.resize.has_value(), OptionId("resize")},
                      {images.crop_share.has_value(), OptionId("crop-share")},
                      {images.interpolation.has_value(), OptionId("interpolation")}});
}

void check_sample_options(const DataOptions& options) {
  const ImageOptions& images = options.images;
  const auto refinement = image_refinement(images);
  if (!images.preprocess && images.config.empty() && refinement)
    throw input_error("{} refines @preprocess; give that too", *refinement);
  const double share = images.crop_share.value_or(1);
  if (std::isnan(share) || share < 0.1 || share > 1)
    throw input_error("@crop-share must be from 0.1 to 1, as in 0.875 or 87.5%");
  if (options.samples == 0U) throw input_error("@samples must be at least 1");
}

void check_text_options(const DataOptions& options, std::span<const ValueInfo> inputs) {
  TextOptions given = options.text;
  if (given.columns.size() == 1 &&
      (is_manifest(options.source.path) || is_manifest(options.calibration_data.path)))
    given.columns.clear();
  if (const auto option = text_option(given); option && !has_text_source(options, inputs)) {
    throw input_error("{} is for a file of text and a model that takes token ids; leave it out",
                      *option);
  }
  if (options.text.columns.size() > 2)
    throw input_error("@text-column takes one column, or the two of a pair");
  if (!options.text.label_column.empty() && (options.no_labels || !options.labels.empty()))
    throw input_error("give one of @label-column, @labels and @no-labels");
}

void refuse_without_samples(const DataOptions& options) {
  const auto own = first_given({{!options.labels.empty(), OptionId("labels")},
                                {options.no_labels, OptionId("no-labels")},
                                {options.independent, OptionId("independent-samples")},
                                {options.samples.has_value(), OptionId("samples")},
                                {options.images.preprocess.has_value(), OptionId("preprocess")}});
  for (const auto& option : {own, image_refinement(options.images), text_option(options.text),
                             calibration_option(options)}) {
    if (option) throw input_error("{} is about samples; give @data", *option);
  }
}

void refuse_unread_samples(const DataOptions& options, SampleUse use) {
  if (const auto& option = calibration_option(options))
    throw input_error("{} is only for commands that calibrate; leave it out", *option);
  if (use == SampleUse::kRunning && !options.labels.empty())
    throw input_error("@labels is only for commands that score; leave it out");
}

}  // namespace onnxtune::data
