#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "onnxtune/options.h"
#include "onnxtune/results/common.h"
#include "onnxtune/results/diff.h"

// The result of `convert`. See results.h.

#pragma GCC visibility push(default)
namespace onnxtune {
namespace results {

enum class SourceKind : std::uint8_t {
  kOnnx,
  kTflite,
  kTorch,
  kKeras,
  kSavedModel,
  kTransformers,
  kTimm,
  kTorchvision,
};
constexpr auto words(SourceKind /*tag*/) {
  return std::array{"onnx",        "tflite",       "pt2",  "keras",
                    "saved_model", "transformers", "timm", "torchvision"};
}

/// `kUnproved` is for want of samples that the source takes, and `kFailed` for want of a result.
enum class Proof : std::uint8_t { kAgrees, kDiffers, kUnproved, kFailed };
constexpr auto words(Proof /*tag*/) {
  return std::array{"agrees", "differs", "unproved", "failed"};
}

/// One comparison of the result with the source: on the data, or on made-up samples of one size.
struct ConversionTrial {
  std::string graph;  ///< Empty for a model of one.
  bool on_data = false;
  Named<std::int64_t> sizes;  ///< Of the free axes.
  std::size_t samples = 0;
  std::optional<double> sqnr_db;  ///< Of the worst output of the worst sample.
  std::string problem;            ///< Empty if the two agree.
};

struct Conversion {
  Converter via = Converter::kOptimum;
  std::vector<std::string> converters;  ///< With their versions, in the order in which they ran.
  Proof status = Proof::kFailed;
  std::string reason;
  std::filesystem::path path;  ///< Where the result is kept, if it is.
  std::size_t bytes = 0;
  std::string source_engine;
  std::string engine;
  std::optional<double> min_sqnr;
  std::optional<double> latency_ms;
  std::vector<ConversionTrial> trials;
  std::vector<std::string> untried_axes;  ///< Free, but the source took only one size of them.
  std::vector<std::string> bridges;
  std::optional<Divergence> first_divergence;
};

}  // namespace results

struct ConvertResult : Result {
  struct Source {
    std::filesystem::path path;
    results::SourceKind kind = results::SourceKind::kOnnx;
  };
  Source source;
  std::filesystem::path output;  ///< Empty unless a result got that name.
  std::vector<results::Conversion> conversions;
  double seconds = 0;
};

}  // namespace onnxtune
#pragma GCC visibility pop
