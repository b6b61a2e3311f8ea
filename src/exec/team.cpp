#include "exec/team.h"

#include <unistd.h>

#include <array>
#include <ctime>

#include "base/error.h"

namespace onnxtune::exec {
namespace {

/// Another rank has left the command. It is no Error, so that nothing on the way out handles it.
class TeamBroken : public std::exception {
 public:
  TeamBroken(Json failure, std::string where)
      : fields(std::move(failure)), prefix(std::move(where)) {}

  Json fields;
  std::string prefix;
};

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

Json error_fields(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const InputError& caught) {
    return Json::array({"input", caught.what(), caught.options()});
  } catch (const EngineDown& caught) {
    return Json::array({"down", caught.what()});
  } catch (const EngineError& caught) {
    return Json::array({"engine", caught.what()});
  } catch (const std::bad_alloc&) {
    return error_fields(
        std::make_exception_ptr(input_error("out of memory; try fewer @jobs or @samples")));
  } catch (const std::exception& caught) {
    return Json::array({"other", caught.what()});
  } catch (...) {
    return Json::array({"other", "an unknown exception"});
  }
}

std::exception_ptr error_from(const Json& fields, std::string_view prefix) {
  const std::string message = text("{}{}", prefix, fields.at(1).get<std::string>());
  if (fields[0] == "input") return std::make_exception_ptr(InputError(message, fields.at(2)));
  if (fields[0] == "down") return std::make_exception_ptr(EngineDown(message));
  if (fields[0] == "engine") return std::make_exception_ptr(EngineError(message));
  return std::make_exception_ptr(std::runtime_error(message));
}

std::string Team::place_of(size_t peer) const {
  return peer == 0 ? "" : text("rank {} on {}: ", peer, work_.at(peer).host);
}

std::exception_ptr Team::run(const std::function<void()>& command) {
  std::exception_ptr own;
  try {
    try {
      command();
    } catch (const TeamBroken&) {
      throw;
    } catch (...) {
      own = std::current_exception();
    }
    // Every meeting has the same form, so this one answers whichever the others wait in.
    if (wire_)
      meet("the end", std::vector<std::string_view>(size()), own ? error_fields(own) : Json());
  } catch (const TeamBroken& broken) {
    if (!own || !leads()) return error_from(broken.fields, broken.prefix);
  }
  return own;
}

Json Team::own_status(std::string_view subject, const Json& failure) {
  const std::vector<std::string> warnings = warnings_->all();
  const size_t told = std::exchange(warnings_told_, warnings.size());
  return {{"subject", subject},
          {"failure", failure},
          // The failure may be that of should_stop itself.
          {"stop", failure.is_null() ? deadline_->wish_to_stop() : StopReason::kNone},
          {"warnings", std::vector(std::from_range, std::span(warnings).subspan(told))},
          {"work", Json::array({host_name(), jobs_,
                                static_cast<double>(std::clock()) / CLOCKS_PER_SEC, bytes_sent_})}};
}

std::vector<Records> Team::meet(std::string_view subject, std::span<const std::string_view> parcels,
                                const Json& failure) {
  for (size_t peer = 0; peer < size(); ++peer)
    bytes_sent_ += peer == rank() ? 0 : parcels[peer].size();
  const std::string status = pack({{Record{own_status(subject, failure)}}});
  bytes_sent_ += status.size() * (size() - 1);
  std::vector<Json> statuses;
  work_.clear();
  for (std::string& bytes : wire_->swap(std::vector<std::string_view>(size(), status))) {
    const Json& theirs = statuses.emplace_back(unpack(Bytes::own(std::move(bytes))).at(0).fields);
    const Json& work = theirs.at("work");
    work_.push_back({work[0], work[1], work[2], work[3]});
    deadline_->stop_for(theirs.at("stop"));
  }
  for (size_t peer = 0; peer < size(); ++peer) {
    if (const Json& theirs = statuses[peer].at("failure"); !theirs.is_null())
      throw TeamBroken(theirs, place_of(peer));
  }
  for (size_t peer = 0; peer < size(); ++peer) {
    if (statuses[peer].at("subject") == statuses[0].at("subject")) continue;
    throw TeamBroken(
        error_fields(std::make_exception_ptr(input_error(
            "has other work than rank 0; give every rank the same command and files, or give "
            "@no-mpi to run them apart"))),
        place_of(peer));
  }
  std::vector<Records> received;
  for (std::string& bytes : wire_->swap({parcels.begin(), parcels.end()}))
    received.push_back(unpack(Bytes::own(std::move(bytes))));
  // Only now, since on_warning may throw, and the others must not be left in mid-meeting.
  for (size_t peer = 1; peer < size() && leads(); ++peer) {
    for (const Json& warning : statuses[peer].at("warnings"))
      warnings_->warn(warning.get<std::string>());
  }
  return received;
}

std::vector<Records> Team::deal(std::string_view subject, std::span<const Records> to_each) {
  if (!wire_) return {to_each.front()};
  std::vector<std::string> parcels;
  for (const Records& records : to_each) parcels.push_back(pack(records));
  std::vector<Records> received =
      meet(subject, std::vector<std::string_view>(parcels.begin(), parcels.end()), {});
  deadline_->throw_if_stopped();
  return received;
}

std::vector<Records> Team::gather_quietly(std::string_view subject, const Records& own) {
  if (!wire_) return {own};
  const std::string parcel = pack(own);
  return meet(subject, std::vector<std::string_view>(size(), parcel), {});
}

std::vector<Records> Team::gather(std::string_view subject, const Records& own) {
  std::vector<Records> received = gather_quietly(subject, own);
  if (wire_) deadline_->throw_if_stopped();
  return received;
}

Json Team::from_leader(std::string_view subject, const std::function<Json()>& compute) {
  if (!wire_) return compute();
  Records own;
  if (leads()) own.emplace_back(compute());
  return gather(subject, own).front().at(0).fields;
}

}  // namespace onnxtune::exec
