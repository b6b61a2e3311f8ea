#include "data/sample_options.h"

#include <cmath>

#include "base/error.h"

namespace onnxtune {
namespace {

/// The flag of the first that is given; null for none.
const char* first_given(std::initializer_list<std::pair<bool, const char*>> flags) {
  for (const auto& [given, flag] : flags) {
    if (given) return flag;
  }
  return nullptr;
}

const char* calibration_flag(const DataOptions& options) {
  return first_given({{!options.calibration_data.empty(), "--calibration-data"},
                      {!options.holdout_data.empty(), "--holdout-data"},
                      {options.calibration_method != Calibration::kMse, "--calibration"},
                      {options.random, "--random-data"}});
}

}  // namespace

const char* image_refinement(const ImageOptions& images) {
  return first_given({{!images.mean.empty(), "--mean"},
                      {!images.deviation.empty(), "--std"},
                      {images.bgr, "--bgr"},
                      {images.resize.has_value(), "--resize"},
                      {images.crop_share.has_value(), "--crop-share"},
                      {images.interpolation.has_value(), "--interpolation"}});
}

void check_sample_options(const DataOptions& options) {
  const ImageOptions& images = options.images;
  if (!images.preprocess && images.config.empty() && image_refinement(images))
    throw input_error("{} refines --preprocess; give that too", image_refinement(images));
  const double share = images.crop_share.value_or(1);
  if (std::isnan(share) || share < 0.1 || share > 1)
    throw input_error("--crop-share must be from 0.1 to 1, as in 0.875 or 87.5%");
  if (options.samples == 0U) throw input_error("--samples must be at least 1");
}

void refuse_without_samples(const DataOptions& options) {
  const char* own = first_given({{!options.labels.empty(), "--labels"},
                                 {options.no_labels, "--no-labels"},
                                 {options.independent, "--independent-samples"},
                                 {options.samples.has_value(), "--samples"},
                                 {options.images.preprocess.has_value(), "--preprocess"}});
  for (const char* flag : {own, image_refinement(options.images), calibration_flag(options)}) {
    if (flag) throw input_error("{} is about samples; give --data", flag);
  }
}

void refuse_unread_samples(const DataOptions& options, SampleUse use) {
  if (const char* flag = calibration_flag(options))
    throw input_error("{} is only for commands that calibrate; leave it out", flag);
  if (use == SampleUse::kRunning && !options.labels.empty())
    throw input_error("--labels is only for commands that score; leave it out");
}

}  // namespace onnxtune
