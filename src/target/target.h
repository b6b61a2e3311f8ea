#pragma once

#include <map>

#include "base/files.h"
#include "base/json.h"
#include "onnxtune/options.h"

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

struct IntegerScheme {
  int bits = 8;
  bool is_signed = true;
  bool symmetric = true;
  bool per_channel = true;
};

struct Target {
  std::string name;
  std::string description;
  std::vector<std::string> sources;
  std::optional<bool> tested;
  std::vector<Format> formats{Format::kInt8};
  IntegerScheme weights;
  IntegerScheme activations{.is_signed = false, .symmetric = false, .per_channel = false};
  DataType input_type = DataType::kFloat;
  bool static_shapes = false;
  bool whole_blocks = false;
  /// Alternatives, by "Op" or "domain.Op"; "*" stands for any other.
  std::map<std::string, std::vector<OperatorRule>> operators;
  fs::path file;  ///< Empty for one that is shipped.
};

/// Throws InputError, naming the key at fault.
Target parse_target(const std::string& contents);

std::vector<std::string> shipped_targets();

/// One of those by its name, or else a file.
Target open_target(const std::string& name);

}  // namespace onnxtune
