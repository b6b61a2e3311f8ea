#include "base/user_folders.h"

#include <pwd.h>
#include <unistd.h>

#include "base/files.h"

namespace onnxtune::inline base {
namespace {

fs::path home_folder() {
  if (std::string home = from_environment("HOME"); !home.empty()) return home;
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_dir : ".";
}

}  // namespace

fs::path path_setting(const char* name, const fs::path& fallback) {
  const std::string path = from_environment(name, fallback);
  return path.starts_with("~/") ? home_folder() / path.substr(2) : fs::path(path);
}

fs::path user_cache() { return path_setting("XDG_CACHE_HOME", "~/.cache"); }

fs::path onnxtune_cache() { return path_setting("ONNXTUNE_CACHE", user_cache() / "onnxtune"); }

}  // namespace onnxtune::inline base
