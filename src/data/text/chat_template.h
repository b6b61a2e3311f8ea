#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "base/json.h"
#include "data/text/jinja/parser.h"

namespace onnxtune::data {

/// How a model writes a chat as text. Everything here throws InputError.
class ChatTemplate {
 public:
  /// From the chat_template.jinja or tokenizer_config.json near the tokenizer's file.
  explicit ChatTemplate(const fs::path& tokenizer_file);

  /// As transformers' apply_chat_template does, without tools or a prompt for a further answer.
  std::string render(Json messages) const;

  /// Those that were read.
  const std::vector<fs::path>& files() const { return files_; }

 private:
  std::vector<fs::path> files_;
  std::string name_;
  jinja::Node root_;
  Json variables_{{"add_generation_prompt", false}, {"tools", nullptr}, {"documents", nullptr}};
};

}  // namespace onnxtune::data
