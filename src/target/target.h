#pragma once

#include <map>

#include "base/files.h"
#include "base/json.h"
#include "onnxtune/onnxtune.h"

// What a device can run, as data. docs/targets.md describes the file.

namespace onnxtune {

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

/// One way in which a device takes an operator.
struct OperatorRule {
  std::vector<std::pair<std::string, Allowed>> parameters;
  std::vector<std::string> after;
  std::vector<std::string> before;
  std::vector<size_t> constant_inputs;
  bool first = false;  ///< Only for a node that reads nothing but the model's inputs.
  Limits limits;       ///< With the target's filled in.
};

/// Weights always get the middle code as their zero point, which an asymmetric device takes too.
struct WeightScheme {
  int bits = 8;
  std::optional<int> depthwise_bits;
  bool is_signed = true;
  bool symmetric = true;
  bool per_channel = true;
};

struct ActivationScheme {
  bool is_signed = false;
  bool symmetric = false;  ///< The zero point is the middle code.

  DataType type() const { return is_signed ? DataType::kInt8 : DataType::kUint8; }
};

struct Target {
  std::string name;
  std::string description;
  std::vector<std::string> sources;
  std::optional<bool> tested;
  std::vector<Format> formats{Format::kInt8};
  WeightScheme weights;
  ActivationScheme activations;
  DataType input_type = DataType::kFloat;  ///< Of the first segment.
  bool static_shapes = false;
  bool whole_blocks = false;
  /// Alternatives, by "Op" or "domain.Op"; "*" stands for any other.
  std::map<std::string, std::vector<OperatorRule>> operators;
  fs::path file;     ///< Empty for one that is shipped.
  std::string hash;  ///< Of that file's JSON.

  bool has(Format format) const {
    return format == Format::kFp32 || std::ranges::contains(formats, format);
  }
  /// Such a device has no float arithmetic, so all that it runs is quantized.
  bool is_integer_only() const { return formats == std::vector{Format::kInt8}; }
  /// Whether it runs any graph, as a CPU does.
  bool takes_everything() const;
};

/// Throws InputError, naming the key at fault.
Target parse_target(const std::string& contents);

constexpr const char* kDefaultTarget = "x86";

/// A shipped one by its name, or else a file. No name stands for the default.
Target open_target(const std::string& name);

}  // namespace onnxtune
