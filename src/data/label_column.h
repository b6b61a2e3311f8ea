#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/tensor.h"

namespace onnxtune::data {

/// A label, as written, for each row of a source, in four bytes a row. An empty label is none. A
/// row with several answers has its labels joined by kLabelSeparator.
class LabelColumn {
 public:
  static constexpr char kLabelSeparator = '\n';

  void add(const std::string& label);
  /// One label for each entry of the first axis, or for a scalar. NaN is none.
  void add_rows(const Tensor& array);

  size_t size() const { return codes_.size(); }
  const std::string& operator[](size_t row) const { return distinct_[codes_[row]]; }
  /// How many rows have none.
  size_t missing() const { return counts_[0]; }
  /// Each label that is there, with the number of its rows.
  std::vector<std::pair<std::string_view, size_t>> counts() const;

  /// `rows` rows, each of which joins `each` rows of this, starting at `first`.
  LabelColumn grouped(size_t first, size_t rows, size_t each) const;
  /// If every row is one-hot, makes each the index of its 1.
  void decode_one_hot();

 private:
  std::vector<uint32_t> codes_;
  std::vector<std::string> distinct_{""};
  std::vector<size_t> counts_{0};
  std::unordered_map<std::string, uint32_t> code_of_{{"", 0}};
};

/// The labels of one row.
std::vector<std::string> split_labels(std::string_view row);

}  // namespace onnxtune::data
