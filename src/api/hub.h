#pragma once

#include <optional>
#include <span>

#include "base/files.h"
#include "exec/context.h"

namespace onnxtune::api {

/// A file in a Hugging Face repository.
struct HubFile {
  std::string repository;         ///< OWNER/REPO.
  fs::path path;                  ///< Empty for the whole repository.
  std::string revision = "main";  ///< A branch, a tag or a commit.

  /// For hf://OWNER/REPO[@REVISION][/PATH] and zoo:NAME[@REVISION]; nothing for a local path.
  /// Throws InputError for a malformed address.
  static std::optional<HubFile> parse(const std::string& address);

  HubFile beside(const fs::path& name) const {
    return {repository, (path.parent_path() / name).lexically_normal(), revision};
  }
};

/// Whether or not it is there yet.
fs::path cached_path(const HubFile& file);

/// Returns the file's place in the cache, after downloading it if the hub has another version.
/// A cached file is used when the hub cannot be reached. Throws InputError.
fs::path fetch(const HubFile& file, exec::Context& context);

/// The same, but nothing if the hub says that the repository has no such file, or said so when it
/// was last reached. A failure to ask throws InputError; under HF_HUB_OFFLINE it is a warning.
std::optional<fs::path> fetch_if_present(const HubFile& file, exec::Context& context);

/// Fetches the first of `names` that the repository has, and returns that name. Under
/// HF_HUB_OFFLINE, it has what the cache has. Throws InputError.
std::optional<fs::path> fetch_first(const HubFile& repository, std::span<const fs::path> names,
                                    exec::Context& context);
/// For a repository that has none of `names`.
InputError lacks_model(const HubFile& repository, std::span<const fs::path> names);

/// Downloads nothing. False also if the hub cannot be asked.
bool is_on_hub(const HubFile& file, exec::Context& context);

/// Fetches a .tflite, .pt2 or Keras file. An ONNX model stays an address, since it may have more
/// files on the hub.
fs::path local_unless_onnx(const fs::path& model, exec::Context& context);

}  // namespace onnxtune::api
