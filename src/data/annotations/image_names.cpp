#include "data/annotations/image_names.h"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "base/error.h"
#include "base/files.h"
#include "data/readers.h"

namespace onnxtune::data {
namespace {

std::string portable_name(std::string_view written) {
  std::string name = composed(written);
  std::ranges::replace(name, '\\', '/');
  return name.contains("./") || name.contains("//") ? fs::path(name).lexically_normal().string()
                                                    : name;
}

std::string without_image_extension(const std::string& name) {
  return reader_of_file(name) == &kImageReader ? name.substr(0, name.rfind('.')) : name;
}

/// "a/b.jpg" gives that, "a/b", "b.jpg" and "b".
std::vector<std::string> endings_of(std::string_view image) {
  const std::string path = portable_name(fs::absolute(portable_name(image)).string());
  std::vector<std::string> endings;
  for (size_t at = 0; at < path.size(); at = std::min(path.find('/', at), path.size()) + 1) {
    endings.push_back(path.substr(at));
    endings.push_back(without_image_extension(path.substr(at)));
  }
  return endings;
}

std::vector<std::optional<size_t>> match_by_keys(
    std::span<const std::string> images, std::span<const std::string> names,
    const std::function<std::vector<std::string>(std::string_view)>& keys_of_image,
    const std::function<std::string(std::string_view)>& key_of_name) {
  std::unordered_map<std::string, std::vector<size_t>> places;
  for (size_t i = 0; i < names.size(); ++i) places[key_of_name(names[i])].push_back(i);
  std::vector<std::optional<size_t>> matches(images.size());
  for (size_t i = 0; i < images.size(); ++i) {
    for (const std::string& key : keys_of_image(images[i])) {
      const auto found = places.find(key);
      if (found == places.end()) continue;
      const std::vector<size_t>& fitting = found->second;
      if (fitting.size() > 1) {
        throw input_error("both '{}' and '{}' fit {}", names[fitting[0]], names[fitting[1]],
                          images[i]);
      }
      matches[i] = fitting.front();
      break;
    }
  }
  return matches;
}

}  // namespace

std::string image_stem(std::string_view path) {
  return without_image_extension(composed(path.substr(path.find_last_of("/\\") + 1)));
}

std::vector<std::optional<size_t>> match_images(std::span<const std::string> images,
                                                std::span<const std::string> names) {
  auto matches = match_by_keys(images, names, endings_of, portable_name);
  if (std::ranges::any_of(matches, &std::optional<size_t>::has_value)) return matches;
  const auto stem_alone = [](std::string_view image) { return std::vector{image_stem(image)}; };
  return match_by_keys(images, names, stem_alone, image_stem);
}

}  // namespace onnxtune::data
