#include "data/text/chat_template.h"

#include <utility>

#include "base/error.h"
#include "data/model_config.h"
#include "data/text/jinja/render.h"

namespace onnxtune::data {
namespace {

/// A config holds one template, or a list of named ones. Null if it has none.
Json default_chat_template(const Json& configured) {
  if (!configured.is_array()) return configured;
  for (const Json& one : configured) {
    if (one.is_object() && one.value("name", Json()) == "default")
      return one.value("template", Json());
  }
  return {};
}

}  // namespace

ChatTemplate::ChatTemplate(const fs::path& tokenizer_file) {
  Json source;
  for (const char* name : {"special_tokens_map.json", "tokenizer_config.json"}) {
    const fs::path path = model_file_near(tokenizer_file, name);
    if (path.empty()) continue;
    const Json config = read_config_object(files_.emplace_back(path));
    for (const auto& [key, token] : config.items()) {
      const Json content = token.is_object() ? token.value("content", Json()) : token;
      if (key.ends_with("_token") && content.is_string()) variables_[key] = content;
    }
    source = default_chat_template(config.value("chat_template", Json()));
  }
  if (const fs::path own = model_file_near(tokenizer_file, "chat_template.jinja"); !own.empty())
    source = read_text(files_.emplace_back(own));
  if (!source.is_string()) {
    throw input_error(
        "holds chats, and the model has no chat template; put a chat_template.jinja beside {}, or "
        "give plain text",
        tokenizer_file.string());
  }
  name_ = text("the chat template in {}", files_.back().string());
  root_ = about(name_, [&] { return jinja::parse_template(source.get<std::string>()); });
}

std::string ChatTemplate::render(Json messages) const {
  Json variables = variables_;
  variables["messages"] = std::move(messages);
  return about(name_, [&] { return jinja::render(root_, std::move(variables)); });
}

}  // namespace onnxtune::data
