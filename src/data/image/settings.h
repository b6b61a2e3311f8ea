#pragma once

#include "base/json.h"
#include "data/image/resize.h"

namespace onnxtune::data {

/// The `size` of an image processor. One of `exact`, `box` and the edges is set.
struct SizeRule {
  std::optional<Sides> exact;
  std::optional<Sides> box;  ///< To fit inside.
  double shortest = 0;
  double longest = 0;
};

/// What a size means when it is one number.
enum class BareSize : std::uint8_t { kSquare, kShortestEdge, kLongestEdge };

/// The keys of an image config, with their defaults filled in. Each getter throws an InputError
/// that names the key if its value is of another kind, or out of range.
class ImageSettings {
 public:
  explicit ImageSettings(Json values) : values_(std::move(values)) {}

  bool has(const std::string& key) const { return !at(key).is_null(); }
  /// False if it is absent.
  bool on(const std::string& key) const;
  const Json& at(const std::string& key) const;

  double number(const std::string& key, double least, double most) const;
  /// A whole number of pixels.
  double length(const std::string& key) const { return length(key, at(key)); }
  /// One number, or one for each channel.
  std::vector<float> per_channel(const std::string& key, double least) const;
  SizeRule size(const std::string& key, BareSize bare) const;
  /// A size that must give both sides.
  Sides sides(const std::string& key) const;
  /// From [channels, height, width].
  std::pair<size_t, Sides> input_size(const std::string& key) const;

  [[noreturn]] void refuse(const std::string& key) const;

 private:
  double number(const std::string& key, const Json& value, double least, double most) const;
  double length(const std::string& key, const Json& value) const;

  Json values_;
};

}  // namespace onnxtune::data
