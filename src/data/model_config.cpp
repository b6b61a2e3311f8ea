#include "data/model_config.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace onnxtune::data {
namespace {

std::vector<std::string> names_by_class(const Json& id2label) {
  std::vector<std::string> names(id2label.size());
  for (const auto& [key, name] : id2label.items()) {
    const size_t index = parse_number<size_t>(key).value_or(SIZE_MAX);
    if (index > names.size() + 100'000 || !name.is_string())
      throw input_error(R"(has "{}" in "id2label", where a class's number and its name belong)",
                        key);
    names.resize(std::max(names.size(), index + 1));
    names[index] = name;
  }
  return names;
}

std::optional<Pooling> read_pooling(const fs::path& path) {
  if (path.empty()) return std::nullopt;
  const Json modes = read_config_object(path);
  constexpr std::array kKeys{"pooling_mode_mean_tokens", "pooling_mode_cls_token",
                             "pooling_mode_max_tokens", "pooling_mode_lasttoken"};
  for (size_t i = 0; i < kKeys.size(); ++i) {
    if (modes.contains(kKeys[i]) && modes[kKeys[i]] == true) return static_cast<Pooling>(i);
  }
  return std::nullopt;
}

/// Python writes NaN and Infinity, which JSON does not have.
std::string with_nulls_for_python(std::string_view rest) {
  constexpr std::array<std::string_view, 3> kWords{"NaN", "Infinity", "-Infinity"};
  std::string json;
  for (bool quoted = false; !rest.empty();) {
    const auto* const word =
        std::ranges::find_if(kWords, [&](std::string_view one) { return rest.starts_with(one); });
    if (!quoted && word != kWords.end()) {
      json += "null";
      rest.remove_prefix(word->size());
      continue;
    }
    const std::string_view step = rest.substr(0, rest.front() == '\\' ? 2 : 1);
    if (step == "\"") quoted = !quoted;
    json += step;
    rest.remove_prefix(step.size());
  }
  return json;
}

}  // namespace

Json read_config_object(const fs::path& path) {
  const std::string contents = with_nulls_for_python(read_text(path));
  Json json = about(path.string(), [&] { return parse_json(contents); });
  return json.is_object() ? json : Json::object();
}

fs::path model_file_near(const fs::path& file, const fs::path& name) {
  const fs::path folder = file.parent_path();
  if (is_file(folder / name)) return folder / name;
  const fs::path above = (folder / ".." / name).lexically_normal();
  const bool nested = fs::absolute(file).lexically_normal().parent_path().filename() == "onnx";
  return nested && is_file(above) ? above : fs::path();
}

ModelConfig read_model_config(const fs::path& path) {
  if (path.empty()) return {};
  Json json = read_config_object(path);
  ModelConfig config{.pooling = read_pooling(model_file_near(path, "1_Pooling/config.json")),
                     .path = path};
  about(path.string(), [&] {
    config.class_names = names_by_class(json["id2label"]);
    config.multi_label = json["problem_type"] == "multi_label_classification";
    const Json& kinds = json["architectures"];
    if (kinds.is_array() && !kinds.empty() && kinds[0].is_string()) config.architecture = kinds[0];
  });
  return config;
}

}  // namespace onnxtune::data
