#pragma once

#include <optional>

#include "base/context.h"
#include "base/files.h"

namespace onnxtune {

/// A file in a Hugging Face repository.
struct HubFile {
  std::string repository;  ///< OWNER/REPO.
  fs::path path;

  /// For hf://OWNER/REPO/PATH and zoo:NAME; nothing for a local path. Throws InputError for a
  /// malformed address.
  static std::optional<HubFile> parse(const std::string& address);

  HubFile beside(const fs::path& name) const {
    return {repository, (path.parent_path() / name).lexically_normal()};
  }
};

/// Returns the file's place in the cache, after downloading it if the hub has another version.
/// A cached file is used when the hub cannot be reached. Throws InputError.
fs::path fetch(const HubFile& file, Context& context);

/// Fetches a .tflite or .pt2 file. An ONNX model stays an address, since it may have more files
/// on the hub.
fs::path local_unless_onnx(const fs::path& model, Context& context);

}  // namespace onnxtune
