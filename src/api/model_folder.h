#pragma once

#include <optional>
#include <span>
#include <vector>

#include "api/hub.h"
#include "base/ledger.h"
#include "target/target.h"

// Folders that hold one model with its configs and tokenizer, as optimum, transformers.js and
// sentence-transformers lay them out. See docs/models.md.

namespace onnxtune::api {

struct ModelFolder {
  fs::path path;  ///< It ends in its name. For a repository, it is in the cache.
  /// model.onnx, or the graphs of a model that generates, in the order of GraphRoles. They may be
  /// under onnx/.
  std::vector<fs::path> graphs;
  std::vector<fs::path> companions;  ///< The small files that loaders read, named likewise.
  std::string suffix;  ///< What transformers.js has after each graph's name, such as "_q4".

  const fs::path& model() const { return graphs.front(); }
  bool has_parts() const { return !model().filename().string().starts_with("model"); }
  bool has_encoder() const { return model().filename().string().starts_with("encoder"); }
};

/// A config.json may be any program's, such as one for our own --config. This goes by its keys, and
/// does not parse it.
bool is_model_config(const fs::path& path);

/// A path that ends in the folder's name, and not in a slash or dots.
fs::path named_path(const fs::path& folder);

/// The models at the top of a folder, in order of name.
std::vector<fs::path> model_files_in(const fs::path& folder);

/// Whether there is any ONNX model where loaders look for one.
bool holds_onnx(const fs::path& folder);
/// The same for a repository, from which it downloads that model.
bool has_model_folder(const HubFile& repository, exec::Context& context);

/// The names under `place` of those small files of a model folder that `has` finds.
std::vector<fs::path> companions_in(const fs::path& place,
                                    const std::function<bool(const fs::path&)>& has);

/// Throws InputError unless the folder holds one model.
ModelFolder open_model_folder(const fs::path& path);
/// Downloads the model's own file and its companions. Throws InputError.
ModelFolder fetch_model_folder(const HubFile& repository, exec::Context& context);

// A copy is a folder of the same layout, for another model. Its names begin with `place`, which may
// be empty.

/// That of a model with integers, or with a mix of formats.
constexpr const char* kQuantizedSuffix = "_quantized";

/// The folder with the names that a copy for `target` has. `format` is that of the whole model, if
/// there is one. Throws InputError if the target's loader would not find a weights file.
std::optional<ModelFolder> copy_layout(std::optional<ModelFolder> folder,
                                       const target::Target& target, std::optional<Format> format,
                                       bool external_data);

/// Where a copy of any folder may have its model, and all the names that it may have, with that
/// suffix or with none.
std::vector<fs::path> possible_models(const fs::path& place, const std::string& suffix = "");
std::vector<fs::path> possible_names(const fs::path& place, const std::string& suffix = "");

/// The names of a copy of this folder, with that of a weights file.
std::vector<fs::path> names_in_copy(const ModelFolder& folder, const fs::path& place);

/// Throws InputError if a companion cannot be read, or if `parent`, whose ledger is given, holds a
/// model that would be opened in place of the copy's. Warns of what the copy will lack.
void check_copy(const ModelFolder& folder, const fs::path& parent, const fs::path& place,
                const Ledger& ledger, exec::Warnings& warnings);

/// Writes the companions under `staging`, and returns their names there.
std::vector<fs::path> copy_companions(const ModelFolder& folder, const fs::path& staging,
                                      const fs::path& place);

}  // namespace onnxtune::api
