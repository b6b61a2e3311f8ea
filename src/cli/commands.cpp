#include "cli/commands.h"

#include <memory>
#include <utility>

#include "cli/interrupts.h"
#include "cli/worker.h"
#include "options/commands.h"

namespace onnxtune::cli {
namespace {

/// `work` is a public function, or calls one.
template <typename Options>
Command command(options::Invocation& invocation, Console& console, std::string name,
                std::function<Result(Options&)> work) {
  const auto options = std::make_shared<Options>();
  const auto run = [options, &console, work = std::move(work)] {
    console.attach(options->common);
    return work(*options);
  };
  const options::CommandHelp& help = options::help_of(name);
  return {std::move(name), std::string(help.description), std::string(help.example),
          option_table(*options, invocation), run};
}

/// The program only prints a result, so it keeps the part that all have.
Result printed_part(Result&& result) { return std::move(result); }

Result tune_models(TuneOptions& options, const options::Invocation& invocation) {
  options.mpi = !invocation.no_mpi;
  options.common.should_stop = catch_interrupts();
  const auto& models = invocation.models;
  if (models.size() != 1 || !is_one_model(models.front()))
    return printed_part(tune_all(models, options));
  options.model = models.front();
  return printed_part(tune(options));
}

DiffResult diff_models(DiffOptions& options, const options::Invocation& invocation) {
  options.mpi = !invocation.no_mpi;
  options.models = compared_models(invocation);
  options.common.should_stop = catch_interrupts();
  return diff(options);
}

EvalResult evaluate_models(EvalOptions& options, const options::Invocation& invocation) {
  options.models = compared_models(invocation);
  options.common.should_stop = catch_interrupts();
  return evaluate(options);
}

ConvertResult convert_source(ConvertOptions& options) {
  options.common.should_stop = catch_interrupts();
  return convert(options);
}

MutateResult mutate_model(MutateOptions& options) {
  options.common.should_stop = catch_interrupts();
  return mutate(options);
}

}  // namespace

options::Words flags_of(const options::Option& option) {
  if (!option.has_flag) return {};
  options::Words flags{short_flag(OptionId(option.id)), long_flag(OptionId(option.id))};
  std::erase(flags, "");
  return flags;
}

std::vector<Command> all_commands(options::Invocation& invocation, Console& console) {
  Command run_command = command<RunOptions>(invocation, console, "run", run);
  run_command.needs_arguments = false;  // A model that was saved needs no MODEL.
  return {
      command<TuneOptions>(invocation, console, "tune",
                           [&](TuneOptions& options) { return tune_models(options, invocation); }),
      command<QuantizeOptions>(invocation, console, "quantize", quantize),
      command<ConvertOptions>(invocation, console, "convert", convert_source),
      command<InspectOptions>(invocation, console, "inspect", inspect),
      command<ReportOptions>(invocation, console, "report", report),
      run_command,
      command<EvalOptions>(
          invocation, console, "eval",
          [&](EvalOptions& options) { return evaluate_models(options, invocation); }),
      command<DiffOptions>(invocation, console, "diff",
                           [&](DiffOptions& options) { return diff_models(options, invocation); }),
      command<MutateOptions>(invocation, console, "mutate", mutate_model),
      command<CompatOptions>(invocation, console, "compat", compat),
      command<ServeOptions>(invocation, console, "worker", serve_standard_streams)};
}

}  // namespace onnxtune::cli
