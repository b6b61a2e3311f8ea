#pragma once

#include <map>
#include <type_traits>

#include "exec/record.h"
#include "stats/power.h"
#include "tasks/task.h"

namespace onnxtune::tasks {

/// What a metric keeps of one sample: tables of its own design.
struct Stats {
  Tensors tables;
  bool by_row = false;  ///< The first table has a row for each row of the sample's batch.

  template <typename Row>
  Stats& add(std::vector<Row> rows) {
    static_assert(std::is_trivially_copyable_v<Row> && sizeof(Row) % sizeof(double) == 0);
    constexpr int64_t kRowBytes = sizeof(Row);
    const auto held = std::make_shared<const std::vector<Row>>(std::move(rows));
    tables.emplace_back(
        DataType::kDouble, Shape{std::ssize(*held), kRowBytes / int64_t{sizeof(double)}},
        Bytes{{reinterpret_cast<const char*>(held->data()), held->size() * sizeof(Row)}, held});
    return *this;
  }

  template <typename Row>
  std::span<const Row> rows(size_t table = 0) const {
    return {reinterpret_cast<const Row*>(tables.at(table).bytes().data()), tables[table].dim(0)};
  }
};

/// The stats of any multiset of samples.
using StatsList = std::span<const Stats* const>;

/// One sample's comparison with the reference. Scores are kept per sample so that sums have a fixed
/// order.
struct Score {
  std::map<std::string, Stats, std::less<>> stats;  ///< By Metric::statistic().
  std::vector<bool> new_rows;                       ///< As in Example.
};

using Scores = std::vector<Score>;

std::vector<const Stats*> stats_of(const Scores& scores, std::string_view statistic);

/// Near-copies keep their weight in an estimate, but do not narrow its interval. Nothing if the
/// scores have none.
std::optional<Scores> without_copies(const Scores& scores);

exec::Record to_record(const Score& score);
Score score_from(const exec::Record& record);

}  // namespace onnxtune::tasks
