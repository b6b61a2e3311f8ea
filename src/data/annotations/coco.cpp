#include "data/annotations/annotations.h"

#include <array>
#include <map>
#include <memory>
#include <unordered_map>

#include "base/error.h"
#include "base/json.h"
#include "data/table.h"

namespace onnxtune::data {
namespace {

/// An entry of one of the three lists. Numbers and strings alike are kept as they are written.
struct CocoRecord {
  std::map<std::string, std::string, std::less<>> fields;
  std::vector<std::string> bbox;
  std::string place;

  std::string_view get(std::string_view key) const {
    const auto found = fields.find(key);
    return found == fields.end() ? std::string_view() : found->second;
  }

  std::string_view need(std::string_view key) const {
    if (get(key).empty()) throw input_error(R"({} has no "{}")", place, key);
    return get(key);
  }

  /// An absent key is 0.
  int64_t whole(std::string_view key) const {
    const std::optional<int64_t> number = whole_number(get(key).empty() ? "0" : get(key));
    if (!number)
      throw input_error(R"({} has "{}": {}, which is no whole number)", place, key, get(key));
    return *number;
  }

  /// Image ids may be strings, and a table library writes 7 as 7.0.
  std::string id(std::string_view key) const {
    const std::string_view word = need(key);
    return std::string(word.ends_with(".0") ? word.substr(0, word.size() - 2) : word);
  }

  int64_t category(std::string_view key) const {
    need(key);
    return whole(key);
  }
};

/// The lists may come in any order, so they are only joined at the end.
class CocoLists {
 public:
  void add(std::string_view list, const CocoRecord& record) {
    if (list == "images") add_image(record);
    if (list == "annotations") add_box(record);
    if (list != "categories") return;
    const int64_t id = record.category("id");
    if (!categories_.emplace(id, composed(record.get("name"))).second)
      throw input_error("has two categories with the id {}", id);
  }

  AnnotationSet finish() {
    auto images = std::make_shared<std::vector<ImageAnnotation>>(std::move(images_));
    for (auto& [image_id, box] : boxes_) {
      const auto image = image_places_.find(image_id);
      if (image == image_places_.end())
        throw input_error(R"({} is of image {}, which "images" lacks)", box.place, image_id);
      const int64_t id = box.category.id.value_or(0);
      if (!categories_.contains(id))
        throw input_error(R"({} is of category {}, which "categories" lacks)", box.place, id);
      (*images)[image->second].boxes.push_back(std::move(box));
    }
    AnnotationSet set{.names = std::move(names_),
                      .read = [images](size_t image) { return images->at(image); }};
    for (const auto& [id, name] : categories_) set.categories.push_back({id, name});
    return set;
  }

 private:
  void add_image(const CocoRecord& record) {
    if (!image_places_.emplace(record.id("id"), images_.size()).second)
      throw input_error("has two images with the id {}", record.id("id"));
    // LVIS has only the address.
    const bool by_address = record.get("file_name").empty() && !record.get("coco_url").empty();
    names_.emplace_back(record.need(by_address ? "coco_url" : "file_name"));
    images_.emplace_back();
    const int64_t width = record.whole("width");
    const int64_t height = record.whole("height");
    if (width > 0 && height > 0)
      images_.back().sides = Sides{static_cast<size_t>(width), static_cast<size_t>(height)};
  }

  void add_box(const CocoRecord& record) {
    std::vector<double> numbers;
    for (const std::string& word : record.bbox) {
      if (const std::optional<double> number = parse_coordinate(word)) numbers.push_back(*number);
    }
    if (numbers.size() != 4 || record.bbox.size() != 4)
      throw input_error(R"({} has no "bbox" of four numbers)", record.place);
    boxes_.emplace_back(record.id("image_id"), LabelledBox{numbers[0],
                                                           numbers[1],
                                                           numbers[2],
                                                           numbers[3],
                                                           {record.category("category_id")},
                                                           record.whole("iscrowd") != 0,
                                                           record.place});
  }

  std::vector<std::string> names_;
  std::vector<ImageAnnotation> images_;
  std::unordered_map<std::string, size_t> image_places_;
  std::vector<std::pair<std::string, LabelledBox>> boxes_;  ///< Each after its image's id.
  std::map<int64_t, std::string> categories_;
};

class CocoEvents : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return value(""); }
  bool boolean(bool truth) override { return value(truth ? "1" : "0"); }
  bool number_integer(int64_t number) override { return value(std::to_string(number)); }
  bool number_unsigned(uint64_t number) override { return value(std::to_string(number)); }
  bool number_float(double /*number*/, const std::string& word) override { return value(word); }
  bool string(std::string& word) override { return value(trim(word)); }
  bool binary(binary_t& /*bytes*/) override { return false; }

  bool key(std::string& name) override {
    if (depth_ == kFile) list_ = name;
    if (depth_ == kRecord) key_ = name;
    return true;
  }

  bool start_object(size_t /*size*/) override {
    if (++depth_ == kRecord) record_ = {};
    return true;
  }

  bool end_object() override {
    if (depth_-- != kRecord || !in_list_) return true;
    const size_t number = ++lengths_[list_];
    record_.place = list_ == "annotations" && !record_.get("id").empty()
                        ? text("annotation {}", record_.get("id"))
                        : text(R"(entry {} of "{}")", number, list_);
    lists_.add(list_, record_);
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (++depth_ == kList) {
      in_list_ = std::ranges::contains(kLists, list_);
      if (in_list_) lengths_.try_emplace(list_, 0);
    }
    return depth_ != kFile;
  }

  bool end_array() override {
    if (depth_-- == kList) in_list_ = false;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    if (lengths_.empty()) return false;
    const std::string_view reason = error.what();
    throw input_error("is not valid JSON: {}", reason.substr(reason.find(' ') + 1, 200));
  }

  std::optional<AnnotationSet> finish() {
    if (lengths_.empty()) return std::nullopt;
    for (const char* list : kLists) {
      if (!lengths_.contains(list))
        throw input_error(R"(has no list "{}", as COCO files do)", list);
    }
    return lists_.finish();
  }

 private:
  static constexpr std::array kLists{"images", "annotations", "categories"};
  // Depths.
  static constexpr size_t kFile = 1;
  static constexpr size_t kList = 2;
  static constexpr size_t kRecord = 3;

  bool value(std::string_view word) {
    if (in_list_ && depth_ == kRecord) record_.fields[key_] = word;
    if (in_list_ && depth_ == kRecord + 1 && key_ == "bbox") record_.bbox.emplace_back(word);
    return true;
  }

  size_t depth_ = 0;
  bool in_list_ = false;
  std::string list_;
  std::string key_;
  CocoRecord record_;
  std::map<std::string, size_t> lengths_;  ///< Of the lists that have begun.
  CocoLists lists_;
};

}  // namespace

std::optional<AnnotationSet> parse_coco(std::string_view contents) {
  CocoEvents events;
  Json::sax_parse(contents, &events, Json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return events.finish();
}

}  // namespace onnxtune::data
