#include "data/table.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/json.h"
#include "data/readers.h"

namespace onnxtune::data {
namespace {

InputError not_a_json_table() {
  return input_error(
      R"(must hold file names and classes, as in {{"a.jpg": 3}} or [{{"file": "a.jpg", "label": 3}}])");
}

/// An entry of the outermost object or list is a class, or a record of plain values.
class JsonRows : public nlohmann::json_sax<Json> {
 public:
  /// `depth` is 1 if the records stand in no list.
  JsonRows(const TakeRow& take, size_t depth) : take_(&take), depth_(depth) {}

  bool null() override { return value(""); }
  bool boolean(bool truth) override { return value(truth ? "1" : "0"); }
  bool number_integer(int64_t number) override { return value(std::to_string(number)); }
  bool number_unsigned(uint64_t number) override { return value(std::to_string(number)); }
  bool number_float(double /*number*/, const std::string& word) override { return value(word); }
  bool string(std::string& word) override { return value(std::string(trim(word))); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return enter(); }
  bool start_array(size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string& name) override {
    if (depth_ == 1) name_ = trim(name);
    if (depth_ == 2) titles_.push_back(name);
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view reason = error.what();
    throw input_error("is not valid JSON: {}", reason.substr(reason.find(' ') + 1, 200));
  }

 private:
  bool value(std::string word) {
    if (depth_ == 1) (*take_)({++count_, name_, word});
    if (depth_ == 2) fields_.push_back(std::move(word));
    return true;
  }

  bool enter() {
    if (++depth_ != 3) return true;
    // A field such as a box is passed over, but a class must be plain.
    if (titles_.empty() || named_label_column(std::span(titles_).last(1))) throw not_a_json_table();
    fields_.emplace_back();
    return true;
  }

  bool leave() {
    if (depth_-- != 2) return true;
    const auto is_file = [](const auto& field) { return reader_of_file(field) != nullptr; };
    auto name = static_cast<size_t>(std::ranges::find_if(fields_, is_file) - fields_.begin());
    const bool is_pair = fields_.size() == 2 && name_.empty();
    std::optional<size_t> label = named_label_column(titles_);
    if (!label && is_pair && name < 2) label = 1 - name;
    if (label && is_pair) name = 1 - *label;
    const bool has_name = name < fields_.size() && name_.empty();
    if (!label && (!has_name || fields_.size() > 1)) throw not_a_json_table();
    (*take_)({++count_, has_name ? fields_[name] : name_, label ? fields_[*label] : ""});
    titles_.clear();
    fields_.clear();
    return true;
  }

  const TakeRow* take_;
  size_t depth_;
  size_t count_ = 0;
  std::string name_;  ///< The key of the entry in hand.
  std::vector<std::string> titles_;
  std::vector<std::string> fields_;
};

void parse_into(JsonRows& rows, std::string_view contents) {
  Json::sax_parse(contents, &rows, Json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
}

}  // namespace

bool looks_like_json(std::string_view contents) {
  contents = trim(contents);
  if (contents.starts_with("//") || contents.starts_with("/*"))
    return contents.ends_with('}') || contents.ends_with(']');
  if (!contents.starts_with('{') && !contents.starts_with('[')) return false;
  return contents.ends_with('}') || contents.ends_with(']') ||
         trim(contents.substr(1)).find_first_of("\"'{[") == 0;
}

void for_each_json_row(std::string_view contents, const TakeRow& take) {
  contents = trim(contents);
  const size_t end = contents.find('\n');
  const bool line_by_line = end != std::string_view::npos && Json::accept(contents.substr(0, end));
  JsonRows rows(take, line_by_line ? 1 : 0);
  if (!line_by_line) {
    parse_into(rows, contents);
    return;
  }
  size_t number = 0;
  for (const auto part : std::views::split(contents, '\n')) {
    const std::string_view line = trim(std::string_view(part));
    ++number;
    if (!line.empty()) about(text("line {}", number), [&] { parse_into(rows, line); });
  }
}

}  // namespace onnxtune::data
