#include "engine/engine.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/option_id.h"
#include "engine/ort_engine.h"
#include "engine/python.h"
#include "engine/spec.h"
#include "engine/worker_pool.h"

namespace onnxtune::engine {
namespace {

/// Importing a framework from a cold disk is slow.
constexpr double kImportPatience = 60;

/// Sets `launch` up to start the engine's adapter. Throws EngineError if there is no Python.
void prepare_adapter(const EngineSpec& spec, WorkerLaunch& launch) {
  launch.name = text("the {} worker", spec.name);
  launch.start_patience = kImportPatience;
  const auto option = spec.options.find("python");
  const fs::path python =
      find_python({.user = spec.name,
                   .chosen = option == spec.options.end() ? "" : option->second,
                   .environment = spec.name == "tensorflow" ? "converters/tensorflow" : ""});
  std::string adapter = spec.name;
  std::ranges::replace(adapter, '-', '_');
  launch.command = [spec, python, adapter](const fs::path& scratch) {
    std::vector<std::string> command{python, write_adapters(scratch) / "worker.py", adapter};
    for (const auto& [key, value] : spec.options) {
      if (key != "python") command.push_back(text("{}={}", key, value));
    }
    return command;
  };
}

}  // namespace

double Session::time(const Tensors& feed, size_t repeats) const {
  const std::vector<double> seconds = repeat(feed, repeats).seconds;
  return std::accumulate(seconds.begin(), seconds.end(), 0.0) / static_cast<double>(repeats);
}

void require_kind(const EngineTraits& traits, ModelKind kind) {
  if (traits.can_take(kind)) return;
  if (kind == ModelKind::kCompiled)
    throw input_error("{} does not compile models; ort, openvino, tvm, iree and onnx-mlir do",
                      traits.description);
  throw input_error("is {}, which {} cannot load; use @engine {}", describe(kind),
                    traits.description, usual_engine(kind));
}

std::shared_ptr<const Engine> make_engine(const EngineRequest& request, const WorkerLimits& limits,
                                          exec::Warnings& warnings) {
  EngineSpec spec = about(OptionId("engine"), [&] { return parse_engine_spec(request.spec); });
  WorkerLaunch launch{.log = request.log, .secrets = Secrets(request.spec), .limits = limits};
  if (spec.name == "exec") {
    launch.name = text("the worker `{}`", public_spec(request.spec));
    launch.command = [spec](const fs::path&) {
      return std::vector<std::string>{"/bin/sh", "-c", spec.command};
    };
    launch.compile_args = request.compile_args;
    return worker_engine(std::move(launch), warnings);
  }
  if (const auto unused = add_compile_args(spec, request.compile_args); !unused.empty())
    warnings.warn(text("@@compile-args: {} has no use for {}", spec.name, join(unused, " ")));
  const auto is_given = [&](const char* key) { return spec.options.contains(key); };
  // Plugins need a later ONNX Runtime than the one that is linked in.
  if (spec.name == "ort" &&
      std::ranges::none_of(std::array{"plugin", "device", "python"}, is_given)) {
    return about(OptionId("engine"), [&] {
      const OrtSettings settings = ort_settings(spec);
      check_disabled_passes(settings);
      return ort_engine(settings, request.log);
    });
  }
  prepare_adapter(spec, launch);
  return worker_engine(std::move(launch), warnings);
}

std::shared_ptr<const Engine> stock_engine() { return ort_engine({}, {}); }

}  // namespace onnxtune::engine
