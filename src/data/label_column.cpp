#include "data/label_column.h"

#include <cmath>
#include <ranges>

#include "base/text.h"

namespace onnxtune::data {
namespace {

std::vector<std::string> words_of(const Tensor& array) {
  if (array.type() == DataType::kString) return strings_of(array);
  const Tensor numbers = convert(array, DataType::kDouble);
  std::vector<std::string> words;
  for (const double value : numbers.values<double>())
    words.push_back(std::isnan(value) ? "" : text("{}", value));
  return words;
}

/// A row of which one label is missing has none.
template <typename Word>
std::string join_labels(size_t first, size_t count, const Word& word) {
  std::string row;
  for (size_t i = first; i < first + count; ++i) {
    if (word[i].empty()) return "";
    if (i > first) row += LabelColumn::kLabelSeparator;
    row += word[i];
  }
  return row;
}

}  // namespace

void LabelColumn::add(const std::string& label) {
  const auto [found, is_new] = code_of_.try_emplace(composed(label), distinct_.size());
  if (is_new) {
    distinct_.push_back(found->first);
    counts_.push_back(0);
  }
  ++counts_[found->second];
  codes_.push_back(found->second);
}

void LabelColumn::add_rows(const Tensor& array) {
  const std::vector<std::string> words = words_of(array);
  const size_t rows = array.rank() == 0 ? 1 : array.dim(0);
  for (size_t row = 0; row < rows; ++row)
    add(join_labels(row * (words.size() / rows), words.size() / rows, words));
}

std::vector<std::pair<std::string_view, size_t>> LabelColumn::counts() const {
  std::vector<std::pair<std::string_view, size_t>> counts;
  for (size_t code = 1; code < distinct_.size(); ++code)
    counts.emplace_back(distinct_[code], counts_[code]);
  return counts;
}

LabelColumn LabelColumn::grouped(size_t first, size_t rows, size_t each) const {
  LabelColumn groups;
  groups.codes_.reserve(rows);
  for (size_t row = 0; row < rows; ++row) groups.add(join_labels(first + row * each, each, *this));
  return groups;
}

void LabelColumn::decode_one_hot() {
  std::vector<std::string> decoded{""};
  size_t width = 0;
  for (const std::string& row : std::views::drop(distinct_, 1)) {
    const std::vector<std::string> words = split_labels(row);
    if (width == 0) width = words.size();
    if (width < 2 || words.size() != width || std::ranges::count(words, "1") != 1 ||
        std::ranges::count(words, "0") + 1 != std::ssize(words))
      return;
    decoded.push_back(std::to_string(std::ranges::find(words, "1") - words.begin()));
  }
  distinct_ = std::move(decoded);
  code_of_.clear();
  for (uint32_t code = 0; code < distinct_.size(); ++code) code_of_[distinct_[code]] = code;
}

std::vector<std::string> split_labels(std::string_view row) {
  return std::ranges::to<std::vector<std::string>>(
      std::views::split(row, LabelColumn::kLabelSeparator));
}

}  // namespace onnxtune::data
