#include "data/model_config.h"

#include <array>

#include "base/error.h"
#include "base/json.h"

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
  if (!is_file(path)) return std::nullopt;
  const Json modes = about(path.string(), [&] { return parse_json(read_text(path)); });
  constexpr std::array kKeys{"pooling_mode_mean_tokens", "pooling_mode_cls_token",
                             "pooling_mode_max_tokens", "pooling_mode_lasttoken"};
  for (size_t i = 0; i < kKeys.size(); ++i) {
    if (modes.contains(kKeys[i]) && modes[kKeys[i]] == true) return static_cast<Pooling>(i);
  }
  return std::nullopt;
}

}  // namespace

ModelConfig read_model_config(const fs::path& path) {
  if (path.empty()) return {};
  const std::string contents = read_text(path);
  ModelConfig config{.pooling = read_pooling(path.parent_path() / "1_Pooling" / "config.json")};
  about(path.string(), [&] {
    Json json = parse_json(contents);
    if (!json.is_object()) return;
    config.class_names = names_by_class(json["id2label"]);
    config.multi_label = json["problem_type"] == "multi_label_classification";
    const Json& kinds = json["architectures"];
    if (kinds.is_array() && !kinds.empty() && kinds[0].is_string()) config.architecture = kinds[0];
  });
  return config;
}

}  // namespace onnxtune::data
