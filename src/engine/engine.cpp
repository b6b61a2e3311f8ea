#include "engine/engine.h"

#include <unistd.h>

#include <numeric>
#include <ranges>

#include "base/embedded_files.h"
#include "base/linux.h"
#include "base/option_id.h"
#include "engine/ort_engine.h"
#include "engine/spec.h"
#include "engine/worker_pool.h"

namespace onnxtune::engine {
namespace {

/// Importing a framework from a cold disk is slow.
constexpr double kImportPatience = 60;

bool is_program(const fs::path& path) { return is_file(path) && access(path.c_str(), X_OK) == 0; }

fs::path& default_python() {
  static fs::path python = program_path().parent_path().parent_path() / "engines/bin/python";
  return python;
}

fs::path find_python(const EngineSpec& spec) {
  const auto option = spec.options.find("python");
  std::string name =
      option == spec.options.end() ? from_environment("ONNXTUNE_PYTHON") : option->second;
  if (name.empty()) {
    if (is_program(default_python())) return default_python();
    name = "python3";
  }
  if (name.contains('/') && is_program(name)) return name;
  const std::string folders = name.contains('/') ? "" : from_environment("PATH");
  for (const auto folder : std::views::split(folders, ':')) {
    if (fs::path path = fs::path(std::string_view(folder)) / name; is_program(path)) return path;
  }
  throw engine_error(
      "{} needs Python, and there is no program {}; name one that has it in ONNXTUNE_PYTHON, or "
      "run `make engines` in a checkout",
      spec.name, name);
}

/// Sets `launch` up to start the engine's adapter. Throws EngineError if there is no Python.
void prepare_adapter(const EngineSpec& spec, WorkerLaunch& launch) {
  launch.name = text("the {} worker", spec.name);
  launch.start_patience = kImportPatience;
  launch.command = [spec, python = find_python(spec)](const fs::path& scratch) {
    const fs::path folder = scratch / "adapters";
    for (const EmbeddedFile& file : adapter_files())
      write_atomically(folder / file.name, file.contents);
    std::vector<std::string> command{python, folder / "worker.py", spec.name};
    for (const auto& [key, value] : spec.options) {
      if (key != "python") command.push_back(text("{}={}", key, value));
    }
    return command;
  };
}

}  // namespace

void set_default_python(const fs::path& python) { default_python() = python; }

double Session::time(const Tensors& feed, size_t repeats) const {
  const std::vector<double> seconds = repeat(feed, repeats).seconds;
  return std::accumulate(seconds.begin(), seconds.end(), 0.0) / static_cast<double>(repeats);
}

void require_kind(const EngineTraits& traits, ModelKind kind) {
  if (traits.can_take(kind)) return;
  if (kind == ModelKind::kCompiled)
    throw input_error("{} does not compile models; ort, openvino and tvm do", traits.description);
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
  if (spec.name == "ort") {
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
