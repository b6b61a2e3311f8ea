#include "api/command.h"

#include <cmath>

#include "report/records.h"

namespace onnxtune {
namespace {

constexpr int kMaxThreads = 1024;

void check_common_options(const CommonOptions& options) {
  if (options.jobs < 0 || options.jobs > kMaxThreads)
    throw input_error("@jobs must be from 1 to {}, or 0 for all cores", kMaxThreads);
  if (options.threads < 1 || options.threads > kMaxThreads)
    throw input_error("@threads must be from 1 to {}", kMaxThreads);
  const double timeout = options.engine_timeout.value_or(1);
  if (timeout <= 0 || std::isnan(timeout)) throw input_error("@engine-timeout must be above 0");
}

Result result_of_work(const std::function<Result(Context&)>& work, std::string_view when_stopped,
                      Context& context) {
  check_common_options(context.options);
  try {
    Result result = work(context);
    if (!result.failure.empty() && result.outcome == Outcome::kDone) {
      result.outcome = context.executor.deadline().stop_reason() == StopReason::kNone
                           ? Outcome::kCheckFailed
                           : Outcome::kStopped;
    }
    return result;
  } catch (const Stopped&) {
    return stopped_result(context,
                          text("interrupted{}{}", when_stopped.empty() ? "" : "; ", when_stopped));
  }
}

/// So that all ranks can take the same turn afterwards.
Result with_leaders_outcome(Result result, Team& team) {
  const Record own{Json::array({result.outcome, result.failure})};
  const Json told = team.gather_quietly("the outcome", {own}).front().at(0).fields;
  if (team.leads()) return result;
  return {.failure = told[1], .outcome = told[0]};
}

}  // namespace

Result stopped_result(const Context& context, const std::string& failure) {
  return {.json = to_text(stopped_json(context, failure)),
          .failure = failure,
          .outcome = Outcome::kStopped};
}

Result carry_out(const CommonOptions& options, const CommandTraits& traits,
                 const std::function<Result(Context&)>& work) {
  Context context(options, traits.mpi ? launcher_wire() : nullptr);
  Team& team = context.executor.team();
  Result result;
  const std::exception_ptr error = team.run([&] {
    result = with_leaders_outcome(result_of_work(work, traits.when_stopped, context), team);
  });
  if (!error) return result;
  if (team.leads()) std::rethrow_exception(error);
  try {
    std::rethrow_exception(error);
  } catch (const EngineError& caught) {
    return {.failure = caught.what(), .outcome = Outcome::kEngineFailed};
  } catch (const std::exception& caught) {
    return {.failure = caught.what(), .outcome = Outcome::kBadInput};
  }
}

}  // namespace onnxtune
