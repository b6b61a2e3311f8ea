#include "api/source_model.h"

#include <algorithm>

#include "api/convert/cache.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/user_folders.h"
#include "data/image/config.h"
#include "data/image/image_processor.h"
#include "data/readers.h"
#include "data/text/text_processor.h"
#include "data/text/token_decoder.h"
#include "graph/flow.h"

namespace onnxtune::api {
namespace {

graph::ModelFile open_model(const fs::path& path, const std::optional<HubFile>& remote,
                            exec::Context& context) {
  if (!remote) return graph::load_model(path);
  return graph::load_model(
      path, [&](const fs::path& weights) { fetch(remote->beside(weights), context); });
}

/// The files beside a model, or above its onnx/ folder.
class FilesBeside {
 public:
  /// With `remote`, the model's place on the hub, a file is downloaded when it is asked for.
  FilesBeside(fs::path model, std::optional<HubFile> remote, exec::Context& context)
      : model_(std::move(model)), remote_(std::move(remote)), context_(&context) {
    const fs::path home = remote_ ? remote_->path : fs::absolute(model_).lexically_normal();
    if (home.parent_path().filename() == "onnx") folders_.emplace_back("..");
  }

  /// Relative to the model's own, nearest first.
  const std::vector<fs::path>& folders() const { return folders_; }

  /// Empty if there is none.
  fs::path at(const fs::path& place) const {
    fs::path path = (model_.parent_path() / place).lexically_normal();
    if (remote_) path = fetch_if_present(remote_->beside(place), *context_).value_or("");
    return is_file(path) ? path : fs::path();
  }

  fs::path nearest(const fs::path& name) const {
    for (const fs::path& folder : folders_) {
      if (fs::path path = at(folder / name); !path.empty()) return path;
    }
    return {};
  }

 private:
  fs::path model_;
  std::optional<HubFile> remote_;
  exec::Context* context_;
  std::vector<fs::path> folders_{""};
};

/// A preprocessor_config.json; else timm's config.json; else an empty path.
fs::path find_image_config(const FilesBeside& files) {
  for (const fs::path& folder : files.folders()) {
    const fs::path config = files.at(folder / "preprocessor_config.json");
    if (config.empty()) continue;
    const data::ConfigKind kind = data::config_kind(config);
    // A file that names no class is read with the model's own config.
    if (kind == data::ConfigKind::kOther) files.at(folder / "config.json");
    return kind == data::ConfigKind::kAudioProcessor ? fs::path() : config;
  }
  for (const fs::path& folder : files.folders()) {
    fs::path config = files.at(folder / "config.json");
    if (!config.empty() && data::config_kind(config) == data::ConfigKind::kTimm) return config;
  }
  return {};
}

fs::path find_model_config(const FilesBeside& files) {
  const fs::path config = files.nearest("config.json");
  return !config.empty() && is_model_config(config) ? config : fs::path();
}

fs::path find_tokenizer(const FilesBeside& files) {
  // The readers look for these on the disk.
  for (const char* name :
       {"tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja",
        "sentence_bert_config.json", "1_Pooling/config.json"})
    files.nearest(name);
  return files.nearest("tokenizer.json");
}

}  // namespace

SourceModel::Place SourceModel::locate(const fs::path& path, exec::Context& context) {
  const std::optional<HubFile> remote = HubFile::parse(path);
  if (remote && !remote->path.empty()) return {fetch(*remote, context), remote};
  if (remote) {
    const ModelFolder folder = fetch_model_folder(*remote, context);
    return {folder.path / folder.model(), remote->beside(folder.model()), folder};
  }
  if (!is_folder(path)) return {path};
  const ModelFolder folder = open_model_folder(path);
  return {path / folder.model(), std::nullopt, folder};
}

pipeline::ModelFiles SourceModel::open_files(const Place& place, exec::Context& context) {
  if (!place.folder || !place.folder->has_parts())
    return {{open_model(place.file, place.remote, context)}};
  pipeline::ModelFiles files{.are_parts = true, .has_encoder = place.folder->has_encoder()};
  for (const fs::path& name : place.folder->graphs) {
    const std::optional<HubFile> remote =
        place.remote.transform([&](const HubFile& first) { return first.beside(name.filename()); });
    files.graphs.push_back(open_model(place.folder->path / name, remote, context));
  }
  return files;
}

SourceModel::SourceModel(Place place, const InterfaceOptions& interface, exec::Context& context)
    : pipeline::FloatModel(open_files(place, context), interface, context.warnings),
      context_(&context),
      remote_(std::move(place.remote)),
      folder_(std::move(place.folder)),
      origin_(std::move(place.origin)) {}

SourceModel::SourceModel(const fs::path& path, const InterfaceOptions& interface,
                         exec::Context& context,
                         const std::shared_ptr<const engine::Engine>& engine)
    : SourceModel(locate(path, context), interface, context) {
  if (engine) about(name(), [&] { require_kind(engine->traits(), engine::ModelKind::kOnnx); });
}

SourceModel SourceModel::of_any_kind(const fs::path& path, const InterfaceOptions& interface,
                                     exec::Context& context) {
  const std::optional<Source> origin = open_source(path, Preference::kOnnx, context);
  Place place = locate(origin ? cached_onnx(*origin, path, context) : path, context);
  place.origin = origin;
  return {std::move(place), interface, context};
}

fs::path SourceModel::stem() const {
  const fs::path own = folder_ ? folder_->path : fs::path(name()).replace_extension();
  if (!origin_) return remote_ ? own.filename() : own;
  const bool is_download = origin_->files.empty() || lies_in(onnxtune_cache(), origin_->path);
  return (is_download ? fs::path() : named_path(origin_->path).parent_path()) / own.filename();
}

DataOptions SourceModel::data_options(DataOptions options) const {
  if (options.source.empty() && options.calibration_data.empty()) {
    if (options.model_config.empty()) options.model_config = config_file();
    return options;
  }
  // A repository's files came with its model.
  const FilesBeside files(file().paths.front(), folder_ ? std::nullopt : remote_, *context_);
  ImageOptions& images = options.images;
  const ValueInfo* input = data::image_input(inputs());
  const bool takes_image = input && input->dims && input->dims->size() == 4;
  if (takes_image && !images.preprocess && images.config.empty())
    images.config = find_image_config(files);
  if (options.model_config.empty()) options.model_config = find_model_config(files);
  // The reader of audio looks for these beside the config.
  if (!options.model_config.empty() && !takes_image && !data::takes_token_ids(inputs())) {
    for (const char* name : {"preprocessor_config.json", "vocab.json", "tokenizer_config.json"})
      files.nearest(name);
  }
  if (options.text.tokenizer.empty() && data::has_text_source(options, inputs()))
    options.text.tokenizer = find_tokenizer(files);
  return options;
}

fs::path SourceModel::tokenizer_file(const DataOptions& options) const {
  if (!options.text.tokenizer.empty()) return options.text.tokenizer;
  return data::model_file_near(file().paths.front(), "tokenizer.json");
}

void SourceModel::drive_if_generator(const DataOptions& options, bool has_own_task) {
  if (has_graph_files() && has_own_task)
    throw input_error("{}: generates text, so it takes no @role and no own score", name());
  if (!has_graph_files() &&
      (has_own_task || !data::has_text_source(options, inputs()) ||
       !data::predicts_tokens(inputs(), data::read_model_config(options.model_config))))
    return;
  const fs::path tokenizer = tokenizer_file(options);
  pipeline::Driver::Decode decode;
  try {
    if (!tokenizer.empty())
      decode =
          std::bind_front(&data::TokenDecoder::decode, data::TokenDecoder(read_text(tokenizer)));
  } catch (const InputError& error) {
    context_->warnings.warn(
        text("{}: no text can be shown or scored: {}", tokenizer.string(), error.what()));
  }
  drive(pipeline::Greedy(options.model_config), std::move(decode));
}

std::string SourceModel::text_rules_hash(const DataOptions& options) const {
  std::string all;
  const fs::path config =
      options.model_config.empty() ? file().paths.front() : options.model_config;
  for (const fs::path& path : {options.model_config, tokenizer_file(options),
                               data::model_file_near(config, "generation_config.json"),
                               data::model_file_near(config, "tokenizer_config.json"),
                               data::model_file_near(config, "vocab.json")})
    all += is_file(path) ? hash_name(hash_bytes(read_file(path).view)) : "-";
  return hash_name(hash_bytes(all));
}

fs::path SourceModel::config_file() const {
  return find_model_config({file().paths.front(), std::nullopt, *context_});
}

std::vector<fs::path> SourceModel::files_read(const data::Dataset* data) const {
  std::vector<fs::path> files = file().paths;
  if (folder_) {
    for (const fs::path& name : folder_->companions) files.push_back(folder_->path / name);
  }
  if (origin_) files.append_range(origin_->files);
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
