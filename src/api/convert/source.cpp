#include "api/convert/source.h"

#include <array>
#include <set>

#include "api/hub.h"
#include "api/model_folder.h"
#include "data/model_config.h"
#include "engine/package.h"
#include "report/json/result_json.h"

namespace onnxtune::api {
namespace {

constexpr std::string_view kTorchvisionPrefix = "torchvision:";
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kWeightsIndex = "model.safetensors.index.json";
constexpr std::array kPickledWeights{"pytorch_model.bin", "pytorch_model.bin.index.json"};

/// Whether a folder or a repository has that file, which is then on the disk.
using HasFile = std::function<bool(const fs::path&)>;

std::set<std::string> shards_in(const fs::path& index) {
  const Json map = data::read_config_object(index).value("weight_map", Json());
  if (!map.is_object()) throw input_error("{}: has no weight_map", index.string());
  std::set<std::string> names;
  for (const Json& entry : map) {
    const std::string name = entry.is_string() ? entry.get<std::string>() : entry.dump();
    if (!name.ends_with(".safetensors") || !stays_in_folder(name))
      throw input_error("{}: names {}, which is no safetensors file beside it", index.string(),
                        name);
    names.insert(name);
  }
  return names;
}

/// Nothing if there are no safetensors weights.
std::optional<Source> open_checkpoint(const fs::path& folder, const HasFile& has) {
  if (!has("config.json")) return std::nullopt;
  std::vector<fs::path> weights{kWeights};
  if (!has(kWeights)) {
    if (!has(kWeightsIndex)) return std::nullopt;
    weights = {kWeightsIndex};
    weights.append_range(shards_in(folder / kWeightsIndex));
  }
  const Json config = data::read_config_object(folder / "config.json");
  const bool is_timm = config.contains("architecture") && !config.contains("model_type");
  Source source{is_timm ? SourceKind::kTimm : SourceKind::kTransformers, named_path(folder)};
  for (const fs::path& name : weights) {
    if (!is_file(folder / name) && !has(name))
      throw input_error("{}: is missing", (folder / name).string());
    if (read_file(folder / name).view.starts_with("version https://git-lfs"))
      throw input_error("{}: is a Git LFS pointer; run `git lfs pull` and try again",
                        (folder / name).string());
    source.files.push_back(folder / name);
  }
  source.weights = std::move(weights);
  source.companions = companions_in({}, has);
  for (const fs::path& name : source.companions) source.files.push_back(folder / name);
  return source;
}

InputError only_pickled(const fs::path& given) {
  return input_error(
      "{}: has only pickled weights, which can run code as they load; use a copy with {}",
      given.string(), kWeights);
}

std::optional<Source> open_repository(const fs::path& given, const HubFile& repository,
                                      Preference preference, exec::Context& context) {
  if (preference == Preference::kOnnx && has_model_folder(repository, context)) return std::nullopt;
  const auto has = [&](const fs::path& name) {
    return fetch_first(repository, std::array{name}, context).has_value();
  };
  if (auto source = open_checkpoint(cached_path(repository), has)) return source;
  if (preference == Preference::kCheckpoint && has_model_folder(repository, context))
    return std::nullopt;
  const auto is_there = [&](const char* name) {
    return is_on_hub(repository.beside(name), context);
  };
  if (std::ranges::any_of(kPickledWeights, is_there)) throw only_pickled(given);
  return std::nullopt;
}

}  // namespace

bool is_checkpoint(const fs::path& folder) {
  const auto has = [&](const char* name) { return is_file(folder / name); };
  return has("config.json") &&
         (has(kWeights) || has(kWeightsIndex) || std::ranges::any_of(kPickledWeights, has));
}

std::optional<Source> open_source(const fs::path& given, Preference preference,
                                  exec::Context& context) {
  if (given.string().starts_with(kTorchvisionPrefix))
    return Source{SourceKind::kTorchvision, given.string().substr(kTorchvisionPrefix.size())};
  const std::optional<HubFile> remote = HubFile::parse(given);
  if (remote && remote->path.empty()) return open_repository(given, *remote, preference, context);
  const fs::path path = local_unless_onnx(given, context);
  if (is_checkpoint(path)) {
    if (preference == Preference::kOnnx && holds_onnx(path)) return std::nullopt;
    auto source = open_checkpoint(path, [&](const fs::path& name) { return is_file(path / name); });
    if (!source && !holds_onnx(path)) throw only_pickled(given);
    return source;
  }
  const engine::ModelKind kind = engine::kind_at(path);
  if (kind == engine::ModelKind::kOnnx) return std::nullopt;
  if (!std::ranges::contains(words(SourceKind()), to_string(kind)))
    throw input_error("{}: is {}, which no converter takes", given.string(), describe(kind));
  return Source{reporting::from_word<SourceKind>(to_string(kind)), path, engine::files_at(path)};
}

Source screened(Source source, const fs::path& folder) {
  if (source.weights.empty()) return source;
  constexpr std::array kTexts{".json", ".txt", ".jinja"};
  std::vector<fs::path> names = source.weights;
  names.append_range(source.companions);
  for (const fs::path& name : names) {
    if (std::ranges::contains(kTexts, name.extension())) {
      write_atomically(folder / name, read_text(source.path / name));
      continue;
    }
    std::error_code error;
    fs::create_directories((folder / name).parent_path(), error);
    fs::create_symlink(fs::absolute(source.path / name), folder / name, error);
    if (error) throw write_error(folder / name, lower_case(error.message()));
  }
  source.path = folder;
  return source;
}

}  // namespace onnxtune::api
