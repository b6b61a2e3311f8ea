#pragma once

#include "exec/deadline.h"
#include "exec/journal.h"
#include "exec/warnings.h"
#include "exec/wire.h"

namespace onnxtune::exec {

/// What one rank has done so far.
struct RankWork {
  std::string host;
  size_t jobs = 0;
  double cpu_seconds = 0;
  size_t bytes_sent = 0;
};

/// The ranks that carry out one command; usually just this process. All run the same code, and meet
/// in the calls below, which they must make in one order and outside parallel loops. The first rank
/// leads: only it has a journal, times models and writes files.
///
/// A `subject` names a meeting, so that ranks which are out of step fail instead of mixing results.
/// Each meeting decides whether to stop, and then throws Stopped on every rank or on none.
class Team {
 public:
  Team(Wire* wire, size_t jobs, Deadline& deadline, Warnings& warnings)
      : wire_(wire), jobs_(jobs), deadline_(&deadline), warnings_(&warnings) {}

  size_t rank() const { return wire_ ? wire_->rank() : 0; }
  size_t size() const { return wire_ ? wire_->size() : 1; }
  bool leads() const { return rank() == 0; }
  /// As of the last meeting; empty for one rank.
  const std::vector<RankWork>& work() const { return work_; }

  /// "rank 1 on HOST: ", to put before a message; empty for the leader.
  std::string place_of(size_t peer) const;

  /// Runs a whole command. If it throws on any rank, it ends on all, and each gets that exception.
  [[nodiscard]] std::exception_ptr run(const std::function<void()>& command);

  /// Gives each rank its records, and returns those from each.
  std::vector<Records> deal(std::string_view subject, std::span<const Records> to_each);
  /// The same records for all.
  std::vector<Records> gather(std::string_view subject, const Records& own);
  /// Only the leader computes.
  Json from_leader(std::string_view subject, const std::function<Json()>& compute);

  /// gather(), but it leaves throwing Stopped to the caller, who has results to keep first.
  std::vector<Records> gather_quietly(std::string_view subject, const Records& own);

 private:
  /// An empty `failure` stands for none.
  std::vector<Records> meet(std::string_view subject, std::span<const std::string_view> parcels,
                            const Json& failure);
  Json own_status(std::string_view subject, const Json& failure);

  Wire* wire_;
  size_t jobs_;
  Deadline* deadline_;
  Warnings* warnings_;
  std::vector<RankWork> work_;
  size_t bytes_sent_ = 0;
  size_t warnings_told_ = 0;
};

/// A rank for each item: its number modulo the ranks, as far as that leaves them evenly loaded. So
/// a sample mostly goes to the rank that has decoded it.
std::vector<size_t> assign_ranks(std::span<const size_t> items, size_t ranks);

/// An exception as it travels between ranks, and back.
Json error_fields(const std::exception_ptr& error);
std::exception_ptr error_from(const Json& fields, std::string_view prefix);

}  // namespace onnxtune::exec
