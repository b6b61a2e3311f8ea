#include "api/find_image_config.h"

#include "base/error.h"
#include "data/image/config.h"

namespace onnxtune {

fs::path find_image_config(const fs::path& model, const std::optional<HubFile>& remote,
                           Context& context) {
  const auto beside_model = [&](const fs::path& place) {
    fs::path path = (model.parent_path() / place).lexically_normal();
    if (remote) path = fetch_if_present(remote->beside(place), context).value_or("");
    return is_file(path) ? path : fs::path();
  };
  std::vector<fs::path> folders{""};
  const fs::path home = remote ? remote->path : fs::absolute(model).lexically_normal();
  if (home.parent_path().filename() == "onnx") folders.emplace_back("..");

  for (const fs::path& folder : folders) {
    const fs::path config = beside_model(folder / "preprocessor_config.json");
    if (config.empty()) continue;
    const ConfigKind kind = config_kind(config);
    // A file that names no class is read with the model's own config.
    if (kind == ConfigKind::kOther) beside_model(folder / "config.json");
    return kind == ConfigKind::kAudioProcessor ? fs::path() : config;
  }
  for (const fs::path& folder : folders) {
    fs::path config = beside_model(folder / "config.json");
    if (!config.empty() && config_kind(config) == ConfigKind::kTimm) return config;
  }
  return {};
}

}  // namespace onnxtune
