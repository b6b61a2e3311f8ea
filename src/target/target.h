#pragma once

#include <map>
#include <span>

#include "base/files.h"
#include "base/json.h"
#include "onnxtune/format.h"
#include "onnxtune/onnxtune.h"

// What a device can run, as data. docs/targets.md describes the file.

namespace onnxtune::target {

/// Maxima on each activation that a node reads or gives.
struct Limits {
  std::optional<int64_t> rank;
  std::optional<int64_t> channels;
  std::optional<int64_t> size;
};

/// The values that an attribute or a constant input may have.
struct Allowed {
  Json values;  ///< A list; or null, if each element must lie in the range.
  std::optional<double> min;
  std::optional<double> max;
};

/// For each axis of a value, the ranges that its size may lie in; any size, if there are none.
using AllowedDims = std::vector<std::vector<Allowed>>;

/// Operators that follow each other in a model, in that order; "*" stands for any.
using Chain = std::vector<std::string>;

/// One way in which a device takes an operator.
struct OperatorRule {
  std::vector<std::pair<std::string, Allowed>> parameters;
  std::vector<Chain> after;
  std::vector<Chain> before;
  std::vector<size_t> constant_inputs;
  bool first = false;           ///< Only for a node that reads nothing but the model's inputs.
  bool last = false;            ///< Only for a node whose results no other node reads.
  Limits limits;                ///< With the target's filled in, as are the types.
  std::vector<DataType> types;  ///< Of the data that it works on; any, if there are none.
  std::optional<AllowedDims> input_dims;   ///< Of its first input.
  std::optional<AllowedDims> output_dims;  ///< Of its first output.
  std::optional<size_t> max_outputs;

  bool takes(DataType type) const { return types.empty() || std::ranges::contains(types, type); }
  /// Whether it asks anything of the nodes before and after.
  bool needs_neighbours() const { return first || last || !after.empty() || !before.empty(); }
  /// Whether it asks nothing but types and limits.
  bool is_plain() const {
    return !needs_neighbours() && parameters.empty() && constant_inputs.empty() && !input_dims &&
           !output_dims && !max_outputs;
  }
};

/// Weights always get the middle code as their zero point, which an asymmetric device takes too.
struct WeightScheme {
  int bits = 8;
  std::optional<int> depthwise_bits;
  /// With 7 bits: codes may take 8, if those of each two input channels sum to at most 128.
  bool pairs = false;
  bool is_signed = true;
  bool symmetric = true;
  bool per_channel = true;
};

struct ActivationScheme {
  bool is_signed = false;
  bool symmetric = false;  ///< The zero point is the middle code.

  DataType type(int bits = 8) const {
    if (bits > 8) return is_signed ? DataType::kInt16 : DataType::kUint16;
    return is_signed ? DataType::kInt8 : DataType::kUint8;
  }
};

struct Target {
  std::string name;
  std::string description;
  std::vector<std::string> sources;
  std::optional<bool> tested;  ///< On its hardware.
  std::string tested_on;
  std::vector<Format> formats{Format::kInt8};
  WeightScheme weights;
  ActivationScheme activations;
  DataType input_type = DataType::kFloat;  ///< Of the first segment.
  DataType bias_type = DataType::kInt32;   ///< Of an int8 layer; or else float.
  Allowed opset;                           ///< A range, for the standard operators.
  bool static_shapes = false;
  bool whole_blocks = false;
  bool timed = true;  ///< Whether times on this machine's CPU tell of the device's.
  /// A node that fits stays on the device even if it cannot be quantized.
  bool runs_floats = false;
  bool web_names = false;  ///< Model folders have the file names of transformers.js.
  /// Alternatives, by "Op" or "domain.Op"; "*" stands for any other.
  std::map<std::string, std::vector<OperatorRule>> operators;
  fs::path file;     ///< Empty for one that is shipped.
  std::string hash;  ///< Of that file's JSON.

  bool has(Format format) const {
    return format == Format::kFp32 || std::ranges::contains(formats, format);
  }
  /// Such a device has no float arithmetic, so all that it runs is quantized.
  bool is_integer_only() const {
    return std::ranges::all_of(formats, [](Format format) {
      return info_of(format).arithmetic == Arithmetic::kStaticInteger;
    });
  }
  /// Whether such a device has activations of 16 bits.
  bool is_wide() const { return is_integer_only() && has(Format::kInt16); }
  /// Whether one of its formats computes that way.
  bool computes_in(Arithmetic arithmetic) const {
    return std::ranges::contains(formats, arithmetic,
                                 [](Format format) { return info_of(format).arithmetic; });
  }
  /// Those for "Op" or "domain.Op", or else for "*"; or none.
  std::span<const OperatorRule> rules_for(const std::string& op) const;
  /// Whether it runs any graph, as a CPU does.
  bool takes_everything() const;
};

/// Throws InputError, naming the key at fault.
Target parse_target(const std::string& contents);

constexpr const char* kDefaultTarget = "x86";

/// A shipped one by its name, or else a file. No name stands for the default.
Target open_target(const std::string& name);

}  // namespace onnxtune::target
