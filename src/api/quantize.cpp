#include "api/command.h"
#include "api/quantize_fallbacks.h"
#include "api/quantize_layers.h"
#include "api/quantize_output.h"
#include "api/quantize_request.h"
#include "api/results/tune.h"
#include "api/source_model.h"
#include "api/split_folder.h"
#include "base/option_id.h"
#include "eval/timer.h"
#include "formats/added_nodes.h"
#include "formats/fusion.h"
#include "formats/lower.h"
#include "formats/plan_file.h"
#include "graph/libonnx.h"
#include "onnxtune/onnxtune.h"
#include "quant/io_type.h"
#include "report/summary.h"
#include "target/barriers.h"
#include "tune/cost_model.h"
#include "tune/engine_support.h"

namespace onnxtune::api {
namespace {

DataType data_type_of(IoType type) {
  if (type == IoType::kFp16) return DataType::kHalf;
  return type == IoType::kUint8 ? DataType::kUint8 : DataType::kInt8;
}

eval::Graphs finished_graphs(const QuantizeOptions& options, const formats::Prepared& prepared,
                             const quant::Plan& plan) {
  eval::Graphs graphs =
      options.io_type ? prepared.build_named_files(plan) : prepared.build_files(plan);
  for (graph::Model& model : graphs) {
    if (options.io_type) {
      model = for_target(
          with_io_type(std::move(model), data_type_of(*options.io_type), prepared.encodings.params),
          *prepared.network.target);
      about(OptionId("io-type"), [&] { formats::check_conversions(model, prepared.network); });
    }
    if (options.data.random)
      set_metadata(model, "onnxtune.calibration", "random data: not fit for judging accuracy");
  }
  return graphs;
}

void measure_result(FinishedConversion& done, const SourceModel& source, const Evidence& evidence,
                    std::span<const fs::path> files, exec::Context& context) {
  const eval::Evaluator& evaluator = evidence.evaluator;
  const QuantizeOptions& options = done.options;
  const auto load = [&](int threads) {
    auto session = evaluator.load(files, threads);
    if (!options.io_type) return session;
    return with_float_io(std::move(session), done.model.network.model.graph,
                         data_type_of(*options.io_type), done.model.encodings.params);
  };
  const bool made_up = !has_data(options.data);
  const eval::Timer timer(source, evaluator, options.common.threads);
  if (!made_up) tuning::compare_float_models(evaluator, timer.float_session(), context.warnings);
  if (!options.data.random) {
    context.executor.begin_stage(made_up ? "checking the result" : "measuring the result",
                                 evidence.for_result.size());
    const eval::Candidate candidate{"", engine::DeferredSession([&] { return load(1); })};
    const tasks::Scores scores = evaluator.score(candidate, evidence.for_result);
    done.noise = noise_of(scores);
    done.assignment = candidate.session.assignment();
    if (!made_up)
      done.fidelity = evaluator.scorer().measure(
          scores, options.budget.confidence.value_or(tasks::kDefaultConfidence));
    if (done.fidelity && tasks::is_gate(options.budget)) {
      test_budget(done, evidence, {options.budget, evaluator.task(), source.name()}, *done.fidelity,
                  candidate);
    } else if (const std::string loss = describe_ruin(evaluator.scorer(), scores, made_up);
               !loss.empty()) {
      done.failure = one_line(text(
          "{}: the result {} on {}, so it is not written; {}", options.model.string(), loss,
          made_up ? "made-up samples" : "these samples",
          made_up ? text("give @data, which also rounds better")
                  : "choose a format of more bits, or let `onnxtune tune` find one in a budget"));
    }
  }
  if (made_up) return;
  done.evaluator = &evaluator;
  done.latency = timer.can_time() ? timer.time(eval::Candidate{"", engine::DeferredSession([&] {
                                                                 return load(timer.threads());
                                                               })},
                                               eval::Effort::kCareful)
                                  : tuning::latency_of(done.model, timer, done.conversion.plan);
}

/// Gives each layer that stays in float for the sake of another its reason too.
target::Partition place_conversion(const quant::Network& network, tuning::Conversion& conversion,
                                   exec::Context& context) {
  quant::FallbackReasons reasons;
  for (const auto& [layer, reason] : conversion.fallbacks) reasons[layer] = reason;
  const target::Partition placed = place(network, conversion.plan, reasons);
  const quant::Plan asked = std::exchange(conversion.plan, as_placed(network, conversion.plan));
  for (size_t i = 0; i < asked.size(); ++i) {
    if (asked[i] != conversion.plan[i])
      conversion.fallbacks.push_back({i, placed.placements[network.layers[i].position].reason});
  }
  target::Partition running =
      network.target->runs_floats ? placement_of(network, conversion.plan) : placed;
  if (running.segments.empty())
    context.warnings.warn(
        text("{} runs no layer of this model, so all stays in float", network.target->name));
  return running;
}

void warn_of_result(const FinishedConversion& done, exec::Context& context) {
  const bool is_judged =
      done.verdict || (done.options.format && done.evaluator &&
                       goes_by_budget(done.options, *done.evaluator, done.model.network));
  if (!is_judged && done.noise && stats::to_db(done.noise->guarded()) < tasks::kRuinedDb) {
    context.warnings.warn(
        "the result is far from the float model; `onnxtune tune` finds one within a budget");
  }
  // This machine's time says nothing of a device's.
  if (done.latency && !done.latency->modelled && done.latency->significant_ratio() > 1.1 &&
      !done.model.network.fills_segments()) {
    context.warnings.warn(
        text("the result takes {:.2f}x as long as the float model on this machine",
             done.latency->ratio));
  }
  if (done.bytes >= done.file.bytes && done.options.format != Format::kFp32) {
    context.warnings.warn("the result is no smaller than the float model");
  }
}

QuantizeResult convert_model(const QuantizeOptions& given, SourceModel& source,
                             const pipeline::Engines& engines, const target::Target& target,
                             const std::optional<formats::PlanFile>& plan_file,
                             exec::Context& context) {
  QuantizeOptions options = given;  // The result repeats `given`, which names no file of a cache.
  options.data = source.data_options(given.data);
  const bool changes_graph = options.io_type || !options.target.split.empty();
  if (changes_graph && source.has_graph_files())
    throw input_error("{}: @io-type and @split are for a model of one graph", source.name());
  source.drive_if_generator(options.data, changes_graph || !options.task.roles.empty());
  const engine::Engine& engine = *engines.deployed;
  std::unique_ptr<Evidence> evidence;
  if (const auto session = source.load(*engines.analyser, 1); has_data(options.data)) {
    evidence = std::make_unique<Evidence>(options.data, options.task, source, engines, *session,
                                          context, context.warnings, options.budget);
  } else {
    evidence = made_up_evidence(options.task, source, engines, *session, context);
  }
  std::vector<fs::path> inputs = source.files_read(evidence ? &evidence->data : nullptr);
  inputs.insert(inputs.end(), {options.plan, target.file});
  QuantizeOutput output(options, source, target, inputs, context.warnings);
  inputs.push_back(output.model());
  std::optional<SplitFolder> split;
  if (!options.target.split.empty())
    split.emplace(options.target.split, inputs, options.external_data, options.overwrite);

  auto [model, conversion] =
      round_layers(options, source, engines, target, plan_file, evidence.get(), context);
  const quant::Network& network = model.network;
  if (evidence && options.format && (has_data(options.data) || !is_large(network.model)))
    fall_back_as_needed(conversion, model, *evidence, options);
  std::optional<target::Partition> placed;
  if (network.device) placed = place_conversion(network, conversion, context);
  warn_of_fallbacks(conversion, network, context);
  warn_of_unfused(model, conversion.plan, engine, context.warnings);

  // The file only gets its name once it has been loaded and measured.
  const eval::Graphs finished = finished_graphs(options, model, conversion.plan);
  const std::vector<fs::path> files = output.stage(finished, options.external_data);
  FinishedConversion done{given, source.file(), model, conversion, placed, output.bytes()};
  if (evidence) {
    measure_result(done, source, *evidence, files, context);
  } else {
    for (const fs::path& file : files) engine.load(file, 1);
  }

  QuantizeResult result = quantize_result(done, engine, context);
  result.model.folder = source.folder().value_or(ModelFolder()).path;
  if (!result.failure.empty()) {
    finish_result(result, context);
    return result;
  }
  if (split && placed)
    split->add(output.model(), "", model.build(conversion.plan), network, *placed);
  output.commit();
  if (split) split->commit();
  warn_of_result(done, context);
  result.output.path = output.model();
  result.output.folder = output.folder();
  result.models = {output.model()};
  finish_result(result, context);
  result.summary = reporting::quantize_summary(result);
  return result;
}

}  // namespace
}  // namespace onnxtune::api

namespace onnxtune {

QuantizeResult quantize(const QuantizeOptions& options) {
  api::check_quantize_options(options);
  return api::carry_out(options.common, {}, [&](exec::Context& context) {
    auto source = api::SourceModel::of_any_kind(options.model, options.interface, context);
    const std::shared_ptr<const engine::Engine> engine = source.start_engine();
    const std::optional<formats::PlanFile> plan_file = api::read_plan(options, source.file());
    const target::Target target = api::target_for(options, plan_file);
    QuantizeOptions request = options;
    api::choose_format(request, target);
    api::check_sample_needs(request, plan_file);
    api::check_gain(request, source);
    return api::convert_model(request, source,
                              pipeline::engines_for(source, target, engine, context.warnings),
                              target, plan_file, context);
  });
}

}  // namespace onnxtune
