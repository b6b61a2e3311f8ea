#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnxtune/onnxtune.h"

// All that the Python module needs of the product. It has nothing of Python, so that one copy
// serves the module's build for each version.

#pragma GCC visibility push(default)
namespace onnxtune::python {

/// From then on, messages name keyword arguments, and the engines run in that Python.
void start(const std::filesystem::path& interpreter);

/// As JSON: each command's options, and the members of its result.
std::string describe();

struct Call {
  std::string command;
  /// An option's id and one word for it, as it would be typed.
  std::vector<std::pair<std::string, std::string>> words;
  std::map<std::string, DataSource> sources;  ///< By the id of the option that each stands for.
  std::optional<OwnScore> score;
  CommonOptions common;  ///< For its callbacks.
  decltype(RunOptions::on_outputs) on_outputs;
};

Result perform(const Call& call);

/// As JSON: the inputs of the call's first model, which must be ONNX, once it has its shapes.
/// None if it was stopped.
std::string inputs_of(const Call& call);

/// The places that the option `samples` takes.
std::vector<size_t> subset(size_t total, size_t count, uint64_t seed);

}  // namespace onnxtune::python
#pragma GCC visibility pop
