#include "cli/flags.h"
#include "cli/words.h"

namespace onnxtune::cli {
namespace {

void declare_feed(Flags& flags, FeedOptions& feed) {
  flags.group("Inputs (random, unless one of the first three is given)");
  flags.path("--load-ref", "DIR", "A folder of input_N.pb and output_N.pb", feed.load_ref);
  flags.path("--load-ref-from-numpy", "FILE", "An .npz, keyed by name or as input_N and output_N",
             feed.load_npz);
  flags.samples(feed.data);
  flags.repeated("--shape-info", "0:1x10x20,...", "The sizes of inputs, by number or name",
                 [&feed](const auto& list) {
                   for (const std::string& item : items(list))
                     feed.shapes.push_back(named_shape(item));
                 });
  flags.repeated("--lower-bound", "TYPE:N,...", "Of random values: -0.1, -10, or 0 if unsigned",
                 [&feed](const auto& list) { add_bounds(feed.lower_bounds, list); });
  flags.repeated("--upper-bound", "TYPE:N,...", "Of random values: 0.1, or 10 for integers",
                 [&feed](const auto& list) { add_bounds(feed.upper_bounds, list); });
  flags.images(feed.data.images);
}

void declare_verifying(Flags& flags, VerifyOptions& verify) {
  flags.group("Verifying");
  flags.value("--verify", "WHAT", "Against ref (the stored outputs) or onnxruntime",
              [&verify](const auto& word) { verify.against = from_string<Reference>(word); });
  flags.toggle("--verify-every-value", "|a - r| <= atol + rtol * |r|; the default",
               verify.every_value);
  flags.value("--verify-with-softmax", "AXIS", "Compare after a softmax over this axis",
              [&verify](const auto& word) { verify.softmax_axis = number<int64_t>(word); });
  flags.value("--rtol", "X", "By default 0.05, or less for values that lie close together",
              [&verify](const auto& word) { verify.rtol = number<double>(word); });
  flags.value("--atol", "X", "By default 0.01, or less for small values",
              [&verify](const auto& word) { verify.atol = number<double>(word); });
  flags.toggle("--verify-all-ops", "Check the outputs of every node", verify.all_ops);
  flags.path("--save-onnx", "FILE", "Keep the model that --verify-all-ops makes", verify.save_onnx);
}

void declare_compiling(Flags& flags, CompileOptions& compile) {
  flags.group("Compiling");
  flags.toggle("-C,--compile-only", "Stop before running", compile.only);
  flags.repeated("-c,--compile-args", "WORDS",
                 "The engine's options, as in \"-O2 disable=FuseOps\"",
                 [&compile](std::string_view words) {
                   if (words.starts_with('=')) words.remove_prefix(1);  // As in -c="-O3".
                   compile.args += text("{}{}", compile.args.empty() ? "" : " ", words);
                 });
  flags.path("--save-model", "DIR", "Keep the compiled model", compile.save);
  flags.path("--load-model", "DIR", "Run a model that was kept; MODEL is optional", compile.load);
  flags.path("--cache-model", "DIR", "Compile only if this model and these options are new",
             compile.cache);
  flags.toggle("--compile-using-input-shape", "Compile for the inputs' shapes alone",
               compile.for_input_shapes);
  flags.optional_path("--log-to-file", "compilation.log", "Write the engine's log", compile.log);
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .description = "Run and time a model on an engine; save or verify its outputs",
          .example = "onnxtune run model.onnx --engine openvino -w 5 -n 50 --verify onnxruntime",
          .declare =
              [](Flags& flags, Console& console) {
                const auto options = std::make_shared<RunOptions>();
                flags.path("MODEL,-m,--model", "",
                           "An ONNX, .tflite or .pt2 file, hf://OWNER/REPO/PATH or zoo:NAME",
                           options->model);
                flags.value("-w,--warmup", "N", "Runs before the timed ones; 0 by default",
                            [=](const auto& word) { options->warmup = number<size_t>(word); });
                flags.value("-n,--n-iteration", "N", "Timed runs of each sample; 1 by default",
                            [=](const auto& word) { options->iterations = number<size_t>(word); });
                flags.path("--save-ref", "DIR", "Write input_N.pb and output_N.pb",
                           options->save_ref);
                flags.overwrite(options->overwrite);
                flags.toggle("--print-input", "Print every input value", options->print_input);
                flags.toggle("--print-output", "Print every output value", options->print_output);
                flags.toggle("--print-signatures", "Print what the model takes and gives",
                             options->print_signatures);
                flags.interface(options->interface);
                declare_feed(flags, options->feed);
                declare_verifying(flags, options->verify);
                declare_compiling(flags, options->compile);
                flags.common(options->common);
                flags.console(console);
                return [options, &console] {
                  console.attach(options->common);
                  return run(*options);
                };
              },
          .needs_arguments = false};
}

}  // namespace onnxtune::cli
