#include "api/command.h"

#include <cmath>

#include "api/results/parts.h"

namespace onnxtune::api {
namespace {

constexpr int kMaxThreads = 1024;

void work_until_stopped(const std::function<void(exec::Context&)>& work,
                        std::string_view when_stopped, Result& result, exec::Context& context) {
  check_common_options(context.options);
  try {
    work(context);
  } catch (const exec::Stopped&) {
    const std::string advice = when_stopped.empty() ? "" : text("; {}", when_stopped);
    result = static_cast<Result&&>(stopped_result(context, "interrupted" + advice));
  }
  result.version = version();
  if (!result.failure.empty() && result.outcome == Outcome::kDone)
    result.outcome = stop_result(context) ? Outcome::kStopped : Outcome::kCheckFailed;
}

/// So that all ranks can take the same turn afterwards.
void share_outcome(Result& result, exec::Team& team) {
  const exec::Record own{Json::array({result.outcome, result.failure})};
  const Json told = team.gather_quietly("the outcome", {own}).front().at(0).fields;
  if (!team.leads()) result = {.failure = told[1], .outcome = told[0]};
}

}  // namespace

void check_common_options(const CommonOptions& options) {
  if (options.jobs < 0 || options.jobs > kMaxThreads)
    throw input_error("@jobs must be from 1 to {}, or 0 for all cores", kMaxThreads);
  if (options.threads < 1 || options.threads > kMaxThreads)
    throw input_error("@threads must be from 1 to {}", kMaxThreads);
  const double timeout = options.engine_timeout.value_or(1);
  if (timeout <= 0 || std::isnan(timeout)) throw input_error("@engine-timeout must be above 0");
}

StoppedResult stopped_result(const exec::Context& context, const std::string& failure) {
  StoppedResult result{{.failure = failure, .outcome = Outcome::kStopped}, stop_result(context)};
  finish_result(result, context);
  return result;
}

void run_command(const CommonOptions& options, const CommandTraits& traits, Result& result,
                 const std::function<void(exec::Context&)>& work) {
  exec::Context context(options, traits.mpi ? exec::launcher_wire() : nullptr);
  exec::Team& team = context.executor.team();
  const std::exception_ptr error = team.run([&] {
    work_until_stopped(work, traits.when_stopped, result, context);
    share_outcome(result, team);
  });
  if (!error) return;
  if (team.leads()) std::rethrow_exception(error);
  try {
    std::rethrow_exception(error);
  } catch (const EngineError& caught) {
    result = {.failure = caught.what(), .outcome = Outcome::kEngineFailed};
  } catch (const std::exception& caught) {
    result = {.failure = caught.what(), .outcome = Outcome::kBadInput};
  }
}

}  // namespace onnxtune::api
