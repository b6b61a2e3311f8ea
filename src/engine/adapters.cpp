#include "engine/worker_engine.h"

#include <unistd.h>

#include <cstdlib>
#include <ranges>

#include "base/embedded_files.h"

namespace onnxtune {
namespace {

/// Importing a framework from a cold disk is slow.
constexpr double kImportPatience = 60;

bool is_program(const fs::path& path) { return is_file(path) && access(path.c_str(), X_OK) == 0; }

fs::path find_python(const EngineSpec& spec) {
  const auto option = spec.options.find("python");
  std::string name =
      option == spec.options.end() ? from_environment("ONNXTUNE_PYTHON") : option->second;
  if (name.empty()) {
    std::error_code error;
    const fs::path program = fs::read_symlink("/proc/self/exe", error);
    fs::path bundled = program.parent_path().parent_path() / "engines/bin/python";
    if (!error && is_program(bundled)) return bundled;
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

}  // namespace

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

}  // namespace onnxtune
