#include "engine/spec.h"

#include <algorithm>
#include <regex>

#include "base/error.h"

namespace onnxtune::engine {
namespace {

/// A key that ends in a dot takes any name after it.
const std::map<std::string, std::vector<std::string>>& engine_keys() {
  static const std::map<std::string, std::vector<std::string>> keys{
      {"ort", {"opt", "disable", "provider", "provider.", "config.", "plugin", "device", "python"}},
      {"qnn", {"opt", "disable", "provider.", "config.", "python"}},
      {"openvino", {"device", "precision", "python"}},
      {"tvm", {"target", "opt", "require", "disable", "rpc", "rpc_key", "cc", "python"}},
      {"reference", {"python"}},
      {"litert", {"python"}},
      {"torch", {"python"}},
      {"tensorflow", {"signature", "python"}},
      {"iree", {"target", "cpu", "device", "opt", "function", "args", "python"}},
      {"onnx-mlir", {"args", "python"}},
      {"exec", {}}};
  return keys;
}

bool has_key(const std::string& engine, std::string_view key) {
  return std::ranges::any_of(engine_keys().at(engine), [&](const std::string& known) {
    return known.ends_with('.') ? key.starts_with(known) && key != known : key == known;
  });
}

/// Splits at the separators that are outside brackets.
std::vector<std::string> outer_parts(std::string_view list, std::string_view separators) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (const char c : list) {
    depth += (c == '{' || c == '[' ? 1 : 0) - (c == '}' || c == ']' ? 1 : 0);
    if (depth <= 0 && separators.contains(c)) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  std::erase_if(parts, [](const std::string& part) { return trim(part).empty(); });
  return parts;
}

InputError unknown_key(const std::string& engine, std::string_view key) {
  std::vector<std::string> keys = engine_keys().at(engine);
  for (std::string& known : keys) known += known.ends_with('.') ? "NAME=" : "=";
  return input_error("'{}' is not an option of {}, which takes {}", key, engine, join(keys));
}

}  // namespace

EngineSpec parse_engine_spec(std::string_view spec) {
  const size_t colon = std::min(spec.find(':'), spec.size());
  EngineSpec parsed{.name = spec.empty() ? "ort" : lower_case(trim(spec.substr(0, colon)))};
  if (parsed.name == "onnxruntime") parsed.name = "ort";
  if (!engine_keys().contains(parsed.name)) {
    throw input_error(
        "'{}' is not one of ort, qnn, openvino, tvm, iree, onnx-mlir, reference, litert, torch, "
        "tensorflow and exec:COMMAND",
        trim(spec).substr(0, trim(spec).find_first_of(": =")));  // The rest may hold a password.
  }
  const std::string_view rest = trim(spec.substr(std::min(colon + 1, spec.size())));
  if (parsed.name == "exec") {
    if (rest.empty()) throw input_error("exec needs a command, as in 'exec:onnxtune worker'");
    parsed.command = rest;
    return parsed;
  }
  static const std::regex assignment(R"(\s*([\w.-]+)\s*=)");
  std::string* value = nullptr;
  for (const std::string& part : outer_parts(rest, ",")) {
    std::smatch match;
    if (!std::regex_search(part, match, assignment, std::regex_constants::match_continuous)) {
      if (value == nullptr) throw unknown_key(parsed.name, part);
      *value += text(",{}", trim(part));
      continue;
    }
    if (!has_key(parsed.name, match.str(1))) throw unknown_key(parsed.name, match.str(1));
    const auto [place, is_new] = parsed.options.emplace(match.str(1), trim(match.suffix().str()));
    if (!is_new) throw input_error("{} is given twice", place->first);
    if (place->second.empty()) throw input_error("{} has no value", place->first);
    value = &place->second;
  }
  return parsed;
}

bool is_engine_name(const std::string& name) { return engine_keys().contains(name); }

std::vector<std::string> add_compile_args(EngineSpec& spec, std::string_view args) {
  const auto pass_on = [&](std::string_view words) {
    if (trim(words).empty()) return;
    std::string& all = spec.options["args"];
    all = trim(text("{} {}", all, words));
  };
  std::vector<std::string> unused;
  if (spec.name == "onnx-mlir") {
    pass_on(args);
    return unused;
  }
  for (const std::string& word : outer_parts(args, " \t\n")) {
    const std::string option =
        word.size() == 3 && word.starts_with("-O")
            ? text("opt={}", word[2])
            : word.substr(std::min(word.find_first_not_of('-'), word.size()));
    const size_t equals = option.find('=');
    if (equals != std::string::npos && has_key(spec.name, option.substr(0, equals))) {
      spec.options[option.substr(0, equals)] = option.substr(equals + 1);
    } else if (has_key(spec.name, "args")) {
      pass_on(word);
    } else {
      unused.push_back(word);
    }
  }
  return unused;
}

std::string spec_for_loading(const EngineSpec& spec) {
  if (spec.name == "exec" || spec.options.contains("rpc")) return {};
  std::vector<std::string> kept;
  for (const auto& [key, value] : spec.options) {
    if (key == "provider" || key == "device" || key == "precision" || key == "target")
      kept.push_back(text("{}={}", key, value));
  }
  const std::string safe = kept.empty() ? spec.name : text("{}:{}", spec.name, join(kept, ","));
  // A value must not come apart into other options when it is read again.
  return parse_engine_spec(safe).options.size() == kept.size() ? safe : "";
}

}  // namespace onnxtune::engine
