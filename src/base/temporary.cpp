#include "base/temporary.h"

#include <set>

namespace onnxtune::inline base {
namespace {

struct TemporaryPaths {
  std::recursive_mutex mutex;
  std::set<const TemporaryPath*> live;
};

/// Never destroyed, since a signal may come while the program exits.
TemporaryPaths& temporary_paths() {
  static auto* const paths = new TemporaryPaths;
  return *paths;
}

void remove_tree(const std::filesystem::path& path) {
  std::error_code error;
  // An engine on another thread may add a file at the last moment.
  for (int attempt = 0; attempt < 3; ++attempt) {
    std::filesystem::remove_all(path, error);
    if (!error) return;
  }
}

}  // namespace

TemporaryPath::TemporaryPath(std::filesystem::path path) : path_(std::move(path)) {
  const auto lock = delay_quitting();
  temporary_paths().live.insert(this);
}

TemporaryPath::~TemporaryPath() {
  remove_tree(path_);
  const auto lock = delay_quitting();
  temporary_paths().live.erase(this);
}

std::unique_lock<std::recursive_mutex> delay_quitting() {
  return std::unique_lock(temporary_paths().mutex);
}

void remove_temporary_files() {
  temporary_paths().mutex.lock();
  for (const TemporaryPath* temporary : temporary_paths().live) remove_tree(temporary->path());
}

}  // namespace onnxtune::inline base
