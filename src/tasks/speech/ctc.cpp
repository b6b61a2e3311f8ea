#include "tasks/speech/ctc.h"

#include <map>

#include "tasks/positions.h"

namespace onnxtune::tasks {
namespace {

/// What each class writes. The blank writes nothing.
using Spellings = std::map<int64_t, std::string>;

/// A tokenizer's config gives a token as text, or as a record.
std::string special_token(const Json& settings, const char* key, const char* usual) {
  Json token = settings.value(key, Json(usual));
  if (token.is_object()) token = token.value("content", Json());
  return token.is_string() ? token.get<std::string>() : "";
}

Spellings read_spellings(const fs::path& file, const fs::path& model_config) {
  const fs::path settings_file = data::model_file_near(file, "tokenizer_config.json");
  const Json settings =
      settings_file.empty() ? Json::object() : data::read_config_object(settings_file);
  Json vocabulary = data::read_config_object(file);
  // MMS has one for each language.
  if (const std::string language = special_token(settings, "target_lang", "");
      vocabulary.value(language, Json()).is_object())
    vocabulary = Json(vocabulary[language]);

  const std::string delimiter = special_token(settings, "word_delimiter_token", "|");
  Spellings spellings;
  for (const auto& [token, id] : vocabulary.items()) {
    if (!id.is_number_integer())
      throw input_error(R"({}: has "{}" without a number of its own)", file.string(), token);
    spellings[id.get<int64_t>()] = token == delimiter ? " " : token;
  }
  const Json blank =
      vocabulary.value(special_token(settings, "pad_token", "<pad>"),
                       data::read_config_object(model_config).value("pad_token_id", Json()));
  if (!blank.is_number_integer()) {
    throw input_error(R"({}: has no blank; give "pad_token_id" in {})", file.string(),
                      model_config.string());
  }
  spellings.erase(blank.get<int64_t>());
  return spellings;
}

/// The clips of a batch are joined by spaces.
std::string decode_greedily(const PositionHead& head, const Spellings& spellings,
                            const Tensor& output) {
  const std::vector<int32_t> classes = PositionScores(head, output).classes();
  std::string said;
  for (size_t i = 0; i < classes.size(); ++i) {
    const bool starts_clip = i % (classes.size() / output.dim(0)) == 0;
    if (starts_clip && i > 0) said += ' ';
    const auto spelling = spellings.find(classes[i]);
    if (spelling != spellings.end() && (starts_clip || classes[i] != classes[i - 1]))
      said += spelling->second;
  }
  return std::string(trim(said));
}

}  // namespace

void find_ctc_decoding(const data::ModelConfig& config, Task& task) {
  if (!config.architecture.ends_with("CTC") || !task.has_positions(Role::kTokens)) return;
  const fs::path file = data::model_file_near(config.path, "vocab.json");
  if (file.empty()) return;
  task.transcribe = [head = task.positions.value_or(PositionHead()),
                     spellings = read_spellings(file, config.path)](const Tensors& outputs) {
    return decode_greedily(head, spellings, outputs.at(head.output));
  };
}

}  // namespace onnxtune::tasks
