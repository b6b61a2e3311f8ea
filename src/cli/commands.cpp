#include "cli/commands.h"

#include <memory>
#include <utility>

#include "cli/interrupts.h"
#include "cli/worker.h"

namespace onnxtune::cli {
namespace {

/// `work` is a public function, or calls one.
template <typename Options>
Command command(options::Invocation& invocation, Console& console, std::string name,
                std::string description, std::string example,
                std::function<Result(Options&)> work) {
  const auto options = std::make_shared<Options>();
  const auto run = [options, &console, work = std::move(work)] {
    console.attach(options->common);
    return work(*options);
  };
  return {std::move(name), std::move(description), std::move(example),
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
  Command run_command = command<RunOptions>(
      invocation, console, "run", "Run and time a model on an engine; save or verify its outputs",
      "onnxtune run model.onnx --engine openvino -w 5 -n 50 --verify onnxruntime", run);
  run_command.needs_arguments = false;  // A model that was saved needs no MODEL.
  return {
      command<TuneOptions>(invocation, console, "tune",
                           "Search for the smallest and the fastest model within a budget",
                           "onnxtune tune model.onnx --data images --preprocess imagenet -o out",
                           [&](TuneOptions& options) { return tune_models(options, invocation); }),
      command<QuantizeOptions>(
          invocation, console, "quantize",
          "Convert a model to one format, or by a plan, with no search",
          "onnxtune quantize model.onnx --to int8 --data samples.npz -o model_int8.onnx", quantize),
      command<InspectOptions>(invocation, console, "inspect",
                              "Show a model's inputs, outputs, opset, layers and weight bytes",
                              "onnxtune inspect model.onnx", inspect),
      command<ReportOptions>(invocation, console, "report",
                             "Draw finished runs again, or summarise a folder of them",
                             "onnxtune report runs --objectives error,size -o summary", report),
      run_command,
      command<EvalOptions>(
          invocation, console, "eval",
          "Measure models against labels: accuracy, F1, mAP, mIoU or Spearman",
          "onnxtune eval model.onnx out/smallest.onnx --data images --labels instances.json",
          [&](EvalOptions& options) { return evaluate_models(options, invocation); }),
      command<DiffOptions>(invocation, console, "diff",
                           "Compare models and engines, and find the layer where they part",
                           "onnxtune diff model.onnx --engine ort --engine openvino --data "
                           "samples.npz --layers -o out",
                           [&](DiffOptions& options) { return diff_models(options, invocation); }),
      command<MutateOptions>(
          invocation, console, "mutate",
          "Write variants with one fault each, and see whether the data would notice",
          "onnxtune mutate model.onnx --count 30 --data samples.npz -o mutants", mutate_model),
      command<CompatOptions>(invocation, console, "compat",
                             "Say what a target device can run, and why not the rest",
                             "onnxtune compat model.onnx --target my-npu.json -o out", compat),
      command<ServeOptions>(invocation, console, "worker",
                            "Serve this machine's engine over stdin and stdout",
                            "onnxtune run model.onnx --engine 'exec:ssh board onnxtune worker'",
                            serve_standard_streams)};
}

}  // namespace onnxtune::cli
