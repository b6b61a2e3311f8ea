#include "data/text/token_settings.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "data/model_config.h"

namespace onnxtune::data {
namespace {

/// Nothing for 1e30, which transformers writes where there is no limit.
std::optional<size_t> configured_count(const Json& value) {
  if (!value.is_number() || value < 0 || value > INT32_MAX) return std::nullopt;
  return value.get<size_t>();
}

/// RoBERTa and its kin number their positions from the padding's id plus one.
bool counts_from_padding(const Json& model_type) {
  constexpr std::array<std::string_view, 7> kTypes{"camembert", "mpnet", "longformer",   "ibert",
                                                   "luke",      "xmod",  "data2vec-text"};
  const std::string type = model_type.is_string() ? model_type.get<std::string>() : "";
  return type.contains("roberta") || std::ranges::contains(kTypes, type);
}

/// A token is its text, or a record that holds that.
std::optional<int64_t> configured_token(const Tokenizer& tokenizer, const Json& token) {
  const Json content = token.is_object() ? token.value("content", Json()) : token;
  return content.is_string() ? tokenizer.id_of(content.get<std::string>()) : std::nullopt;
}

}  // namespace

TokenSettings read_token_settings(const Tokenizer& tokenizer, const fs::path& tokenizer_file,
                                  const fs::path& model_config) {
  TokenSettings settings{.files = {tokenizer_file}};
  const auto read = [&](const fs::path& path) {
    return path.empty() ? Json::object() : read_config_object(settings.files.emplace_back(path));
  };
  Json model = read(model_config);
  Json own = read(model_file_near(tokenizer_file, "tokenizer_config.json"));
  Json embedder = read(model_file_near(tokenizer_file, "sentence_bert_config.json"));

  const std::optional<size_t> model_padding = configured_count(model["pad_token_id"]);
  const size_t first = counts_from_padding(model["model_type"]) ? model_padding.value_or(1) + 1 : 0;
  settings.first_position = static_cast<int64_t>(first);
  for (const char* key : {"n_positions", "max_position_embeddings"}) {
    const size_t count = configured_count(model[key]).value_or(0);
    if (count > first) settings.positions = count - first;
  }
  if (Json genai = read(model_file_near(tokenizer_file, "genai_config.json"))["model"];
      !settings.positions && genai.is_object())
    settings.positions = configured_count(genai["context_length"]);
  settings.usual_limit = configured_count(embedder["max_seq_length"]);
  if (!settings.usual_limit) settings.usual_limit = configured_count(own["model_max_length"]);
  settings.vocabulary_size = configured_count(model["vocab_size"]);
  settings.pads_left = own["padding_side"] == "left";
  settings.truncates_left = own["truncation_side"] == "left";
  // GPT-2 has no token for padding, and is padded with its last.
  for (const std::optional<int64_t> id :
       {configured_token(tokenizer, own["pad_token"]), tokenizer.padding_id(),
        std::optional<int64_t>(model_padding), tokenizer.id_of("[PAD]"), tokenizer.id_of("<pad>"),
        configured_token(tokenizer, own["eos_token"]), tokenizer.id_of("<|endoftext|>")}) {
    if (!id) continue;
    settings.padding_id = *id;
    break;
  }
  return settings;
}

}  // namespace onnxtune::data
