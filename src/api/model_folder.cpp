#include "api/model_folder.h"

#include <algorithm>
#include <array>
#include <set>

#include "api/convert/source.h"
#include "base/text.h"
#include "data/model_config.h"
#include "engine/package.h"
#include "graph/load.h"
#include "graph/pending_model.h"
#include "onnxtune/format.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune::api {
namespace {

constexpr const char* kTopModel = "model.onnx";
constexpr const char* kNestedModel = "onnx/model.onnx";
constexpr const char* kEncoder = "encoder_model.onnx";
constexpr const char* kMergedDecoder = "decoder_model_merged.onnx";
constexpr const char* kFirstDecoder = "decoder_model.onnx";
constexpr const char* kLaterDecoder = "decoder_with_past_model.onnx";
constexpr const char* kBlockSuffix = "_q4";
constexpr const char* kHalfSuffix = "_fp16";

/// A list, and no pattern: a folder may also hold samples, notes and training state, and the hub is
/// asked for files by name.
constexpr std::array kCompanions{"config.json",
                                 "generation_config.json",
                                 "genai_config.json",
                                 "normalizer.json",
                                 "preprocessor_config.json",
                                 "processor_config.json",
                                 "tokenizer.json",
                                 "tokenizer_config.json",
                                 "special_tokens_map.json",
                                 "added_tokens.json",
                                 "chat_template.jinja",
                                 "vocab.txt",
                                 "vocab.json",
                                 "merges.txt",
                                 "bpe.codes",
                                 "tokenizer.model",
                                 "spiece.model",
                                 "spm.model",
                                 "sentencepiece.bpe.model",
                                 "modules.json",
                                 "config_sentence_transformers.json",
                                 "sentence_bert_config.json",
                                 "1_Pooling/config.json"};

/// Whether the file is another form of model.onnx, by the names that exporters give those, or by
/// the default name of `quantize`.
bool is_model_variant(const fs::path& file) {
  constexpr std::array<std::string_view, 18> kSuffixes{
      "quantized", "quant", "optimized", "planned", "uint8", "qint8", "quint8", "q8", "q4",
      "q4f16",     "bnb4",  "int4",      "bf16",    "o1",    "o2",    "o3",     "o4", "fp32"};
  const std::string stem = lower_case(file.stem().string());
  constexpr std::string_view kSeparators = "_-.";
  constexpr std::string_view kStart = "model";
  const size_t start = kStart.size() + 1;
  if (!stem.starts_with(kStart) || stem.size() <= start || !kSeparators.contains(stem[start - 1]))
    return false;
  const std::string suffix = stem.substr(start, stem.find_first_of(kSeparators, start) - start);
  return std::ranges::contains(kSuffixes, suffix) ||
         std::ranges::any_of(quantized_formats(),
                             [&](Format format) { return to_string(format) == suffix; });
}

/// The names of the models at the top that are no form of model.onnx.
std::vector<std::string> other_models(const fs::path& folder) {
  std::vector<std::string> names;
  for (const fs::path& file : model_files_in(folder)) {
    if (file.filename() != kTopModel && !is_model_variant(file)) names.push_back(file.filename());
  }
  return names;
}

/// Empty unless the folder holds one model.
fs::path only_model(const fs::path& folder) {
  if (!other_models(folder).empty()) return {};
  for (const char* name : {kTopModel, kNestedModel}) {
    if (is_file(folder / name)) return name;
  }
  return {};
}

bool describes_a_model(const fs::path& folder) {
  return is_file(folder / "tokenizer.json") ||
         (is_file(folder / "config.json") && is_model_config(folder / "config.json"));
}

/// Where a decoder may be. Loaders take the merged one, if there are both.
std::vector<fs::path> possible_decoders() {
  std::vector<fs::path> names;
  for (const fs::path place : {"", "onnx"})
    names.insert(names.end(), {place / kMergedDecoder, place / kFirstDecoder});
  return names;
}

/// The files that a loader looks for, in order.
std::vector<fs::path> entry_points() {
  std::vector<fs::path> names{kTopModel, kNestedModel};
  names.append_range(possible_decoders());
  return names;
}

/// transformers.js fails without the file that this key promises, and a copy never has that one.
std::string without_external_data_key(const fs::path& config) {
  Json json = data::read_config_object(config);
  if (Json& own = json["transformers.js_config"]; own.is_object())
    own.erase("use_external_data_format");
  return to_text(json);
}

bool describes_a_generator(const fs::path& folder) {
  const std::string config =
      is_file(folder / "config.json") ? read_text(folder / "config.json") : "";
  return is_file(folder / "generation_config.json") ||
         std::ranges::any_of(
             std::array{"is_encoder_decoder", "decoder_start_token_id", "CausalLM", "LMHead"},
             [&](const char* word) { return config.contains(word); });
}

/// Empty unless the folder has a generator's config and a decoder, and no model.onnx.
fs::path decoder_in(const fs::path& folder) {
  if (is_file(folder / kTopModel) || is_file(folder / kNestedModel) ||
      !describes_a_generator(folder))
    return {};
  for (const fs::path& name : possible_decoders()) {
    if (is_file(folder / name)) return name;
  }
  return {};
}

fs::path with_suffix(fs::path name, const std::string& suffix) {
  return name.replace_filename(name.stem().string() + suffix + ".onnx");
}

/// The models and decoders under onnx/ that have a suffix of transformers.js, each without it and
/// then the suffix.
std::vector<std::pair<fs::path, std::string>> web_models(const fs::path& folder) {
  std::vector<std::pair<fs::path, std::string>> found;
  for (const char* suffix : {kQuantizedSuffix, kBlockSuffix, kHalfSuffix}) {
    const std::array<fs::path, 3> names{kNestedModel, fs::path("onnx") / kMergedDecoder,
                                        fs::path("onnx") / kFirstDecoder};
    const auto* const name = std::ranges::find_if(
        names, [&](const fs::path& one) { return is_file(folder / with_suffix(one, suffix)); });
    if (name != names.end()) found.emplace_back(*name, suffix);
  }
  return found;
}

/// `model` is model.onnx or a decoder. `has` says whether there is a file of that name, and may
/// download it.
template <typename Has>
ModelFolder with_companions(const fs::path& path, const fs::path& model, const Has& has,
                            const std::string& suffix = "") {
  ModelFolder folder{named_path(path), {model}, {}, suffix};
  const fs::path home = model.parent_path();
  if (model.filename() != kTopModel && has(with_suffix(home / kEncoder, suffix)))
    folder.graphs.insert(folder.graphs.begin(), home / kEncoder);
  if (model.filename() == kFirstDecoder && has(with_suffix(home / kLaterDecoder, suffix)))
    folder.graphs.push_back(home / kLaterDecoder);
  for (fs::path& graph : folder.graphs) graph = with_suffix(graph, suffix);
  std::vector<fs::path> places{""};
  // Some repositories repeat their files in onnx/, as optimum exported them.
  if (!home.empty() && (has("onnx/config.json") || has("onnx/tokenizer.json")))
    places.emplace_back("onnx");
  for (const fs::path& place : places) folder.companions.append_range(companions_in(place, has));
  return folder;
}

}  // namespace

bool is_model_config(const fs::path& path) {
  const std::string config = read_text(path);
  return std::ranges::any_of(
      std::array{"model_type", "architectures", "id2label", "pretrained_cfg"},
      [&](const char* key) { return config.contains(text("\"{}\"", key)); });
}

fs::path named_path(const fs::path& folder) {
  const fs::path path = (folder / "").parent_path();
  std::error_code ignored;
  return path.filename() == "." || path.filename() == ".." ? fs::canonical(path, ignored) : path;
}

std::vector<fs::path> model_files_in(const fs::path& folder) {
  std::set<fs::path> found;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const bool is_model = lower_case(entry.path().extension().string()) == ".onnx" ||
                          graph::is_text_model(entry.path());
    if (is_model && !entry.path().filename().string().starts_with('.')) found.insert(entry.path());
  }
  return {std::from_range, found};
}

bool holds_onnx(const fs::path& folder) {
  return !model_files_in(folder).empty() || !only_model(folder).empty() ||
         !decoder_in(folder).empty() || !web_models(folder).empty();
}

bool has_model_folder(const HubFile& repository, exec::Context& context) {
  return fetch_first(repository, entry_points(), context).has_value();
}

std::vector<fs::path> companions_in(const fs::path& place,
                                    const std::function<bool(const fs::path&)>& has) {
  std::vector<fs::path> names;
  for (const char* name : kCompanions) {
    if (has(place / name)) names.push_back(place / name);
  }
  return names;
}

ModelFolder open_model_folder(const fs::path& path) {
  const auto has = [&](const fs::path& name) { return is_file(path / name); };
  if (const fs::path decoder = decoder_in(path); !decoder.empty())
    return with_companions(path, decoder, has);
  if (const std::vector<std::string> others = other_models(path); !others.empty()) {
    throw input_error("{}: is a folder that holds {}; name the model's file", path.string(),
                      join_some(others, 3));
  }
  const fs::path model = only_model(path);
  if (const auto web = web_models(path); model.empty() && !web.empty()) {
    if (web.size() == 1) return with_companions(path, web[0].first, has, web[0].second);
    throw input_error("{}: is a folder that holds both {} and {}; name the model's file",
                      path.string(), with_suffix(web[0].first, web[0].second).string(),
                      with_suffix(web[1].first, web[1].second).string());
  }
  if (model.empty() && is_checkpoint(path))
    throw input_error("{}: is a checkpoint, of which `onnxtune convert` makes ONNX", path.string());
  if (model.empty()) {
    throw input_error("{}: is a folder with neither {} nor {}; name the model's file",
                      path.string(), kTopModel, kNestedModel);
  }
  return with_companions(path, model, has);
}

ModelFolder fetch_model_folder(const HubFile& repository, exec::Context& context) {
  const std::optional<fs::path> model = fetch_first(repository, entry_points(), context);
  if (!model) throw lacks_model(repository, entry_points());
  return with_companions(cached_path(repository), *model, [&](const fs::path& name) {
    return fetch_if_present(repository.beside(name), context).has_value();
  });
}

std::optional<ModelFolder> copy_layout(std::optional<ModelFolder> folder,
                                       const target::Target& target, std::optional<Format> format,
                                       bool external_data) {
  if (!folder || !target.web_names) return folder;
  if (external_data)
    throw input_error("@external-data does not suit {}, whose loader wants one file", target.name);
  const std::string earlier = std::exchange(folder->suffix, kQuantizedSuffix);
  if (format == Format::kFp32) folder->suffix.clear();
  if (format && info_of(*format).arithmetic == Arithmetic::kHalf) folder->suffix = kHalfSuffix;
  if (format && info_of(*format).is_block() && info_of(*format).bits == 4)
    folder->suffix = kBlockSuffix;
  for (fs::path& graph : folder->graphs) {
    const std::string stem = graph.stem();
    graph = with_suffix("onnx/" + stem.substr(0, stem.size() - earlier.size()), folder->suffix);
  }
  return folder;
}

std::vector<fs::path> possible_models(const fs::path& place, const std::string& suffix) {
  std::vector<fs::path> names;
  for (const char* name : {kTopModel, kEncoder, kMergedDecoder, kFirstDecoder, kLaterDecoder}) {
    names.insert(names.end(), {place / name, place / "onnx" / name});
    if (!suffix.empty()) names.push_back(with_suffix(names.back(), suffix));
  }
  return names;
}

std::vector<fs::path> possible_names(const fs::path& place, const std::string& suffix) {
  std::vector<fs::path> names;
  for (const fs::path& model : possible_models(place, suffix)) {
    names.insert(names.end(), {model, graph::weights_path(model)});
    if (model.filename() != kTopModel) continue;
    for (const char* name : kCompanions) names.push_back(model.parent_path() / name);
  }
  return names;
}

std::vector<fs::path> names_in_copy(const ModelFolder& folder, const fs::path& place) {
  std::vector<fs::path> names;
  for (const fs::path& name : folder.graphs)
    names.insert(names.end(), {place / name, graph::weights_path(place / name)});
  for (const fs::path& name : folder.companions) names.push_back(place / name);
  return names;
}

void check_copy(const ModelFolder& folder, const fs::path& parent, const fs::path& place,
                const Ledger& ledger, exec::Warnings& warnings) {
  for (const fs::path& name : entry_points()) {
    if (!folder.suffix.empty() || std::ranges::contains(folder.graphs, name)) break;
    if (!is_file(parent / place / name) || std::ranges::contains(ledger.names(), place / name))
      continue;
    throw input_error("{}: would be opened in place of the new {}; choose another @output",
                      (parent / place / name).string(), folder.graphs.back().string());
  }
  for (const fs::path& name : folder.companions) {
    const Bytes file = read_file(folder.path / name);
    if (name != "modules.json" || !file.view.contains("Dense\"")) continue;
    warnings.warn(
        "modules.json names a Dense module, whose weights are outside the ONNX model; copy its "
        "folder for sentence-transformers to load the result");
  }
}

std::vector<fs::path> copy_companions(const ModelFolder& folder, const fs::path& staging,
                                      const fs::path& place) {
  std::vector<fs::path> names;
  for (const fs::path& name : folder.companions) {
    Bytes file = read_file(folder.path / name);
    if (name.filename() == "config.json" && file.view.contains("use_external_data_format"))
      file = Bytes::own(without_external_data_key(folder.path / name));
    write_atomically(staging / place / name, file.view);
    names.push_back(place / name);
  }
  return names;
}

}  // namespace onnxtune::api

namespace onnxtune {

bool is_one_model(const fs::path& path) {
  return !is_folder(path) || !api::decoder_in(path).empty() ||
         (api::model_files_in(path).empty() && !api::web_models(path).empty()) ||
         engine::kind_at(path) != engine::ModelKind::kOnnx ||
         (api::is_checkpoint(path) && !api::holds_onnx(path)) ||
         (!api::only_model(path).empty() &&
          (api::model_files_in(path).empty() || api::describes_a_model(path)));
}

}  // namespace onnxtune
