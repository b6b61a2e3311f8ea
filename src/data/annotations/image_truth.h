#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "data/annotations/annotations.h"
#include "data/example.h"

// From annotations to an Example, once the size of its image is known.

namespace onnxtune::data {

/// The categories of all the annotations that a command reads: by ascending id, or else by name.
class CategoryTable {
 public:
  /// Those that a set declares. Throws InputError if another set calls one something else.
  void add_declared(const AnnotationSet& set);
  /// Those that an image of the set has. Throws InputError for a class that the set lacks.
  void add_used(const AnnotationSet& set, const ImageAnnotation& image);
  /// Call it after the last addition, and before the two below.
  std::vector<Category> finish();

  size_t index_of(const Category& category) const { return indices_.at(key_of(category)); }
  uint64_t digest() const { return digest_; }

 private:
  using Key = std::pair<std::optional<int64_t>, std::string>;
  static Key key_of(const Category& category) {
    return {category.id, category.id ? "" : category.name};
  }

  std::map<Key, std::string> names_;
  std::map<Key, size_t> indices_;
  int64_t last_yolo_class_ = -1;
  uint64_t digest_ = 0;
};

/// Sets kBoxesField, or `read_mask`. Throws InputError if the annotation does not fit the image.
void add_annotation(Example& example, Sides sides, const ImageAnnotation& annotation,
                    AnnotationFormat format, const CategoryTable& categories);

}  // namespace onnxtune::data
