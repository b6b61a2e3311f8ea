#pragma once

#include <filesystem>
#include <mutex>

// Files that must not outlive the command, even if a signal ends it.

namespace onnxtune::inline base {

/// A file or a folder that is removed with the object, or by remove_temporary_files().
class TemporaryPath {
 public:
  explicit TemporaryPath(std::filesystem::path path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Makes remove_temporary_files() wait. Hold it to create a temporary file, and to move several
/// files that belong together.
std::unique_lock<std::recursive_mutex> delay_quitting();

/// For a program that is about to end. Any thread that then turns to a temporary file waits for
/// good. Call it from a thread, not from a signal handler.
void remove_temporary_files();

}  // namespace onnxtune::inline base
