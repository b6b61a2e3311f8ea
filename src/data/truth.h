#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"

// What is known of a sample beside its inputs. A reader fills the fields that its files hold, and a
// metric reads those that it needs.

namespace onnxtune::data {

using Truth = std::map<std::string, Tensor, std::less<>>;

/// int64: a class for each row of the sample's batch.
constexpr const char* kClassesField = "classes";
/// int64: all the classes that the sample has, which may be none.
constexpr const char* kClassSetField = "class set";
/// double [objects, 6]: left, top, width and height, in pixels of the upright image; the index of
/// the Category; and 1 for a crowd.
constexpr const char* kBoxesField = "boxes";
/// double [8]: the members of Frame. Each sample of one image file has it.
constexpr const char* kFrameField = "frame";
/// uint64 [1]: a digest of the mask, or of the categories of the boxes, so that the dataset's hash
/// changes with them.
constexpr const char* kLabelDigestField = "label digest";
/// string: the sample's text, or both of a pair; with tags, its words.
constexpr const char* kTextField = "text";
/// int64: the class of each word's tag.
constexpr const char* kTagsField = "tags";
/// int64: the position of each word's first token; -1 if it has none.
constexpr const char* kWordStartsField = "word starts";
/// int64 [rows, positions]: 1 for a token, and 0 for padding. Each sample of text has it.
constexpr const char* kTokenMaskField = "token mask";
/// double [1]: how alike the two texts of a pair are, which are the two rows of the batch.
constexpr const char* kSimilarityField = "similarity";

/// int64 [rows, positions]: the ids of a language model's text, each the target of the one before.
constexpr const char* kTokenIdsField = "token ids";
/// string [1]: what is said in a clip.
constexpr const char* kTranscriptField = "transcript";
/// double [1]: the length of an audio file. Each clip has it.
constexpr const char* kClipSecondsField = "clip seconds";

/// Empty if the field is absent.
template <typename T>
std::span<const T> field_of(const Truth& truth, std::string_view name) {
  const auto found = truth.find(name);
  return found == truth.end() ? std::span<const T>() : found->second.values<T>();
}

inline std::span<const int64_t> classes_of(const Truth& truth) {
  return field_of<int64_t>(truth, kClassesField);
}

/// Where an image lies in the model's input: x becomes left + x * scale_x.
struct Frame {
  double width = 0;  ///< Of the upright image.
  double height = 0;
  double input_width = 0;
  double input_height = 0;
  double scale_x = 1;
  double scale_y = 1;
  double left = 0;
  double top = 0;
};

inline std::optional<Frame> frame_of(const Truth& truth) {
  const std::span<const double> v = field_of<double>(truth, kFrameField);
  if (v.empty()) return std::nullopt;
  return Frame{v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]};
}

inline Tensor frame_field(const Frame& f) {
  return vector_tensor<double>(
      {f.width, f.height, f.input_width, f.input_height, f.scale_x, f.scale_y, f.left, f.top});
}

/// A kind of object or a tag, as the labels know it. Either member may be missing.
struct Category {
  std::optional<int64_t> id;
  std::string name;
};

}  // namespace onnxtune::data
