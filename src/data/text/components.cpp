#include "data/text/components.h"

#include <ranges>

namespace onnxtune::data {

void use_tokenizer_json(std::string_view json,
                        const std::function<void(const TokenizerJson&)>& use) {
  if (json.starts_with("version https://git-lfs"))
    throw input_error("is a Git LFS pointer, not a tokenizer; run `git lfs pull` and try again");
  try {
    use(TokenizerJson::parse(json));
  } catch (const TokenizerJson::exception& error) {
    const std::string_view reason = error.what();
    throw input_error("is not a valid tokenizer.json: {}",
                      reason.substr(reason.find(' ') + 1, 200));
  }
}

const TokenizerJson& optional_member(const TokenizerJson& spec, const char* key) {
  static const TokenizerJson none;
  const auto found = spec.find(key);
  return found == spec.end() ? none : *found;
}

int64_t token_number(const TokenizerJson& number) {
  if (!number.is_number_unsigned() || number.get<uint64_t>() > INT32_MAX)
    throw input_error("has an id or a count that is no whole number from 0 to {}", INT32_MAX);
  return number.get<int64_t>();
}

TextPattern pattern_from(const TokenizerJson& spec) {
  return spec.contains("Regex") ? TextPattern::regex(spec.at("Regex").get<std::string>())
                                : TextPattern::literal(spec.at("String").get<std::string>());
}

std::vector<const TokenizerJson*> component_steps(const TokenizerJson& spec, const char* key) {
  std::vector<const TokenizerJson*> steps;
  for (std::vector<const TokenizerJson*> open{&spec}; !open.empty();) {
    const TokenizerJson* step = open.back();
    open.pop_back();
    if (step->contains(key)) {
      const auto& parts = step->at(key).get_ref<const TokenizerJson::array_t&>();
      for (const TokenizerJson& part : std::views::reverse(parts)) open.push_back(&part);
    } else if (!step->is_null()) {
      steps.push_back(step);
    }
  }
  return steps;
}

InputError unknown_component(std::string_view kind, std::string_view type) {
  return input_error("the {} '{}' is not supported; give the samples as arrays of ids", kind, type);
}

}  // namespace onnxtune::data
