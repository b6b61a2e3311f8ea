#pragma once

#include "api/convert/source.h"
#include "api/hub.h"
#include "api/model_folder.h"
#include "data/dataset.h"
#include "exec/context.h"
#include "pipeline/engines.h"
#include "pipeline/float_model.h"

namespace onnxtune::api {

/// The model that a command names: a file, a model folder, or a hub address of either, which is
/// downloaded first.
class SourceModel : public pipeline::FloatModel {
 public:
  /// Throws InputError if there is an `engine`, and it takes no ONNX.
  SourceModel(const fs::path& path, const InterfaceOptions& interface, exec::Context& context,
              const std::shared_ptr<const engine::Engine>& engine = nullptr);

  /// The same, but a source of another framework is converted first. See docs/converting.md.
  static SourceModel of_any_kind(const fs::path& path, const InterfaceOptions& interface,
                                 exec::Context& context);

  /// What results are named after: its folder, or its file without the extension. It is in the
  /// current folder for what was downloaded.
  fs::path stem() const;
  /// Nothing if a file was named.
  const std::optional<ModelFolder>& folder() const { return folder_; }
  /// Fills in the files that belong to the model, where none is given: its config.json, and what
  /// says how it takes images or text. Without samples, nothing is downloaded.
  DataOptions data_options(DataOptions options) const;
  /// Makes sessions generate, if the model has parts, or is a language model that is given text and
  /// no word on its outputs. `options` are those of data_options().
  void drive_if_generator(const DataOptions& options, bool has_own_task);
  /// The one that the options name, or that lies beside the model; empty if there is none.
  fs::path tokenizer_file(const DataOptions& options) const;
  /// Of the files that decide which text its outputs stand for.
  std::string text_rules_hash(const DataOptions& options) const;
  /// The config.json that belongs to the model; empty if there is none.
  fs::path config_file() const;
  /// The model's files, its folder's and, if there is data, the samples'.
  std::vector<fs::path> files_read(const data::Dataset* data) const;

  /// Starts the engine that the options name, to quantize this model on. Throws InputError if the
  /// model is quantized already.
  std::shared_ptr<const engine::Engine> start_engine() const;

 private:
  struct Place {
    fs::path file;
    std::optional<HubFile> remote;  ///< Of that file.
    std::optional<ModelFolder> folder;
    std::optional<Source> origin;  ///< That it was converted from.
  };

  static Place locate(const fs::path& path, exec::Context& context);
  static pipeline::ModelFiles open_files(const Place& place, exec::Context& context);
  SourceModel(Place place, const InterfaceOptions& interface, exec::Context& context);

  exec::Context* context_;
  std::optional<HubFile> remote_;
  std::optional<ModelFolder> folder_;
  std::optional<Source> origin_;
};

}  // namespace onnxtune::api
