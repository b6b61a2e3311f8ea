#include "data/annotations/annotations.h"

#include <algorithm>
#include <pugixml.hpp>

#include "base/error.h"
#include "data/table.h"

namespace onnxtune::data {
namespace {

double corner_of(const pugi::xml_node& box, const char* name) {
  const std::string_view word = trim(box.child_value(name));
  if (word.empty()) throw input_error("has no <{}> in a <bndbox>", name);
  const std::optional<double> number = parse_coordinate(word);
  if (!number)
    throw input_error("has '{}' as <{}>, which is not a number", word.substr(0, 40), name);
  return *number;
}

bool is_difficult(const pugi::xml_node& object) {
  const std::string word = lower_case(trim(object.child_value("difficult")));
  return word == "true" || whole_number(word).value_or(0) != 0;
}

/// The corners are pixels that belong to the box, counted from 1. Boxes of parts are passed over.
LabelledBox box_of_object(const pugi::xml_node& object) {
  const std::string name = composed(trim(object.child_value("name")));
  if (name.empty()) throw input_error("has no <name>");
  if (!is_utf8(name)) throw input_error("its <name> is not UTF-8 text; save the file as UTF-8");
  const pugi::xml_node box = object.child("bndbox");
  const double left = corner_of(box, "xmin") - 1;
  const double top = corner_of(box, "ymin") - 1;
  return {left,
          top,
          corner_of(box, "xmax") - left,
          corner_of(box, "ymax") - top,
          {.name = name},
          is_difficult(object)};
}

}  // namespace

ImageAnnotation parse_voc(std::string_view contents) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(contents.data(), contents.size());
  if (!parsed) {
    throw input_error("is not valid XML: line {}: {}",
                      std::ranges::count(contents.substr(0, parsed.offset), '\n') + 1,
                      lower_case(parsed.description()));
  }
  const pugi::xml_node root = document.child("annotation");
  if (!root) throw input_error("has no <annotation>, as VOC files do");

  ImageAnnotation image;
  const auto side = [&](const char* name) {
    return whole_number(trim(root.child("size").child_value(name))).value_or(0);
  };
  // Labelling tools write 0 for a size that they could not read.
  if (side("width") > 0 && side("height") > 0)
    image.sides = Sides{static_cast<size_t>(side("width")), static_cast<size_t>(side("height"))};
  for (const pugi::xml_node& object : root.children("object")) {
    const std::string place = text("object {}", image.boxes.size() + 1);
    image.boxes.push_back(about(place, [&] { return box_of_object(object); }));
    image.boxes.back().place = place;
  }
  return image;
}

}  // namespace onnxtune::data
