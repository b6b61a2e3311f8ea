#include "pipeline/greedy.h"

#include <cmath>

#include "data/model_config.h"
#include "pipeline/whisper_languages.h"

namespace onnxtune::pipeline {
namespace {

/// A number, or those of a list or of an object.
std::vector<int64_t> token_ids(const Json& field) {
  std::vector<int64_t> ids;
  for (const Json& id : field) {
    if (id.is_number_integer() && id >= 0) ids.push_back(id);
  }
  return ids;
}

/// The one of `choices` that older configs force at some place; or else `otherwise`.
std::vector<int64_t> forced_among(const Json& choices, Json& rules, const Json& otherwise) {
  for (const Json& pair : rules["forced_decoder_ids"]) {
    if (pair.is_array() && pair.size() == 2 && std::ranges::contains(choices, pair[1]))
      return token_ids(pair[1]);
  }
  return token_ids(otherwise);
}

std::vector<std::vector<int64_t>> prompt_of(Json& rules) {
  const auto chosen = [&](const char* key, const Json& choices, const std::string& name) {
    if (choices.contains(name)) return token_ids(choices[name]);
    throw input_error("its generation config has the {} {}, which the model does not know", key,
                      rules[key].dump());
  };
  std::vector<std::vector<int64_t>> prompt;
  if (const Json languages = rules["lang_to_id"]; languages.is_object()) {
    prompt.push_back(
        rules["language"].is_string()
            ? chosen("language", languages, language_token(rules["language"].get<std::string>()))
            : forced_among(languages, rules, languages));
  }
  if (Json tasks = rules["task_to_id"]; tasks.is_object()) {
    const Json usual = tasks["transcribe"];
    prompt.push_back(rules["task"].is_string() ? chosen("task", tasks, rules["task"])
                                               : forced_among(tasks, rules, usual));
  }
  prompt.push_back(token_ids(rules["no_timestamps_token_id"]));
  prompt.push_back(token_ids(rules["forced_bos_token_id"]));
  std::erase(prompt, std::vector<int64_t>());
  return prompt;
}

}  // namespace

Greedy::Greedy(const fs::path& config) {
  if (config.empty()) return;
  Json rules = data::read_config_object(config);
  if (const fs::path own = data::model_file_near(config, "generation_config.json"); !own.empty())
    rules.update(data::read_config_object(own));
  start_ = token_ids(rules["decoder_start_token_id"]);
  prompt_ = prompt_of(rules);
  ends_ = token_ids(rules["eos_token_id"]);
  suppressed_ = token_ids(rules["suppress_tokens"]);
  suppressed_first_ = token_ids(rules["begin_suppress_tokens"]);
  // transformers writes its default of 20 into many configs, and nobody generates with that.
  for (const int64_t length : token_ids(rules["max_length"]))
    most_tokens_ = std::clamp<size_t>(length, most_tokens_, 1024);
  for (const int64_t count : token_ids(rules["max_new_tokens"]))
    most_tokens_ = std::min<size_t>(1 + prompt_.size() + std::max<size_t>(count, 1), 1024);
  for (const char* key : {"max_target_positions", "max_position_embeddings"}) {
    for (const int64_t length : token_ids(rules[key]))
      most_tokens_ = std::min<size_t>(length, most_tokens_);
  }
}

int64_t Greedy::start() const {
  if (start_.empty())
    throw input_error("no config.json beside it has a decoder_start_token_id to generate from");
  return start_.front();
}

int64_t Greedy::next(std::span<const int64_t> made, std::span<const float> logits) const {
  const size_t place = made.size() - 1;
  const auto score = [&](int64_t token) {
    return token < std::ssize(logits) ? logits[token] : -INFINITY;
  };
  if (place < prompt_.size()) return std::ranges::max(prompt_[place], {}, score);
  const auto is_allowed = [&](int64_t token) {
    return !std::ranges::contains(suppressed_, token) &&
           (place > prompt_.size() || !std::ranges::contains(suppressed_first_, token));
  };
  int64_t best = 0;
  float highest = -INFINITY;
  for (const float& logit : logits) {
    if (logit > highest && is_allowed(&logit - logits.data())) {
      best = &logit - logits.data();
      highest = logit;
    }
  }
  return best;
}

}  // namespace onnxtune::pipeline
