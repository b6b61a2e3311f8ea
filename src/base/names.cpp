// The user-facing names of the public enums, in the enums' order.

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "onnxtune/format.h"
#include "onnxtune/options.h"

namespace onnxtune {
namespace {

std::vector<std::string_view> names(Format /*tag*/) {
  std::vector<std::string_view> all;
  for (size_t i = 0; i <= quantized_formats().size(); ++i)
    all.push_back(to_string(static_cast<Format>(i)));
  return all;
}
constexpr auto names(Calibration /*tag*/) {
  return std::array{"mse", "minmax", "percentile", "entropy"};
}
constexpr auto names(IoType /*tag*/) { return std::array{"fp16", "uint8", "int8"}; }
constexpr auto names(Pick /*tag*/) { return std::array{"smallest", "fastest", "balanced", "best"}; }
constexpr auto names(Phase /*tag*/) { return std::array{"prompt", "decoding", "both"}; }
constexpr auto names(Resize /*tag*/) { return std::array{"crop", "stretch", "letterbox"}; }
constexpr auto names(Interpolation /*tag*/) {
  return std::array{"nearest", "box", "bilinear", "hamming", "bicubic", "lanczos", "opencv"};
}
constexpr auto names(Strategy /*tag*/) { return std::array{"guided", "stepwise"}; }
constexpr auto names(Objective /*tag*/) { return std::array{"error", "size", "latency"}; }
constexpr auto names(Reference /*tag*/) { return std::array{"ref", "onnxruntime"}; }
constexpr auto names(ScoreKind /*tag*/) { return std::array{"logits", "probabilities"}; }
constexpr auto names(Background /*tag*/) { return std::array{"none", "first", "last"}; }
constexpr auto names(Mutation /*tag*/) {
  return std::array{"activation",      "arithmetic",  "comparison", "pooling",   "transpose-before",
                    "transpose-after", "step-before", "step-after", "attribute", "threshold",
                    "narrow",          "weights",     "loop-bound"};
}
constexpr auto names(MutationLevel /*tag*/) { return std::array{"graph", "kernel"}; }
constexpr auto names(Converter /*tag*/) {
  return std::array{"optimum", "torch.onnx", "litert-torch", "tf2onnx", "tensorflow", "onnx2tf"};
}
constexpr auto names(Role /*tag*/) {
  return std::array{"classes", "tokens", "embedding", "detections", "pixels",
                    "ids",     "values", "state",     "ignore"};
}
constexpr auto names(Detector /*tag*/) {
  return std::array{"yolox", "yolov5", "yolov8", "ssd", "detr", "boxes"};
}
constexpr auto names(Pooling /*tag*/) { return std::array{"mean", "cls", "max", "last"}; }
constexpr auto names(Preprocess /*tag*/) {
  return std::array{"imagenet", "inception", "caffe", "unit", "raw", "yolox", "yolo"};
}

template <typename Enum>
std::string_view name_of(Enum value) {
  return names(value).at(std::to_underlying(value));
}

}  // namespace

std::string_view to_string(Format format) { return info_of(format).name; }
std::string_view to_string(Calibration method) { return name_of(method); }
std::string_view to_string(IoType type) { return name_of(type); }
std::string_view to_string(Pick pick) { return name_of(pick); }
std::string_view to_string(Phase phase) { return name_of(phase); }
std::string_view to_string(Preprocess preprocess) { return name_of(preprocess); }
std::string_view to_string(Resize resize) { return name_of(resize); }
std::string_view to_string(Interpolation filter) { return name_of(filter); }
std::string_view to_string(Strategy strategy) { return name_of(strategy); }
std::string_view to_string(Objective objective) { return name_of(objective); }
std::string_view to_string(Reference reference) { return name_of(reference); }
std::string_view to_string(ScoreKind kind) { return name_of(kind); }
std::string_view to_string(Background background) { return name_of(background); }
std::string_view to_string(Mutation mutation) { return name_of(mutation); }
std::string_view to_string(MutationLevel level) { return name_of(level); }
std::string_view to_string(Converter converter) { return name_of(converter); }
std::string_view to_string(Role role) { return name_of(role); }
std::string_view to_string(Detector detector) { return name_of(detector); }
std::string_view to_string(Pooling pooling) { return name_of(pooling); }

template <typename Enum>
Enum from_string(std::string_view name) {
  const auto all = names(Enum{});
  std::string plain = lower_case(trim(name));
  std::ranges::replace(plain, '_', '-');
  for (size_t i = 0; i < all.size(); ++i) {
    if (plain == all[i]) return static_cast<Enum>(i);
  }
  throw input_error("'{}' is not one of {}", name, join({all.begin(), all.end()}));
}

template <typename Enum>
std::vector<std::string> names_of() {
  const auto all = names(Enum{});
  return {all.begin(), all.end()};
}

#define ONNXTUNE_NAMED(Enum)                         \
  template Enum from_string<Enum>(std::string_view); \
  template std::vector<std::string> names_of<Enum>();

ONNXTUNE_NAMED(Format)
ONNXTUNE_NAMED(Calibration)
ONNXTUNE_NAMED(IoType)
ONNXTUNE_NAMED(Pick)
ONNXTUNE_NAMED(Phase)
ONNXTUNE_NAMED(Preprocess)
ONNXTUNE_NAMED(Resize)
ONNXTUNE_NAMED(Interpolation)
ONNXTUNE_NAMED(Strategy)
ONNXTUNE_NAMED(Objective)
ONNXTUNE_NAMED(Reference)
ONNXTUNE_NAMED(ScoreKind)
ONNXTUNE_NAMED(Background)
ONNXTUNE_NAMED(Mutation)
ONNXTUNE_NAMED(MutationLevel)
ONNXTUNE_NAMED(Converter)
ONNXTUNE_NAMED(Role)
ONNXTUNE_NAMED(Detector)
ONNXTUNE_NAMED(Pooling)

}  // namespace onnxtune
