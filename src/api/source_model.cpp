#include "api/source_model.h"

#include <algorithm>

#include "base/error.h"
#include "data/image/config.h"
#include "data/image/image_processor.h"
#include "graph/flow.h"

namespace onnxtune::api {
namespace {

graph::ModelFile open_model(const fs::path& path, const std::optional<HubFile>& remote,
                            exec::Context& context) {
  if (!remote) return graph::load_model(path);
  return graph::load_model(
      path, [&](const fs::path& weights) { fetch(remote->beside(weights), context); });
}

/// The preprocessor_config.json beside `model` or above its onnx/ folder; else timm's config.json
/// there; else an empty path. With `remote`, the model's place on the hub, it is downloaded.
fs::path find_image_config(const fs::path& model, const std::optional<HubFile>& remote,
                           exec::Context& context) {
  const auto beside_model = [&](const fs::path& place) {
    fs::path path = (model.parent_path() / place).lexically_normal();
    if (remote) path = fetch_if_present(remote->beside(place), context).value_or("");
    return is_file(path) ? path : fs::path();
  };
  std::vector<fs::path> folders{""};
  const fs::path home = remote ? remote->path : fs::absolute(model).lexically_normal();
  if (home.parent_path().filename() == "onnx") folders.emplace_back("..");

  for (const fs::path& folder : folders) {
    const fs::path config = beside_model(folder / "preprocessor_config.json");
    if (config.empty()) continue;
    const data::ConfigKind kind = data::config_kind(config);
    // A file that names no class is read with the model's own config.
    if (kind == data::ConfigKind::kOther) beside_model(folder / "config.json");
    return kind == data::ConfigKind::kAudioProcessor ? fs::path() : config;
  }
  for (const fs::path& folder : folders) {
    fs::path config = beside_model(folder / "config.json");
    if (!config.empty() && data::config_kind(config) == data::ConfigKind::kTimm) return config;
  }
  return {};
}

}  // namespace

SourceModel::Place SourceModel::locate(const fs::path& path, exec::Context& context) {
  const std::optional<HubFile> remote = HubFile::parse(path);
  if (remote && !remote->path.empty()) return {fetch(*remote, context), remote};
  if (remote) {
    const ModelFolder folder = fetch_model_folder(*remote, context);
    return {folder.path / folder.model, remote->beside(folder.model), folder};
  }
  if (!is_folder(path)) return {path};
  const ModelFolder folder = open_model_folder(path);
  return {path / folder.model, std::nullopt, folder};
}

SourceModel::SourceModel(Place place, const InterfaceOptions& interface, exec::Context& context)
    : pipeline::FloatModel(open_model(place.file, place.remote, context), interface,
                           context.warnings),
      context_(&context),
      remote_(std::move(place.remote)),
      folder_(std::move(place.folder)) {}

SourceModel::SourceModel(const fs::path& path, const InterfaceOptions& interface,
                         exec::Context& context,
                         const std::shared_ptr<const engine::Engine>& engine)
    : SourceModel(locate(path, context), interface, context) {
  if (engine) about(name(), [&] { require_kind(engine->traits(), engine::ModelKind::kOnnx); });
}

DataOptions SourceModel::data_options(DataOptions options) const {
  ImageOptions& images = options.images;
  const ValueInfo* input = data::image_input(inputs());
  const bool takes_image = input && input->dims && input->dims->size() == 4;
  if (takes_image && !images.preprocess && images.config.empty())
    images.config = find_image_config(file().paths.front(), remote_, *context_);
  if (options.model_config.empty()) options.model_config = config_file();
  return options;
}

fs::path SourceModel::config_file() const {
  const fs::path config =
      (folder_ ? folder_->path : file().paths.front().parent_path()) / "config.json";
  return is_file(config) ? config : fs::path();
}

std::vector<fs::path> SourceModel::files_read(const data::Dataset* data) const {
  std::vector<fs::path> files = file().paths;
  if (folder_) {
    for (const fs::path& name : folder_->companions) files.push_back(folder_->path / name);
  }
  if (data) files.insert(files.end(), data->files().begin(), data->files().end());
  return files;
}

std::shared_ptr<const engine::Engine> SourceModel::start_engine() const {
  const CommonOptions& options = context_->options;
  auto engine = engine::make_engine(
      {options.engine}, {context_->executor.jobs(), options.engine_timeout}, context_->warnings);
  about(name(), [&] { require_kind(engine->traits(), engine::ModelKind::kOnnx); });
  if (!quantizes_constants(tidied().graph))
    about(name(), [&] { refuse_quantized(tidied().graph); });
  return engine;
}

}  // namespace onnxtune::api
