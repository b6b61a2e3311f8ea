#include "engine/python.h"

#include <unistd.h>

#include <ranges>

#include "base/embedded_files.h"
#include "base/linux.h"
#include "base/user_folders.h"
#include "engine/engine.h"

namespace onnxtune::engine {
namespace {

bool is_program(const fs::path& path) { return is_file(path) && access(path.c_str(), X_OK) == 0; }

fs::path python_of(std::string_view environment) {
  return program_path().parent_path().parent_path() / environment / "bin/python";
}

fs::path& default_python() {
  static fs::path python = python_of("engines");
  return python;
}

}  // namespace

void set_default_python(const fs::path& python) { default_python() = python; }

fs::path find_python(const PythonRequest& request) {
  fs::path installed = onnxtune_cache() / request.environment / "bin/python";
  if (request.chosen.empty() && !request.environment.empty() && is_program(installed))
    return installed;
  std::string name = request.chosen.empty() ? from_environment("ONNXTUNE_PYTHON") : request.chosen;
  if (name.empty()) {
    if (!request.environment.empty() && is_program(python_of(request.environment)))
      return python_of(request.environment);
    if (is_program(default_python())) return default_python();
    name = "python3";
  }
  if (name.contains('/') && is_program(name)) return name;
  const std::string folders = name.contains('/') ? "" : from_environment("PATH");
  for (const auto folder : std::views::split(folders, ':')) {
    if (fs::path path = fs::path(std::string_view(folder)) / name; is_program(path)) return path;
  }
  const std::string goal = request.environment.substr(0, request.environment.find('/'));
  throw engine_error(
      "{} needs Python, and there is no program {}; name one that has it in ONNXTUNE_PYTHON, or "
      "run `make {}` in a checkout",
      request.user, name, goal.empty() ? "engines" : goal);
}

fs::path write_adapters(const fs::path& scratch) {
  fs::path folder = scratch / "adapters";
  for (const EmbeddedFile& file : adapter_files())
    write_atomically(folder / file.name, file.contents);
  return folder;
}

}  // namespace onnxtune::engine
