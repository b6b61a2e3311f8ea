// Executor::map(), in one process and over several ranks.

#include <ranges>

#include "base/hash.h"
#include "exec/executor.h"
#include "exec/team.h"

namespace onnxtune::exec {
namespace {

void run_alone(const Loop& loop, Executor& executor) {
  Journal& journal = executor.journal();
  const bool keyed = loop.key && journal.enabled();
  const auto run_item = [&](size_t i) {
    const std::optional<Record> known = keyed ? journal.find(loop.key(i)) : std::nullopt;
    const Record record = known ? *known : loop.compute(i);
    loop.take(i, record);
    if (keyed && !known && loop.is_kept(record)) journal.put(loop.key(i), record);
    if (loop.counts_steps) executor.step();
  };
  executor.parallel_for(loop.items.size(), run_item, loop.width);
}

/// The positions that each rank computes; and last, those that the leader reads from its journal.
std::vector<std::vector<size_t>> plan_shares(const Loop& loop, Executor& executor) {
  Team& team = executor.team();
  const auto find_known = [&] {
    std::vector<bool> known;
    for (size_t i = 0; i < loop.items.size(); ++i)
      known.push_back(loop.key && executor.journal().has(loop.key(i)));
    return Json(known);
  };
  const uint64_t which = hash_bytes(Json(std::vector(std::from_range, loop.items)).dump());
  const Json known = team.from_leader(text("{}, for {}", loop.name, which), find_known);
  std::vector<std::vector<size_t>> shares(team.size() + 1);
  std::vector<size_t> positions;
  std::vector<size_t> items;
  for (size_t i = 0; i < loop.items.size(); ++i) {
    const bool is_known = known.at(i);
    (is_known ? shares.back() : positions).push_back(i);
    if (!is_known) items.push_back(loop.items[i]);
  }
  const std::vector<size_t> ranks = assign_ranks(items, team.size());
  for (size_t i = 0; i < items.size(); ++i)
    shares[loop.pinned ? items[i] % team.size() : ranks[i]].push_back(positions[i]);
  return shares;
}

/// This rank's records of one round, and then one that holds its error, if any.
Records compute_round(const Loop& loop, std::span<const size_t> own, std::span<const size_t> known,
                      Executor& executor) {
  Records records(own.size());
  try {
    executor.parallel_for(
        own.size(), [&](size_t k) { records[k] = loop.compute(own[k]); }, loop.width);
  } catch (const Error&) {
    return {{error_fields(std::current_exception())}};
  }
  if (executor.team().leads()) {
    for (const size_t i : known)
      records.push_back(executor.journal().find(loop.key(i)).value_or(Record()));
  }
  records.emplace_back();
  return records;
}

void run_round(const Loop& loop, std::span<const std::span<const size_t>> shares,
               Executor& executor) {
  Team& team = executor.team();
  const std::vector<Records> received = team.gather_quietly(
      loop.name, compute_round(loop, shares[team.rank()], shares.back(), executor));
  for (size_t rank = 0; rank < team.size(); ++rank) {
    if (const Json& error = received[rank].back().fields; !error.is_null())
      std::rethrow_exception(error_from(error, team.place_of(rank)));
  }
  std::vector<std::pair<size_t, const Record*>> results;
  for (size_t rank = 0; rank < team.size(); ++rank) {
    for (size_t k = 0; k < shares[rank].size(); ++k)
      results.emplace_back(shares[rank][k], &received[rank].at(k));
  }
  const size_t computed = results.size();
  for (size_t k = 0; k < shares.back().size(); ++k)
    results.emplace_back(shares.back()[k], &received[0].at(shares[0].size() + k));

  for (size_t k = 0; k < results.size(); ++k) {
    const auto [i, record] = results[k];
    loop.take(i, *record);
    if (loop.key && executor.journal().enabled() && k < computed && loop.is_kept(*record))
      executor.journal().put(loop.key(i), *record);
    if (loop.counts_steps) executor.step();
  }
  executor.deadline().throw_if_stopped();
}

}  // namespace

std::vector<size_t> assign_ranks(std::span<const size_t> items, size_t ranks) {
  const size_t quota = (items.size() + ranks - 1) / ranks;
  std::vector<size_t> loads(ranks);
  std::vector<size_t> assigned;
  for (const size_t item : items) {
    const bool has_room = loads[item % ranks] < quota;
    assigned.push_back(has_room ? item % ranks : ranks);
    if (has_room) ++loads[item % ranks];
  }
  for (size_t& rank : assigned) {
    if (rank < ranks) continue;
    rank = std::ranges::min_element(loads) - loads.begin();
    ++loads[rank];
  }
  return assigned;
}

void Executor::map(const Loop& loop) {
  if (processes() == 1) return run_alone(loop, *this);
  const std::vector<std::vector<size_t>> shares = plan_shares(loop, *this);
  const size_t most_jobs = std::ranges::max(team_->work(), {}, &RankWork::jobs).jobs;
  const size_t length = loop.round.value_or(std::max<size_t>(64, 4 * most_jobs));
  for (size_t done = 0;; done += length) {
    std::vector<std::span<const size_t>> round;
    for (const std::vector<size_t>& share : shares)
      round.push_back(std::span(share) | std::views::drop(done) | std::views::take(length));
    if (std::ranges::all_of(round, &std::span<const size_t>::empty)) return;
    run_round(loop, round, *this);
  }
}

}  // namespace onnxtune::exec
