#include "quant/hessian.h"

#include <cmath>

#include "quant/kernels.h"

namespace onnxtune {
namespace {

/// The triangle is filled in strips of this many rows.
constexpr size_t kStrip = 192;

}  // namespace

Hessian::Hessian(const WeightLayout& layout, size_t block_width)
    : columns_(layout.columns),
      groups_(layout.groups),
      sums_(groups_ * columns_),
      peaks_(columns_) {
  const size_t count = (columns_ + block_width - 1) / block_width;
  for (size_t i = 0; i < count; ++i) {
    const size_t first = i * columns_ / count;
    blocks_.push_back({first, (i + 1) * columns_ / count - first});
  }
}

Hessian::Hessian(const WeightLayout& layout, const Record& record)
    : columns_(layout.columns),
      groups_(layout.groups),
      rows_(record.fields.at("rows")),
      origin_(copied<float>(record.tensors.at(0))),
      sums_(copied<double>(record.tensors.at(1))),
      peaks_(copied<float>(record.tensors.at(2))) {
  for (const Json& block : record.fields.at("blocks"))
    blocks_.push_back({block.at(0), block.at(1)});
  for (const Tensor& gram : std::span(record.tensors).subspan(3))
    grams_.push_back(copied<float>(gram));
}

Record Hessian::record() const {
  Record record{{{"rows", rows_}}, {borrowed(origin_), borrowed(sums_), borrowed(peaks_)}};
  for (const Block& block : blocks_)
    record.fields["blocks"].push_back(Json::array({block.first, block.width}));
  for (const std::vector<float>& gram : grams_) record.tensors.push_back(borrowed(gram));
  return record;
}

void Hessian::add(std::vector<float> patches) {
  const size_t width = groups_ * columns_;
  const MatrixView<float> rows{patches.data(), patches.size() / width, width, width};
  if (rows.rows == 0) return;
  if (origin_.empty()) {
    origin_.resize(width);
    const float share = 1 / static_cast<float>(rows.rows);
    for (size_t row = 0; row < rows.rows; ++row) {
      for (size_t i = 0; i < width; ++i) origin_[i] += rows.row(row)[i] * share;
    }
    for (size_t group = 0; group < groups_; ++group) {
      for (const Block& block : blocks_) grams_.emplace_back(block.width * block.width);
    }
  }
  for (size_t row = 0; row < rows.rows; ++row) {
    for (size_t i = 0; i < columns_; ++i)
      peaks_[i] = std::max(peaks_[i], std::abs(rows.row(row)[i]));
    for (size_t i = 0; i < width; ++i) sums_[i] += rows.row(row)[i] -= origin_[i];
  }
  rows_ += rows.rows;

  for (size_t index = 0; index < grams_.size(); ++index) {
    const auto [first, size] = blocks_[index % blocks_.size()];
    const MatrixView<float> gram{grams_[index].data(), size, size, size};
    const auto inputs =
        rows.block(0, index / blocks_.size() * columns_ + first, rows.rows, size).readable();
    for (size_t top = 0; top < size; top += kStrip) {
      const size_t height = std::min(kStrip, size - top);
      add_products(gram.block(top, top, height, size - top),
                   inputs.block(0, top, rows.rows, height),
                   inputs.block(0, top, rows.rows, size - top));
    }
  }
}

bool Hessian::usable() const {
  return rows_ > 0 && std::ranges::all_of(grams_, [](const std::vector<float>& gram) {
           return std::ranges::all_of(gram, [](float value) { return std::isfinite(value); });
         });
}

double Hessian::mean(size_t group, size_t column) const {
  const size_t at = group * columns_ + column;
  return origin_[at] + sums_[at] / static_cast<double>(rows_);
}

double Hessian::product(size_t group, size_t block, size_t i, size_t j, bool centred) const {
  const auto [first, width] = blocks_[block];
  const double per_row = 1 / static_cast<double>(rows_);
  const double* sums = &sums_[group * columns_ + first];
  const float sum = grams_[group * blocks_.size() + block][std::min(i, j) * width + std::max(i, j)];
  const double covariance = (sum - sums[i] * sums[j] * per_row) * per_row;
  return centred ? covariance : covariance + mean(group, first + i) * mean(group, first + j);
}

}  // namespace onnxtune
