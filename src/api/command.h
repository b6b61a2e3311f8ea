#pragma once

#include "exec/context.h"
#include "exec/team.h"
#include "onnxtune/onnxtune.h"
#include "report/json/result_json.h"

// What every public function does around its work.

namespace onnxtune::api {

struct CommandTraits {
  bool mpi = false;               ///< See TuneOptions::mpi.
  std::string_view when_stopped;  ///< What the user can do then.
};

/// Throws InputError.
void check_common_options(const CommonOptions& options);

/// Gives `work`, which fills `result`, its context; turns a stop into a result; and sets the
/// outcome on every rank.
void run_command(const CommonOptions& options, const CommandTraits& traits, Result& result,
                 const std::function<void(exec::Context&)>& work);

/// The same, for work that returns its result.
template <typename Work>
auto carry_out(const CommonOptions& options, const CommandTraits& traits, const Work& work) {
  std::invoke_result_t<Work, exec::Context&> result;
  run_command(options, traits, result, [&](exec::Context& context) { result = work(context); });
  return result;
}

/// Adds the warnings so far, and then the JSON.
template <typename T>
void finish_result(T& result, const exec::Context& context) {
  result.warnings = context.warnings.all();
  result.json = to_text(reporting::json_of(result));
}

StoppedResult stopped_result(const exec::Context& context, const std::string& failure);

}  // namespace onnxtune::api
