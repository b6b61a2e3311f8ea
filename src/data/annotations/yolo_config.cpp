#include "data/annotations/yolo_config.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/error.h"
#include "data/annotations/annotations.h"

namespace onnxtune::data {
namespace {

/// A list, or a map from class numbers.
std::vector<std::string> names_in_yaml(const YAML::Node& node) {
  std::vector<std::string> names;
  if (!node || node.IsNull()) return names;
  const auto malformed = [] {
    return input_error("its 'names' must be a list of names, or give one for each class number");
  };
  if (node.IsScalar()) throw malformed();
  for (const auto& entry : node) {
    const YAML::Node name = node.IsMap() ? entry.second : YAML::Node(entry);
    const size_t number =
        node.IsMap() ? parse_number<size_t>(entry.first.Scalar()).value_or(SIZE_MAX) : names.size();
    if (number > kLastYoloClass || name.IsMap() || name.IsSequence()) throw malformed();
    names.resize(std::max(names.size(), number + 1));
    names[number] = composed(name.Scalar());
  }
  return names;
}

std::vector<std::string> paths_in_yaml(const YAML::Node& node) {
  std::vector<std::string> paths;
  if (!node) return paths;
  if (node.IsScalar()) paths.push_back(node.Scalar());
  for (size_t i = 0; node.IsSequence() && i < node.size(); ++i) paths.push_back(node[i].Scalar());
  std::erase(paths, "");
  for (std::string& path : paths) std::ranges::replace(path, '\\', '/');
  return paths;
}

YoloConfig read_yolo_config(const fs::path& path) {
  const std::string contents = read_text(path);
  return about(path.string(), [&] { return parse_yolo_config(contents); });
}

}  // namespace

YoloConfig parse_yolo_config(const std::string& contents) {
  try {
    const YAML::Node file = YAML::Load(contents);
    if (!file.IsMap()) throw input_error("is not the data.yaml of a YOLO dataset");
    const std::vector<std::string> roots = paths_in_yaml(file["path"]);
    YoloConfig config{roots.empty() ? "" : roots.front(), paths_in_yaml(file["val"]),
                      names_in_yaml(file["names"])};
    if (!std::ranges::all_of(config.names, is_utf8)) require_utf8(contents);
    return config;
  } catch (const YAML::Exception& error) {
    throw input_error("is not valid YAML: line {}: {}", error.mark.line + 1, error.msg);
  }
}

bool is_yolo_config(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".yaml" || extension == ".yml";
}

std::vector<fs::path> yolo_validation_set(const fs::path& path) {
  const YoloConfig config = read_yolo_config(path);
  if (config.validation.empty())
    throw input_error("{}: has no 'val', which says where the images are", path.string());
  const fs::path folder = path.parent_path();
  std::vector<fs::path> parts;
  for (const std::string& part : config.validation) {
    // `path` is often that of the machine where the set was made, and Roboflow writes
    // "../valid/images" for a folder beside the file.
    const std::vector<fs::path> places{folder / config.root / part, folder / part,
                                       folder / (part.starts_with("../") ? part.substr(3) : part)};
    const auto found = std::ranges::find_if(
        places, [](const fs::path& place) { return is_folder(place) || is_file(place); });
    if (found == places.end()) {
      throw input_error("{}: its 'val' is {}, which is not there", path.string(),
                        places.front().lexically_normal().string());
    }
    parts.push_back(found->lexically_normal());
  }
  return parts;
}

fs::path find_yolo_names(const fs::path& folder) {
  for (const char* level : {".", "..", "../.."}) {
    for (const char* name : {"data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names"}) {
      if (fs::path file = (folder / level / name).lexically_normal(); is_file(file)) return file;
    }
  }
  return {};
}

std::vector<std::string> read_yolo_names(const fs::path& path) {
  if (is_yolo_config(path)) return read_yolo_config(path).names;
  const std::string contents = read_text(path);
  about(path.string(), [&] { require_utf8(contents); });
  std::vector<std::string> names;
  for (const std::string_view line : label_lines(contents)) {
    if (!line.empty()) names.push_back(composed(line));
  }
  return names;
}

}  // namespace onnxtune::data
