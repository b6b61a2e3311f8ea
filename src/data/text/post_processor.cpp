#include "data/text/post_processor.h"

namespace onnxtune::data {
namespace {

TokenTemplate template_from(const TokenizerJson& pieces, const TokenizerJson& special_tokens) {
  TokenTemplate parts;
  for (const TokenizerJson& piece : pieces) {
    const bool is_text = piece.contains("Sequence");
    const TokenizerJson& fields = piece.at(is_text ? "Sequence" : "SpecialToken");
    const auto name = fields.at("id").get<std::string>();
    TemplatePart part{.type_id = token_number(fields.at("type_id"))};
    if (is_text) {
      part.text = name == "A" ? 0 : 1;
    } else {
      for (const TokenizerJson& id : special_tokens.at(name).at("ids"))
        part.special.push_back(token_number(id));
    }
    parts.push_back(std::move(part));
  }
  return parts;
}

TokenTemplates templates_of(const TokenizerJson& spec, const std::string& type) {
  if (type == "TemplateProcessing") {
    const TokenizerJson& special = spec.at("special_tokens");
    return {template_from(spec.at("single"), special), template_from(spec.at("pair"), special)};
  }
  if (type != "BertProcessing" && type != "RobertaProcessing")
    throw unknown_component("post-processor", type);
  const TemplatePart start{.special = {token_number(spec.at("cls").at(1))}};
  const TemplatePart end{.special = {token_number(spec.at("sep").at(1))}};
  const TemplatePart first{.text = 0};
  if (type == "RobertaProcessing")
    return {{start, first, end}, {start, first, end, end, {.text = 1}, end}};
  return {{start, first, end},
          {start, first, end, {.text = 1, .type_id = 1}, {.special = end.special, .type_id = 1}}};
}

}  // namespace

TokenTemplates make_templates(const TokenizerJson& post_processor) {
  std::optional<TokenTemplates> found;
  for (const TokenizerJson* step : component_steps(post_processor, "processors")) {
    const auto type = step->at("type").get<std::string>();
    if (type == "ByteLevel") continue;  // It only moves offsets.
    if (found) throw unknown_component("second post-processor", type);
    found = templates_of(*step, type);
  }
  const TemplatePart first{.text = 0};
  return found.value_or(TokenTemplates{{first}, {first, {.text = 1, .type_id = 1}}});
}

}  // namespace onnxtune::data
