#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "onnxtune/options.h"
#include "onnxtune/results/common.h"

// The results of `inspect`, `compat` and `run`. See results.h.

#pragma GCC visibility push(default)
namespace onnxtune {
namespace results {

struct Dim {
  std::int64_t size = -1;  ///< -1 if it is not fixed.
  std::string symbol;
};

using Element = std::variant<bool, std::int64_t, std::uint64_t, double, std::string>;

/// An input or an output, as it is declared or as it was in one run.
struct Value {
  std::string name;
  std::string type;
  std::optional<std::vector<Dim>> shape;
  std::optional<double> scale;
  std::optional<std::int64_t> zero_point;
  std::optional<std::vector<Element>> values;
};

struct Layer {
  std::string name;
  std::string op;
  std::vector<std::int64_t> shape;
  std::size_t weight_bytes = 0;
  Named<std::string> excluded;  ///< The reason, by format.
};

struct Target {
  struct Integers {
    bool is_signed = false;
    bool symmetric = false;
  };
  struct Weights : Integers {
    int bits = 8;
    int depthwise_bits = 8;
    bool per_channel = false;
  };
  struct Opset {
    std::optional<std::int64_t> min;
    std::optional<std::int64_t> max;
  };
  std::string name;
  std::string hash;
  std::string description;
  std::vector<std::string> sources;
  std::optional<bool> tested;
  std::vector<std::string> formats;
  Weights weights;
  Integers activations;
  std::string input_type;
  std::string bias_type;
  Opset opset;
  std::filesystem::path split;
  std::string tested_on;
  bool catch_all = false;  ///< It has a rule for any operator that it does not name.
};

/// The check that kept a node off the device.
enum class Stage : std::uint8_t {
  kOpset,
  kOperator,
  kAttribute,
  kType,
  kShape,
  kLimit,
  kPattern,
  kFormat,
  kIsland,
  kProbe,
};
constexpr auto words(Stage /*tag*/) {
  return std::array{"opset", "operator", "attribute", "type",   "shape",
                    "limit", "pattern",  "format",    "island", "probe"};
}

/// Nodes that were written in another form, with the same results, to fit a target.
struct Rewrite {
  std::string name;
  std::vector<std::string> nodes;
};

/// The part of a model that a target device runs.
struct Placement {
  struct Share {
    double fitting = 0;
    double total = 0;
    std::optional<double> share;
  };
  struct Transfer {
    std::string name;
    std::optional<double> bytes;
  };
  struct Segment {
    std::vector<std::string> nodes;
    double macs = 0;
    std::vector<Transfer> inputs;
    std::vector<Transfer> outputs;
  };
  struct Incompatibility {
    std::vector<std::string> nodes;
    std::string node;
    Stage stage = Stage::kOperator;
    std::string reason;
  };
  /// One reason for which nodes are left behind.
  struct Problem {
    std::string reason;
    std::string remedy;
    std::vector<std::string> places;  ///< A node for each.
  };
  Share node_count;
  Share macs;
  bool exact_sizes = true;
  std::vector<Segment> segments;
  std::vector<Incompatibility> incompatible;
  std::vector<Problem> problems;
  std::vector<Rewrite> rewrites;
};

struct PlacedNode {
  std::string name;
  std::string op;
  std::vector<std::size_t> sources;
  double macs = 0;
  std::optional<std::size_t> segment;
  std::optional<std::size_t> incompatibility;
  std::string reason;
};

/// How many layers can compute in int8, on a target that also has floats.
struct IntegerLayers {
  std::size_t count = 0;
  std::size_t total = 0;
  Named<std::size_t> others;  ///< How many cannot, by reason.
};

struct EngineProbe {
  std::string engine;
  std::string format;
  std::size_t trials = 0;
};

/// Where the compiled form of a model came from.
enum class Compiled : std::uint8_t { kCompiled, kLoaded, kCached };
constexpr auto words(Compiled /*tag*/) { return std::array{"compiled", "loaded", "cached"}; }

struct RunSample {
  std::string name;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::optional<std::string> text;  ///< What an encoder and its decoder generated.
};

struct Timing {
  struct Seconds {
    std::size_t runs = 0;
    double min = 0;
    double max = 0;
    double mean = 0;
    double deviation = 0;
    double median = 0;
  };
  std::size_t warmup = 0;
  Seconds all;
  Seconds middle_half;
};

enum class Compared : std::uint8_t { kValues, kSoftmax };
constexpr auto words(Compared /*tag*/) { return std::array{"values", "softmax"}; }

struct Check {
  struct Mismatch {
    std::string sample;
    std::vector<std::int64_t> position;
    Element actual;
    Element expected;
  };
  std::string output;
  std::optional<std::string> node;
  std::string op;
  Compared compared = Compared::kValues;
  bool passed = false;
  std::size_t values = 0;
  std::size_t mismatches = 0;
  std::size_t failed_samples = 0;
  double largest_error = 0;
  std::string problem;
  std::vector<Mismatch> worst;
};

struct Verification {
  struct Scaled {
    bool rtol = false;
    bool atol = false;
  };
  Reference against = Reference::kStored;
  double rtol = 0;
  double atol = 0;
  Scaled scaled;
  std::optional<std::int64_t> softmax_axis;
  bool passed = false;
  std::vector<Check> checks;
};

}  // namespace results

struct InspectResult : Result {
  results::ModelFile model;
  std::int64_t ir_version = 0;
  results::Named<std::int64_t> opsets;
  std::vector<results::Value> inputs;
  std::vector<results::Value> outputs;
  results::Named<std::size_t> operators;
  std::size_t weight_bytes = 0;
  std::vector<results::Layer> layers;
  /// As far as made-up samples tell; nothing if none can be made up.
  std::optional<results::Scoring> scoring;
};

struct CompatResult : FolderResult, results::Placement {
  results::ModelFile model;
  results::Target target;
  std::vector<results::PlacedNode> nodes;
  std::optional<results::EngineProbe> probe;
  std::optional<results::IntegerLayers> integer_layers;
};

struct RunResult : Result {
  struct Model {
    std::filesystem::path path;
  };
  Model model;
  std::uint64_t seed = 0;
  results::Machine machine;
  std::vector<results::Value> inputs;
  std::vector<results::Value> outputs;
  std::optional<results::Compiled> compiled;
  double load_seconds = 0;
  std::vector<results::RunSample> samples;
  std::optional<results::Timing> timing;
  std::optional<results::Verification> verification;
  std::filesystem::path saved_ref;
  std::optional<results::Assignment> assignment;
};

}  // namespace onnxtune
#pragma GCC visibility pop
