#pragma once

#include <filesystem>

namespace onnxtune::inline base {

/// An environment variable as a path, or `fallback`. Either may begin with "~/".
std::filesystem::path path_setting(const char* name, const std::filesystem::path& fallback);

/// The cache of all the user's programs.
std::filesystem::path user_cache();
/// For downloads, and all else that onnxtune keeps between commands.
std::filesystem::path onnxtune_cache();

}  // namespace onnxtune::inline base
