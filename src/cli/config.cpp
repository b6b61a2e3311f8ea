#include "cli/config.h"

#include <algorithm>

#include "base/files.h"
#include "base/json.h"

namespace onnxtune::cli {
namespace {

constexpr std::string_view kConfigFormat = "onnxtune-config";
constexpr int kConfigVersion = 1;

Setting setting_from(const std::string& key, const Json& value) {
  Setting setting{key.substr(std::min(key.find_first_not_of('-'), key.size()))};
  std::ranges::replace(setting.name, '_', '-');
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    if (item.is_structured() || (item.is_null() && value.is_array()))
      throw input_error("'{}' must be text, a number, true, false or a list of those", key);
    if (!item.is_null())
      setting.words.push_back(item.is_string() ? item.get<std::string>() : item.dump());
  }
  return setting;
}

}  // namespace

std::vector<Setting> read_config(const fs::path& path) {
  const std::string contents = read_text(path);
  return about(path.string(), [&] {
    Json document = new_document(kConfigFormat, kConfigVersion);
    const Json given = parse_json(contents, RepeatedKeys::kRefused);
    if (!given.is_object())
      throw input_error(R"(must be a JSON object, such as {{"min-agreement": "98%"}})");
    document.update(given);
    document = checked_document(std::move(document), kConfigFormat, kConfigVersion);

    std::vector<Setting> settings;
    for (const auto& entry : document.items()) {
      if (entry.key() == "format" || entry.key() == "format_version") continue;
      Setting setting = setting_from(entry.key(), entry.value());
      if (std::ranges::contains(settings, setting.name, &Setting::name))
        throw input_error("sets '{}' twice", setting.name);
      settings.push_back(std::move(setting));
    }
    return settings;
  });
}

}  // namespace onnxtune::cli
