#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace onnxtune::engine {

/// NAME[:KEY=VALUE,...], or exec:COMMAND. See docs/engines.md.
struct EngineSpec {
  std::string name;
  std::map<std::string, std::string> options;
  std::string command;
};

/// A comma that is inside brackets, or that no KEY= follows, is part of a value. Throws InputError
/// for an engine or a key that is not known.
EngineSpec parse_engine_spec(std::string_view spec);

bool is_engine_name(const std::string& name);

/// Takes -O0 to -O3 and [--]KEY=VALUE as options. Other words are added to the option `args` of an
/// engine that has it, and else returned. For onnx-mlir, every word goes to `args`.
std::vector<std::string> add_compile_args(EngineSpec& spec, std::string_view args);

/// The spec that loads a model which this one compiled, if that is safe to follow from a file: it
/// names no program and no host. Otherwise empty.
std::string spec_for_loading(const EngineSpec& spec);

}  // namespace onnxtune::engine
