#include "tasks/score.h"

#include <algorithm>

namespace onnxtune::tasks {

std::vector<const Stats*> stats_of(const Scores& scores, std::string_view statistic) {
  std::vector<const Stats*> all;
  for (const Score& score : scores) {
    const auto found = score.stats.find(statistic);
    ensure(found != score.stats.end(), "a statistic that the scorer observes");
    all.push_back(&found->second);
  }
  return all;
}

std::optional<Scores> without_copies(const Scores& scores) {
  const auto has_copy = [](const Score& score) {
    return std::ranges::contains(score.new_rows, false);
  };
  if (std::ranges::none_of(scores, has_copy)) return std::nullopt;
  Scores distinct;
  bool changed = false;
  for (const Score& score : scores) {
    const std::vector<bool>& is_new = score.new_rows;
    if (!is_new.empty() && !std::ranges::contains(is_new, true)) continue;
    for (auto& [name, stats] : distinct.emplace_back(score.stats).stats) {
      if (!stats.by_row || stats.tables[0].dim(0) != is_new.size() ||
          !std::ranges::contains(is_new, false))
        continue;
      Tensors rows;
      for (size_t row = 0; row < is_new.size(); ++row) {
        if (is_new[row]) rows.push_back(stats.tables[0].rows(row, 1));
      }
      stats.tables[0] = concatenate(rows);
      changed = true;
    }
  }
  if (!changed && distinct.size() == scores.size()) return std::nullopt;
  return distinct;
}

exec::Record to_record(const Score& score) {
  exec::Record record{Json::array({score.new_rows})};
  for (const auto& [name, stats] : score.stats) {
    record.fields.push_back(Json::array({name, stats.tables.size(), stats.by_row}));
    record.tensors.insert(record.tensors.end(), stats.tables.begin(), stats.tables.end());
  }
  return record;
}

Score score_from(const exec::Record& record) {
  Score score{.new_rows = record.fields.at(0)};
  for (size_t i = 1, next = 0; i < record.fields.size(); ++i) {
    const Json& entry = record.fields[i];
    Stats& stats = score.stats[entry.at(0)] = {.by_row = entry.at(2)};
    for (size_t count = entry.at(1); count > 0; --count)
      stats.tables.push_back(record.tensors.at(next++));
  }
  return score;
}

}  // namespace onnxtune::tasks
