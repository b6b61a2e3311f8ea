#include <cmath>

#include "api/command.h"
#include "api/engine_log.h"
#include "api/generating_model.h"
#include "api/results/model.h"
#include "api/runnable.h"
#include "api/shape_info.h"
#include "base/option_id.h"
#include "base/own_arrays.h"
#include "data/run_feeds.h"
#include "data/test_data.h"
#include "graph/pending_model.h"
#include "onnxtune/onnxtune.h"
#include "report/summary.h"

namespace onnxtune::api {
namespace {

constexpr size_t kMostRuns = 100'000'000;

void check_verify_options(const RunOptions& options) {
  const VerifyOptions& verify = options.verify;
  for (const auto& [option, value] : {std::pair{OptionId("rtol"), verify.rtol.value_or(0)},
                                      {OptionId("atol"), verify.atol.value_or(0)}}) {
    if (value < 0 || !std::isfinite(value)) throw input_error("{} must be 0 or more", option);
  }
  const bool keeps_nodes = !verify.save_onnx.empty() || !options.save_ref.empty();
  if (!verify.against &&
      (verify.every_value || verify.softmax_axis || (verify.all_ops && !keeps_nodes)))
    throw input_error("say what to verify against: @verify ref or @verify onnxruntime");
  if (!verify.save_onnx.empty() && !verify.all_ops)
    throw input_error("@save-onnx keeps the model that @verify-all-ops makes; give that too");
  if (verify.against == Reference::kStored && options.feed.load_ref.empty() &&
      options.feed.load_npz.empty())
    throw input_error("@verify ref needs @load-ref or @load-ref-from-numpy");
}

void check_inference_options(const RunOptions& options) {
  const CompileOptions& compile = options.compile;
  if (options.model.empty() && compile.load.empty())
    throw input_error("MODEL is required; see `onnxtune run --help`");
  if (options.iterations < 1 || options.iterations > kMostRuns || options.warmup > kMostRuns)
    throw input_error("@n-iteration must be from 1 to {0}, and @warmup from 0 to {0}", kMostRuns);
  if (std::ranges::count(
          std::array{compile.save.empty(), compile.load.empty(), compile.cache.empty()}, false) > 1)
    throw input_error("give one of @save-model, @load-model and @cache-model");
  if (!compile.load.empty() && (compile.only || compile.for_input_shapes))
    throw input_error("@load-model compiles nothing; leave out the options for compiling");
  if (compile.only && (options.verify.against || !options.save_ref.empty()))
    throw input_error("@@compile-only runs nothing, so it can neither @verify nor @save-ref");
  if (const std::string& name = compile.model_name;
      name.empty() || name.starts_with('.') || name.contains('/') || name.contains('\0')) {
    throw input_error("@default-model-name must be a plain file name, such as 'model', not '{}'",
                      name);
  }
  std::error_code ignored;
  if (!compile.log.empty() &&
      fs::weakly_canonical(fs::absolute(compile.log), ignored) ==
          fs::weakly_canonical(fs::current_path() / options.verify.save_onnx, ignored))
    throw input_error("@log-to-file and @save-onnx name the same file");
  data::check_feed_options(options.feed);
  check_verify_options(options);
}

/// Nothing, with a warning, for one of many samples that cannot be read.
std::optional<Tensors> read_feed(const data::Dataset& data, size_t sample, bool may_skip,
                                 exec::Context& context) {
  try {
    return data.feed(sample);
  } catch (const InputError& error) {
    if (!may_skip) throw;
    context.warnings.warn(text("skipped {}", error.what()));
    return std::nullopt;
  }
}

void check_fixed_shapes(const std::string& name, const Tensors& feed, const Signature& signature) {
  for (size_t i = 0; i < feed.size(); ++i) {
    if (signature.inputs[i].allows(feed[i].shape())) continue;
    throw input_error("{}: has {} for input '{}', which was compiled as {}", name,
                      to_string(feed[i].shape()), signature.inputs[i].name,
                      describe(signature.inputs[i]));
  }
}

/// Test sets hold no sequences or maps, and a packed one must not pass for a tensor there.
Tensors without_containers(Tensors outputs, std::span<const ValueInfo> declared) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (declared[i].is_container) outputs[i] = {};
  }
  return outputs;
}

/// A model may declare no type for an output, so only a run shows which are tensors.
std::vector<ValueInfo> as_given(std::vector<ValueInfo> outputs, const Tensors& given) {
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].type = given[i].type();
  return outputs;
}

void run_samples(const RunOptions& options, const data::Dataset& data, const Runnable& runnable,
                 const engine::Session& session, std::span<const fs::path> inputs,
                 RunResult& result, exec::Context& context) {
  const Signature& signature = runnable.signature();
  std::optional<data::PendingTestSets> saved;
  if (!options.save_ref.empty())
    saved.emplace(options.save_ref, data.size(), inputs, options.overwrite);
  const auto reference =
      options.verify.against == Reference::kOnnxRuntime ? runnable.load_reference() : nullptr;
  eval::Verification verification(options.verify, signature.outputs, context.warnings);
  std::vector<double> seconds;

  const bool may_skip = !options.feed.data.source.empty() && data.size() > 1;
  context.executor.begin_stage("running", data.size());
  for (size_t sample = 0; sample < data.size(); ++sample) {
    context.executor.deadline().throw_if_stopped();
    const std::optional<Tensors> feed = read_feed(data, sample, may_skip, context);
    context.executor.step();
    if (!feed) continue;
    const std::string& name = data.example(sample).name;
    check_fixed_shapes(name, *feed, signature);
    Tensors expected;
    const size_t warmup = seconds.empty() ? options.warmup : 0;
    const engine::Runs runs = about(text("{}, on {}", runnable.name(), name), [&] {
      if (reference) expected = reference->run(*feed);
      return session.repeat(*feed, warmup + options.iterations);
    });
    seconds.append_range(std::span(runs.seconds).subspan(warmup));
    result.samples.push_back(
        {name, tensors_result(*feed, signature.inputs, options.print_input),
         tensors_result(runs.outputs, signature.outputs, options.print_output)});
    if (const SourceModel* source = runnable.source())
      result.samples.back().text = generated_text(*source, runs.outputs);
    const Tensors plain = without_containers(runs.outputs, signature.outputs);
    if (options.verify.against == Reference::kStored)
      expected = data.read_truth(sample, as_given(signature.outputs, plain));
    if (options.verify.against) verification.add(name, runs.outputs, expected);
    if (options.on_outputs) options.on_outputs(name, to_arrays(signature.outputs, runs.outputs));
    if (saved) saved->add(signature, *feed, plain);
  }
  if (result.samples.size() * 2 < data.size()) {
    throw input_error("{}: {} of the {} samples cannot be used",
                      data::source_name(options.feed.data.source),
                      data.size() - result.samples.size(), data.size());
  }
  if (saved) saved->commit();
  if (!seconds.empty() && !result.machine.emulated)
    result.timing = timing_result(seconds, options.warmup);
  const graph::Graph no_nodes;
  add_verification(result, options.verify, verification.checks(),
                   options.verify.all_ops ? runnable.model().graph : no_nodes);
}

/// That of RunONNXModel.py.
constexpr uint64_t kRunSeed = 42;

RunResult run_logged(const RunOptions& options, exec::Context& context, EngineLog& log) {
  Runnable runnable(options, context, log.sink());
  log.protect(runnable.files());
  const CompileOptions& compile = options.compile;
  const bool runs_saved_graph =
      !compile.load.empty() || !compile.save.empty() || !compile.cache.empty();
  if (options.verify.against == Reference::kOnnxRuntime && runnable.engine().traits().stock &&
      !runs_saved_graph) {
    throw input_error(
        "@verify onnxruntime would compare ONNX Runtime against itself; choose another @engine, "
        "such as ort:opt=none");
  }
  std::vector<fs::path> inputs = runnable.files();
  std::vector<ValueInfo> fed;
  std::optional<data::Dataset> data;
  if (!options.compile.only || options.compile.for_input_shapes) {
    FeedOptions feed = with_plain_shapes(options.feed, runnable.signature().inputs);
    if (runnable.source()) feed.data = runnable.source()->data_options(feed.data);
    fed = data::inputs_to_feed(feed, runnable.signature().inputs);
    data = data::open_feeds(feed, fed, context.seed(), context.warnings);
    inputs.append_range(data->files());
  }
  log.protect(inputs);
  if (data && compile.for_input_shapes) runnable.fix_shapes(data->feed(0));
  if (const fs::path& path = options.verify.save_onnx; !path.empty()) {
    for (const fs::path& file : {path, graph::weights_path(path)})
      check_writable(file, inputs, OptionId("save-onnx"));
    Ledger ledger = ledger_beside(path, options.overwrite, OptionId("save-onnx"));
    graph::PendingModel(runnable.model(), path, /*external_data=*/false)
        .commit(ledger, /*named=*/false);
  }

  context.executor.begin_stage("loading", 1);
  const engine::Session& session = runnable.load(inputs);
  RunResult result{.model = {runnable.name()},
                   .seed = context.seed(),
                   .machine = machine_result(runnable.engine(), context),
                   .inputs = to_result(runnable.signature().inputs),
                   .outputs = to_result(runnable.signature().outputs),
                   .compiled = runnable.origin(),
                   .load_seconds = runnable.load_seconds(),
                   .saved_ref = options.save_ref};
  result.machine.engine = runnable.description();
  if (!compile.only) result.assignment = session.assignment();
  if (data && !compile.only)
    run_samples(options, *data, runnable, session, inputs, result, context);
  finish_result(result, context);
  result.summary = reporting::inference_summary(result, options.print_signatures);
  return result;
}

}  // namespace
}  // namespace onnxtune::api

namespace onnxtune {

RunResult run(const RunOptions& options) {
  api::check_inference_options(options);
  api::EngineLog log(options);
  try {
    CommonOptions common = options.common;
    common.seed = common.seed.value_or(api::kRunSeed);
    RunResult result = api::carry_out(
        common, {}, [&](exec::Context& context) { return api::run_logged(options, context, log); });
    log.write("done");
    return result;
  } catch (const Error& error) {
    log.write(text("error: {}", error.what()));
    throw;
  }
}

}  // namespace onnxtune
