#include "api/command.h"
#include "api/quantize_layers.h"
#include "api/quantize_request.h"
#include "api/source_model.h"
#include "api/split_folder.h"
#include "graph/libonnx.h"
#include "graph/pending_model.h"
#include "onnxtune/onnxtune.h"
#include "quant/added_nodes.h"
#include "quant/fusion.h"
#include "quant/io_type.h"
#include "quant/lower.h"
#include "quant/plan_file.h"
#include "report/records.h"
#include "report/summary.h"
#include "tune/support.h"

namespace onnxtune {
namespace {

DataType data_type_of(IoType type) {
  if (type == IoType::kFp16) return DataType::kHalf;
  return type == IoType::kUint8 ? DataType::kUint8 : DataType::kInt8;
}

Model finished_model(const QuantizeOptions& options, const Network& network,
                     const Encodings& encodings, const Plan& plan) {
  Model model = lower(network, encodings, plan);
  if (options.io_type) {
    model = with_io_type(std::move(model), data_type_of(*options.io_type), encodings.grids);
    about("--io-type", [&] { check_conversions(model, network); });
  }
  if (options.data.random)
    set_metadata(model, "onnxtune.calibration", "random data: not fit for judging accuracy");
  return model;
}

void measure_result(QuantizeRecord& record, const Workbench& bench, const Evidence& evidence,
                    const fs::path& file) {
  const QuantizeOptions& options = record.options;
  const auto load = [&](int threads) {
    auto session = bench.engine.load(file, threads);
    if (!options.io_type) return session;
    return with_float_io(std::move(session), bench.network.model.graph,
                         data_type_of(*options.io_type), bench.encodings.grids);
  };
  if (!has_data(options.data)) {
    bench.context.executor.begin_stage("checking the result", evidence.for_result.size());
    record.on_made_up = tally(evidence.evaluator.score(*load(1), evidence.for_result));
    return;
  }
  compare_float_models(bench);
  record.evaluator = &evidence.evaluator;
  record.measured_on_calibration = evidence.data.splits().held_out.empty();
  if (!options.data.random) {
    bench.context.executor.begin_stage("measuring the result", evidence.for_result.size());
    record.fidelity = measure_fidelity(evidence.evaluator.score(*load(1), evidence.for_result),
                                       evidence.evaluator.labels(), kDefaultConfidence);
  }
  record.latency =
      bench.time(Candidate{"", DeferredSession([&] { return load(options.common.threads); })},
                 Effort::kCareful);
}

void warn_of_fallbacks(const Conversion& conversion, const Network& network, Context& context) {
  std::map<std::pair<std::string, Format>, std::vector<std::string>> groups;
  for (const auto& [layer, reason] : conversion.fallbacks) {
    if (network.layers[layer].kept || network.layers[layer].on_host) continue;
    groups[{reason, conversion.plan[layer]}].push_back("'" + network.layers[layer].id + "'");
  }
  for (const auto& [why, names] : groups) {
    context.warnings.warn(text("{} {} to {}: {}", join_some(names, 8),
                               names.size() == 1 ? "falls back" : "fall back",
                               to_string(why.second), why.first));
  }
}

/// Gives each layer that stays in float for the sake of another its reason too.
Partition place_conversion(const Network& network, Conversion& conversion, Context& context) {
  Excuses excuses;
  for (const auto& [layer, reason] : conversion.fallbacks) excuses[layer] = reason;
  Partition placed = place(network, conversion.plan, excuses);
  const Plan asked = std::exchange(conversion.plan, settled(network, conversion.plan));
  for (size_t i = 0; i < asked.size(); ++i) {
    if (asked[i] != conversion.plan[i])
      conversion.fallbacks.push_back({i, placed.placements[network.layers[i].position].reason});
  }
  if (placed.segments.empty())
    context.warnings.warn(
        text("{} runs no layer of this model, so all stays in float", network.target->name));
  return placed;
}

std::optional<Tally> measured(const QuantizeRecord& record) {
  return record.fidelity ? record.fidelity->tally : record.on_made_up;
}

void warn_of_result(const QuantizeRecord& record, Context& context) {
  if (const auto total = measured(record); total && to_db(total->guarded_noise()) < kRuinedDb) {
    context.warnings.warn(
        "the result is far from the float model; `onnxtune tune` finds one within a budget");
  }
  // This machine's time says nothing of a device's.
  if (record.latency && record.latency->significant_ratio() > 1.1 &&
      !record.network.fills_segments()) {
    context.warnings.warn(
        text("the result takes {:.2f}x as long as the float model on this machine",
             record.latency->ratio));
  }
  if (record.bytes >= record.file.bytes && record.options.format != Format::kFp32) {
    context.warnings.warn("the result is no smaller than the float model");
  }
}

/// Why the result is not worth writing; empty if it is.
std::string ruin_of(const QuantizeRecord& record) {
  const std::optional<Tally> total = measured(record);
  const std::string loss = total ? describe_ruin(*total, !record.fidelity) : "";
  if (loss.empty()) return {};
  return one_line(text(
      "{}: the result {} on {}, so it is not written; {}", record.options.model.string(), loss,
      record.fidelity ? "these samples" : "made-up samples",
      record.fidelity ? "choose a format of more bits, or let `onnxtune tune` find one in a budget"
                      : "give --data, which also rounds better"));
}

Result convert_model(const QuantizeOptions& options, const SourceModel& subject,
                     const Target& target, const std::optional<PlanFile>& plan_file,
                     Context& context) {
  const Engine& engine = subject.engine();
  const Engine& analyser = subject.analyser();
  std::unique_ptr<Evidence> evidence;
  if (const auto session = subject.load(analyser, 1); has_data(options.data)) {
    evidence =
        std::make_unique<Evidence>(subject.data_options(options.data), subject, *session, context);
  } else {
    evidence = made_up_evidence(subject, *session, context);
  }
  std::vector<fs::path> inputs = subject.files_read(evidence ? &evidence->data : nullptr);
  inputs.insert(inputs.end(), {options.plan, target.file});
  const fs::path output = quantized_path(options, subject);
  check_writable(output, inputs);
  check_writable(weights_path(output), inputs);
  Ledger ledger = ledger_beside(output, options.overwrite, "-o");
  inputs.push_back(output);
  std::optional<SplitFolder> split;
  if (!options.target.split.empty())
    split.emplace(options.target.split, inputs, options.external_data, options.overwrite);

  auto [network, encodings, conversion] =
      round_layers(options, subject, target, plan_file, evidence.get(), context);
  const DeferredSession float_session([&] { return subject.load(engine, options.common.threads); });
  std::optional<Workbench> bench;
  if (evidence) {
    bench.emplace(network, encodings, evidence->evaluator, engine, analyser, float_session,
                  context);
    if (options.format && (has_data(options.data) || !is_large(network.model)))
      rescue(conversion, *bench, evidence->for_fallbacks, !has_data(options.data));
  }
  std::optional<Partition> placed;
  if (network.device) placed = place_conversion(network, conversion, context);
  warn_of_fallbacks(conversion, network, context);
  warn_of_unfused(network, encodings, conversion.plan, engine, context);

  // The file only gets its name once it has been loaded and measured.
  const Model finished = finished_model(options, network, encodings, conversion.plan);
  PendingModel file(finished, output, options.external_data);
  QuantizeRecord record{options, subject.file(), network, conversion, placed, output, file.bytes()};
  if (evidence && bench) {
    measure_result(record, *bench, *evidence, file.path());
  } else {
    engine.load(file.path(), 1);
  }
  record.failure = ruin_of(record);
  if (!record.failure.empty())
    return {.json = to_text(quantize_json(record, engine, context)), .failure = record.failure};
  if (split && placed) split->add(output, "", finished, network, *placed);
  file.commit(ledger, /*named=*/!options.output.empty());
  if (split) split->commit();
  warn_of_result(record, context);
  const Json json = quantize_json(record, engine, context);
  return {to_text(json), quantize_summary(json), "", {output}};
}

}  // namespace

Result quantize(const QuantizeOptions& options) {
  check_quantize_options(options);
  return carry_out(options.common, {}, [&](Context& context) {
    SourceModel subject(options.model, options.interface, context);
    subject.require_float();
    const std::optional<PlanFile> plan_file = read_plan(options, subject.file());
    const Target target = target_for(options, plan_file);
    QuantizeOptions request = options;
    settle_format(request, target);
    check_sample_needs(request, plan_file);
    subject.imitate(target);
    return convert_model(request, subject, target, plan_file, context);
  });
}

}  // namespace onnxtune
