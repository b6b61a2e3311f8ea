#include "exec/executor.h"

#include <algorithm>
#include <thread>

#include "base/hash.h"
#include "base/linux.h"
#include "exec/journal.h"
#include "exec/team.h"
#include "exec/wire.h"

namespace onnxtune::exec {

Executor::Executor(const CommonOptions& options, Warnings& warnings, Wire* wire)
    : jobs_(options.jobs > 0 ? options.jobs
                             : std::max<size_t>(1, usable_cores() / (wire ? wire->crowd() : 1))),
      progress_(wire && wire->rank() > 0 ? nullptr : options.on_progress),
      deadline_(options.should_stop, wire && wire->size() > 1),
      team_(std::make_unique<Team>(wire, jobs_, deadline_, warnings)),
      journal_(std::make_shared<Journal>()) {}

Executor::~Executor() = default;

std::string digest(std::span<const size_t> items) {
  return hash_name(hash_bytes({reinterpret_cast<const char*>(items.data()), items.size_bytes()}));
}

Json Executor::once(const std::string& key, const std::function<Json()>& compute) {
  return team_->from_leader(key, [&] { return remember(key, compute); });
}

std::vector<Json> Executor::recall(std::span<const std::string> keys) {
  return team_->from_leader(text("{} keys", keys.size()), [&] {
    Json all = Json::array();
    for (const std::string& key : keys)
      all.push_back(journal_->find(key).value_or(Record()).fields);
    return all;
  });
}

void Executor::keep(const std::string& key, const Json& fields) { journal_->put(key, {fields}); }

Json Executor::remember(const std::string& key, const std::function<Json()>& compute) {
  return journal_->remember(key, compute);
}

bool Executor::uses_keys() const { return journal_->enabled() || processes() > 1; }

size_t Executor::processes() const { return team_->size(); }

void Executor::parallel_for(size_t count, const std::function<void(size_t)>& work,
                            size_t width) const {
  std::atomic<size_t> next = 0;
  std::mutex failure_mutex;
  size_t failed_index = count;
  std::exception_ptr failure;

  const auto drain = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        deadline_.throw_if_stopped();
        work(index);
      } catch (...) {
        // Every lower index has been handed out already, so the lowest failure is still found.
        next = count;
        const std::scoped_lock lock(failure_mutex);
        if (index < failed_index) {
          failed_index = index;
          failure = std::current_exception();
        }
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (size_t i = 1; i < std::min({jobs_, count, width}); ++i) helpers.emplace_back(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

void Executor::run_steps(size_t count, const std::function<void(size_t)>& work, size_t width) {
  const auto counted_work = [&](size_t index) {
    work(index);
    step();
  };
  parallel_for(count, counted_work, width);
}

void Executor::begin_stage(std::string_view name, size_t steps) {
  // Or else what the last stage freed would count towards the peak of this one.
  release_free_memory();
  deadline_.throw_if_stopped();
  progress_.begin(name, steps);
}

}  // namespace onnxtune::exec
