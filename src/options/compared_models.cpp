#include <algorithm>
#include <ranges>

#include "options/table.h"

namespace onnxtune::options {
namespace {

void set_own_option(ComparedModel& model, const std::string& key, const std::string& word) {
  const OptionTable table = option_table(model);
  const auto option = std::ranges::find(table, key, &Option::id);
  if (option == table.end()) {
    Words keys(std::from_range, std::views::transform(table, &Option::id));
    std::ranges::sort(keys);
    throw input_error("'{}' is not one of {}", key, join(keys));
  }
  if (word.empty() != (option->field.kind == ValueKind::kSwitch))
    throw input_error("{} {}", key, word.empty() ? "needs a value" : "takes no value");
  option->field.set(word);
}

/// A folder's path may end in a slash.
std::filesystem::path last_name(const std::filesystem::path& path) {
  return (path / "").parent_path().filename();
}

/// Both the model's name and the value may hold colons.
void apply_own_option(std::vector<ComparedModel>& models, const std::string& setting) {
  for (const bool by_number : {false, true}) {
    for (size_t i = 0; i < models.size(); ++i) {
      const std::filesystem::path& path = models[i].path;
      for (const std::string& name : by_number ? Words{std::to_string(i + 1)}
                                               : Words{path.string(), last_name(path).string()}) {
        if (!setting.starts_with(name + ":")) continue;
        const auto is_namesake = [&](const ComparedModel& other) {
          return other.path == name || (last_name(other.path) == name && path != name);
        };
        if (!by_number && std::ranges::count_if(models, is_namesake) > 1)
          throw input_error("several models are called {}; give its number", name);
        const std::string rest = setting.substr(name.size() + 1);
        const size_t equals = std::min(rest.find('='), rest.size());
        return set_own_option(models[i], rest.substr(0, equals),
                              rest.substr(std::min(equals + 1, rest.size())));
      }
    }
  }
  throw input_error(
      "'{}' must begin with a model's name, or its number from 1 to {}, as in 1:preprocess=unit",
      setting, models.size());
}

}  // namespace

std::vector<ComparedModel> compared_models(const Invocation& invocation) {
  std::vector<ComparedModel> models;
  for (const auto& path : invocation.models) models.push_back({path});
  for (const std::string& setting : invocation.model_settings)
    about(OptionId("for"), [&] { apply_own_option(models, setting); });
  return models;
}

}  // namespace onnxtune::options
