#include "tasks/rows.h"

#include <cmath>
#include <tuple>

#include "tasks/share_metric.h"

namespace onnxtune::tasks {
namespace {

/// The root mean square distance of matching rows, with each value in its column's spread.
constexpr double kMatchDistance = 0.25;
/// A column that hardly varies is measured by this share of its size.
constexpr double kLeastSpread = 0.25;

/// A tensor as [outer, rows, inner].
struct RowLayout {
  size_t outer = 1;
  size_t rows = 0;
  size_t inner = 1;

  RowLayout(const Tensor& tensor, size_t axis) : rows(tensor.dim(axis)) {
    for (size_t i = 0; i < tensor.rank(); ++i) {
      if (i != axis) (i < axis ? outer : inner) *= tensor.dim(i);
    }
  }
  size_t count() const { return outer * rows; }
};

struct Row {
  size_t entry = 0;  ///< Of the batch.
  std::vector<long double> ids;
  std::vector<float> values;
};

/// Nothing unless all of the set's outputs have as many rows.
std::optional<std::vector<Row>> rows_of(const RowSet& set, const Tensors& outputs) {
  std::optional<std::vector<Row>> rows;
  for (const auto& [output, axis] : set.columns) {
    const Tensor& tensor = outputs.at(output);
    if (!tensor.is_plain() || axis >= tensor.rank()) return std::nullopt;
    const RowLayout layout(tensor, axis);
    if (!rows) {
      rows.emplace(layout.count());
      for (size_t i = 0; i < layout.count(); ++i) (*rows)[i].entry = i / layout.rows;
    }
    if (rows->size() != layout.count()) return std::nullopt;
    const std::vector<long double> numbers = numbers_of(tensor);
    for (size_t i = 0; i < numbers.size(); ++i) {
      Row& row = (*rows)[i / layout.inner];
      if (holds_ids(tensor)) {
        row.ids.push_back(numbers[i]);
      } else {
        row.values.push_back(static_cast<float>(numbers[i]));
      }
    }
  }
  return rows;
}

std::vector<double> spreads_of(std::span<const Row> rows) {
  std::vector<double> spreads;
  for (size_t column = 0; !rows.empty() && column < rows[0].values.size(); ++column) {
    double mean = 0;
    double power = 0;
    for (const Row& row : rows) {
      const double value = std::isfinite(row.values[column]) ? row.values[column] : 0;
      mean += value / static_cast<double>(rows.size());
      power += value * value / static_cast<double>(rows.size());
    }
    spreads.push_back(
        std::sqrt(std::max({power - mean * mean, kLeastSpread * kLeastSpread * power, 1e-30})));
  }
  return spreads;
}

/// Nothing if they do not match.
std::optional<double> row_distance(const Row& first, const Row& second,
                                   std::span<const double> spreads) {
  if (first.entry != second.entry || first.ids != second.ids ||
      first.values.size() != second.values.size())
    return std::nullopt;
  const double most = kMatchDistance * kMatchDistance * static_cast<double>(spreads.size());
  double sum = 0;
  for (size_t i = 0; i < spreads.size() && sum <= most; ++i) {
    const float a = first.values[i];
    const float b = second.values[i];
    if (a != b && !(std::isnan(a) && std::isnan(b))) sum += std::pow((a - b) / spreads[i], 2);
  }
  return sum <= most ? std::optional(sum) : std::nullopt;
}

/// The rows of each side that have a match. The closest pairs are taken first.
std::pair<std::vector<size_t>, std::vector<size_t>> pair_rows(std::span<const Row> first,
                                                              std::span<const Row> second) {
  const std::vector<double> spreads = spreads_of(first);
  std::vector<bool> first_taken(first.size());
  std::vector<bool> second_taken(second.size());
  std::pair<std::vector<size_t>, std::vector<size_t>> pairs;
  const auto take = [&](size_t i, size_t j) {
    if (first_taken[i] || second_taken[j]) return;
    first_taken[i] = second_taken[j] = true;
    pairs.first.push_back(i);
    pairs.second.push_back(j);
  };
  // Rows of padding are all equal, and each would be a candidate for every other.
  for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    if (row_distance(first[i], second[i], spreads) == 0) take(i, i);
  }
  std::vector<std::tuple<double, size_t, size_t>> near;
  for (size_t i = 0; i < first.size(); ++i) {
    for (size_t j = 0; j < second.size() && !first_taken[i]; ++j) {
      if (second_taken[j]) continue;
      if (const std::optional<double> distance = row_distance(first[i], second[j], spreads))
        near.emplace_back(*distance, i, j);
    }
  }
  std::ranges::sort(near);
  for (const auto& [distance, i, j] : near) take(i, j);
  return pairs;
}

Tensor with_rows(const Tensor& tensor, size_t axis, std::span<const size_t> rows) {
  const size_t size = RowLayout(tensor, axis).inner * element_size(tensor.type());
  std::string bytes;
  for (const size_t row : rows) bytes += tensor.bytes().substr(row * size, size);
  Shape shape = tensor.shape();
  std::fill_n(shape.begin(), axis, 1);
  shape[axis] = std::ssize(rows);
  return {tensor.type(), std::move(shape), Bytes::own(std::move(bytes))};
}

struct RowAgreement : ShareMetric {
  RowAgreement() : ShareMetric({"row_agreement", "rows matched", Unit::kShare}) {}

  bool applies(const Task& task) const override { return !task.rows.empty(); }
  Stats observe(const Observation& seen) const override { return Stats().add(seen.matched.lost); }
};

const Metrics::Add<RowAgreement> row_metric(MetricId::kRowAgreement);

}  // namespace

MatchedRows match_rows(std::span<const RowSet> sets, Tensors reference, Tensors outputs) {
  MatchedRows matched{std::move(reference), std::move(outputs)};
  for (const RowSet& set : sets) {
    const std::optional<std::vector<Row>> first = rows_of(set, matched.reference);
    const std::optional<std::vector<Row>> second = rows_of(set, matched.outputs);
    if (!first || !second) {
      matched.lost.push_back({first ? 1.0 : 0.0, 1});
      continue;
    }
    const auto [own, others] = pair_rows(*first, *second);
    for (const auto& [output, axis] : set.columns) {
      matched.reference[output] = with_rows(matched.reference[output], axis, own);
      matched.outputs[output] = with_rows(matched.outputs[output], axis, others);
    }
    const auto total = static_cast<double>(first->size() + second->size());
    matched.lost.push_back({total - 2 * static_cast<double>(own.size()), total});
  }
  return matched;
}

}  // namespace onnxtune::tasks
