#include "api/command.h"
#include "api/evidence.h"
#include "api/quantize_request.h"
#include "api/split_folder.h"
#include "api/subject.h"
#include "graph/libonnx.h"
#include "graph/pending_model.h"
#include "onnxtune/onnxtune.h"
#include "quant/added_nodes.h"
#include "quant/delicate.h"
#include "quant/fusion.h"
#include "quant/half_nodes.h"
#include "quant/io_type.h"
#include "quant/lower.h"
#include "quant/plan_file.h"
#include "report/records.h"
#include "report/summary.h"
#include "search/reach.h"
#include "search/support.h"

namespace onnxtune {
namespace {

/// The plan's formats, except in the layers that the options keep in float.
Plan plan_for(PlanFile file, const Network& network, const std::set<std::string>& kept,
              const fs::path& path) {
  for (const Layer& layer : network.layers) {
    const auto is_kept = [&](const std::string& node) { return kept.contains(node); };
    // On a device, a node that is kept may take others with it.
    if (std::ranges::any_of(layer.paths, is_kept) || (layer.on_host && !kept.empty()))
      file.layers.erase(layer.id);
  }
  return about(path.string(), [&] { return resolve(file, network); });
}

/// A shipped target may have lost a format, or a layer, since the plan was made for it.
void migrate_plan(PlanFile& file, const Network& network, Context& context) {
  const Target& target = *network.target;
  if (!target.file.empty() || target.name != file.target || target.takes_everything()) return;
  std::vector<std::string> moved;
  for (const Layer& layer : network.layers) {
    const auto entry = file.layers.find(as_stored(layer.id));
    if (entry == file.layers.end() || layer.kept || layer.can_take(entry->second)) continue;
    entry->second = layer.can_take(Format::kW16) ? Format::kW16 : Format::kFp32;
    moved.push_back(text("'{}' ({})", layer.id, to_string(entry->second)));
  }
  if (moved.empty()) return;
  context.warn(text("{} does not take the plan's format for {}, which get a safer one: {}",
                    target.name, counted(moved.size(), "layer"), join_some(moved)));
}

/// Leaves each layer what it was asked to take, and what it may fall back to.
void keep_needed_formats(Network& network, const QuantizeOptions& options, const Plan& plan,
                         bool checked) {
  const std::vector<bool> gives_indices = index_nodes(network);
  for (size_t i = 0; i < network.layers.size(); ++i) {
    Layer& layer = network.layers[i];
    const Format asked = options.format ? *options.format : plan[i];
    if (options.format && !has_data(options.data) && !layer.in_body &&
        gives_indices[layer.position])
      layer.keep_in_float("its values become indices");
    if (options.format && layer.unknown_use && !has_data(options.data)) {
      for (const Format format : {Format::kW10, Format::kW8, Format::kW6, Format::kW4})
        layer.forbid(format, "without data, what its constant is used for cannot be checked");
    }
    if (options.format && !checked) {
      for (const Format format : {Format::kW6, Format::kW4})
        layer.forbid(format,
                     "so few bits must be checked, and made-up samples do not do; give --data");
    }
    // A large model has no room for formats that it is unlikely to need.
    const bool can_fall =
        options.format && (has_data(options.data) || (checked && !is_large(network.model)) ||
                           !layer.can_take(asked) || asked == Format::kFp16);
    std::vector needed{asked};
    if (can_fall) needed.push_back(Format::kW16);
    if (can_fall && asked != Format::kW16 && asked != Format::kFp16) needed.push_back(Format::kW8);
    layer.allow_only(needed);
  }
}

DataType data_type_of(IoType type) {
  if (type == IoType::kFp16) return DataType::kHalf;
  return type == IoType::kUint8 ? DataType::kUint8 : DataType::kInt8;
}

void check_half_interface(const std::set<std::string>& names, const Grids& grids) {
  for (const auto& [name, grid] : grids) {
    const float peak = std::max(-grid.dequantize(0), grid.dequantize(255));
    if (names.contains(name) && peak > kLargestHalf)
      throw input_error("--io-type fp16: '{}' reaches {:.2g}, and half precision ends at 65504",
                        name, peak);
  }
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
    bench.context.begin_stage("checking the result", evidence.for_result.size());
    record.on_made_up = tally(evidence.evaluator.score(*load(1), evidence.for_result));
    return;
  }
  compare_float_models(bench);
  record.evaluator = &evidence.evaluator;
  record.measured_on_calibration = evidence.data.splits().held_out.empty();
  if (!options.data.random) {
    bench.context.begin_stage("measuring the result", evidence.for_result.size());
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
    context.warn(text("{} {} to {}: {}", join_some(names, 8),
                      names.size() == 1 ? "falls back" : "fall back", to_string(why.second),
                      why.first));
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
    context.warn(
        text("{} runs no layer of this model, so all stays in float", network.target->name));
  return placed;
}

std::optional<Tally> measured(const QuantizeRecord& record) {
  return record.fidelity ? record.fidelity->tally : record.on_made_up;
}

void warn_of_result(const QuantizeRecord& record, Context& context) {
  if (const auto total = measured(record); total && to_db(total->guarded_noise()) < kRuinedDb) {
    context.warn(
        "the result is far from the float model; `onnxtune tune` finds one within a budget");
  }
  // This machine's time says nothing of a device's.
  if (record.latency && record.latency->significant_ratio() > 1.1 &&
      !record.network.fills_segments()) {
    context.warn(text("the result takes {:.2f}x as long as the float model on this machine",
                      record.latency->ratio));
  }
  if (record.bytes >= record.file.bytes && record.options.format != Format::kFp32) {
    context.warn("the result is no smaller than the float model");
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

/// The formats of the layers, and what it takes to write them.
struct Converted {
  Network network;
  Encodings encodings;
  Conversion conversion;
};

/// `evidence` may be null, or made up.
Converted round_layers(const QuantizeOptions& options, const Subject& subject, const Target& target,
                       std::optional<PlanFile> plan_file, const Evidence* evidence,
                       Context& context) {
  const Engine& analyser = subject.analyser();
  const Dataset* data = evidence && has_data(options.data) ? &evidence->data : nullptr;
  Model model = subject.checked_normal_form(data);
  std::set<std::string> kept = nodes_to_keep(model.graph, options.keep_float, context);
  const std::set<std::string> kept_by_options = kept;
  if (plan_file) kept.insert(plan_file->float_nodes.begin(), plan_file->float_nodes.end());
  Network network =
      subject.network(std::move(model), std::move(kept), target, !options.target.split.empty());
  Conversion conversion;
  if (plan_file) {
    migrate_plan(*plan_file, network, context);
    conversion.plan = plan_for(*plan_file, network, kept_by_options, options.plan);
  } else if (evidence && !options.data.random) {
    if (data) limit_unreached_layers(network, *data, evidence->scored(), {}, analyser, context);
    limit_unjudged_layers(network, evidence->evaluator.scoring(), /*searching=*/false, context);
  }

  const auto interface =
      options.io_type ? float_interface(network.model.graph) : std::set<std::string>();
  Statistics statistics = data ? calibrate(network, *data, analyser, context,
                                           {options.data.calibration_method, interface})
                               : no_statistics(network);
  if (options.io_type == IoType::kFp16) check_half_interface(interface, statistics.grids);
  keep_needed_formats(network, options, conversion.plan, evidence != nullptr);
  choose_half_nodes(network, data, analyser, context);
  if (plan_file)
    plan_for(*plan_file, network, kept_by_options, options.plan);  // fp16 may be unsafe.
  Encodings encodings = encode(network, std::move(statistics), context);
  if (options.format) {
    forbid_unfused_int8(network, encodings, subject.engine());
    conversion = convert_all(network, encodings, *options.format);
  }
  return {std::move(network), std::move(encodings), std::move(conversion)};
}

Result convert_model(const QuantizeOptions& options, const Subject& subject, const Target& target,
                     const std::optional<PlanFile>& plan_file, Context& context) {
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
    Subject subject(options.model, options.interface, context);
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
