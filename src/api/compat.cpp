#include "api/command.h"
#include "api/result_folder.h"
#include "api/results/model.h"
#include "api/source_model.h"
#include "api/tune_request.h"
#include "data/sample_options.h"
#include "formats/added_nodes.h"
#include "formats/defaults.h"
#include "graph/pending_model.h"
#include "onnxtune/onnxtune.h"
#include "report/pages.h"
#include "report/summary.h"
#include "tune/checked_fit.h"
#include "tune/engine_probe.h"

namespace onnxtune::api {
namespace {

/// Netron shows a node's doc_string as its description.
graph::Model annotated(graph::Model model, const target::ShapedModel& checked,
                       const target::Partition& placed) {
  std::unordered_map<std::string, std::string> verdicts;
  for (size_t i = 0; i < placed.placements.size(); ++i) {
    const target::Placement& place = placed.placements[i];
    if (!checked.computes(i)) continue;
    verdicts[checked.nodes()[i].name] =
        place.segment ? text("On the device, in segment {}.", *place.segment + 1)
                      : text("Left behind: {}.", place.reason);
  }
  for (graph::Node& node : model.graph.nodes)
    node.doc = verdicts.contains(node.name) ? as_stored(verdicts[node.name])
                                            : "Folded away before the check.";
  return model;
}

Tensors probe_feed(const CompatOptions& options, const SourceModel& source,
                   std::vector<fs::path>& inputs, exec::Context& context) {
  if (options.data.source.empty()) {
    const std::vector<Tensors> feeds = source.made_up_feeds();
    if (!feeds.empty()) return feeds.front();
    source.load(*engine::stock_engine(),
                1);  // If it is the model that fails, this names the cause.
    throw input_error("{}: does not run on made-up inputs; give @probe a sample with @data",
                      options.model.string());
  }
  constexpr size_t kCandidates = 8;  // Some may be unreadable.
  DataOptions few = source.data_options(options.data);
  few.samples = few.samples.value_or(kCandidates);
  const engine::DeferredSession reference([&] { return source.load(*engine::stock_engine(), 1); });
  const data::Dataset data(few, source.inputs(), context.seed(), context.executor, context.warnings,
                           pipeline::runner(reference));
  inputs.append_range(data.files());
  return data.feed(data.splits().calibration.at(0));
}

/// Checks the nodes that each format adds. A device without floats loses a layer that cannot be
/// written for it; any other still runs that layer, in another format.
void check_lowered_layers(const target::ShapedModel& model, const target::Target& target,
                          target::Partitioner& partitioner, exec::Context& context) {
  if (target.takes_everything()) return;
  partitioner.partition();  // The float model's own reasons come first.
  const formats::Analysis found = formats::analyse(model.model(), {}, target);
  const quant::Network& network = found.network;
  std::map<std::pair<Format, std::string>, std::vector<std::string>> refused;
  formats::SearchSpace left = found.space;
  const std::vector<formats::RefusedFormat> all = refused_formats(found, model, partitioner);
  for (const auto& [layer, format, reason] : all) left.forbid(layer, format, reason);
  for (const auto& [layer, format, reason] : all) {
    if (!target.is_integer_only() || target.runs_floats || !left.choices(layer).empty()) {
      refused[{format, reason}].push_back("'" + network.layers[layer].id + "'");
      continue;
    }
    for (const size_t node : network.layers[layer].readers)
      partitioner.exclude({&node, 1},
                          {target::Stage::kFormat, text("in {}, {}", to_string(format), reason)});
  }
  for (const auto& [why, layers] : refused)
    context.warnings.warn(
        text("{} cannot take {}: {}", join_some(layers), to_string(why.first), why.second));
}

/// The rules may take nodes that cannot be quantized, which a device without floats then loses.
void warn_of_float_nodes(const target::ShapedModel& model, const target::Target& target,
                         const target::Partition& placed, exec::Context& context) {
  if (!target.is_integer_only() || target.runs_floats || placed.segments.empty()) return;
  const quant::Network network = formats::analyse_for(model, {}, target).network;
  size_t lost = 0;
  std::string first;
  for (const target::Incompatibility& found :
       target::Partitioner(network.device->partitioner).partition().incompatibilities) {
    if (found.objection.stage != target::Stage::kFormat || !placed.placements[found.node].segment)
      continue;
    lost += found.nodes.size();
    if (first.empty())
      first = text("'{}': {}", model.nodes()[found.node].name, found.objection.reason);
  }
  if (lost > 0)
    context.warnings.warn(text("quantize would keep {} off the device too, starting with {}",
                               counted(lost, "more node"), first));
}

/// Nothing unless the target has both integers and floats, so that fitting does not tell which.
std::optional<results::IntegerLayers> integer_layers(const target::ShapedModel& model,
                                                     const target::Target& target) {
  const Format format = formats::kIntegerFormats.front();
  if (!target.has(format) || (target.is_integer_only() && !target.runs_floats)) return std::nullopt;
  const formats::SearchSpace space = formats::analyse_for(model, {}, target).space;
  std::map<std::string, size_t> others;
  results::IntegerLayers layers{.total = space.size()};
  for (size_t i = 0; i < space.size(); ++i)
    ++(space.allows(i, format) ? layers.count : others[space.obstacle(i, format)]);
  layers.others.assign_range(others);
  std::ranges::stable_sort(layers.others, std::greater(),
                           [](const auto& one) { return one.second; });
  return layers;
}

CompatResult check_model(const CompatOptions& options, exec::Context& context) {
  const target::Target target = target_for({.name = options.target}, options.common);
  const SourceModel source(options.model, options.interface, context);
  const std::shared_ptr<const engine::Engine> engine = source.start_engine();
  graph::Model normalized = source.normalized();
  std::vector<results::Rewrite> rewrites;
  if (!target.takes_everything()) {
    rewrites = tuning::fit_checked(normalized, source, target, {}, source.made_up_feeds(),
                                   *engine::stock_engine(), context.warnings);
  }
  const target::ShapedModel model = about(options.model.string(), [&] {
    return target::with_shapes_folded(normalized, pipeline::evaluate_constants);
  });
  std::vector<fs::path> inputs = source.files_read(nullptr);
  inputs.push_back(target.file);
  target::Partitioner partitioner(model, target);
  check_lowered_layers(model, target, partitioner, context);
  std::optional<results::EngineProbe> probe;
  if (options.probe) {
    const Tensors feed = probe_feed(options, source, inputs, context);
    const formats::Analysis found = formats::analyse_for(model, {}, target);
    const Format format = target.formats.front();
    const size_t trials = tuning::probe_engine(
        {found, format, feed, *engine, *engine::stock_engine()}, partitioner, context.executor);
    probe = {engine->traits().description, std::string(to_string(format)), trials};
  }
  const target::Partition placed = partitioner.partition();
  warn_of_float_nodes(model, target, placed, context);
  CompatResult result = compat_result(source.file(), model, target, placed);
  result.model.folder = source.folder().value_or(ModelFolder()).path;
  result.probe = probe;
  result.rewrites = std::move(rewrites);
  if (!placed.segments.empty()) result.integer_layers = integer_layers(model, target);
  finish_result(result, context);
  if (!options.output.empty()) {
    ResultFolder folder({options.output,
                         reporting::kCompatDocument,
                         {{"models", Json::array({source.file().hash})}},
                         std::move(inputs),
                         options.overwrite},
                        context);
    constexpr const char* kAnnotated = "annotated.onnx";
    graph::PendingModel(annotated(source.tidied(), model, placed), folder.staging() / kAnnotated,
                        /*external_data=*/false)
        .commit();
    folder.commit(result, reporting::draw_compat(reporting::read_back(result)));
    result.models = {options.output / kAnnotated};
  }
  result.summary = reporting::compat_summary(result, options.output);
  return result;
}

}  // namespace
}  // namespace onnxtune::api

namespace onnxtune {

CompatResult compat(const CompatOptions& options) {
  if (!options.probe && (!options.common.engine.empty() || !options.data.source.empty()))
    throw input_error("@engine and @data are for @probe; without it, only the target is read");
  refuse_unread_samples(options.data, data::SampleUse::kRunning);
  if (options.data.source.empty()) data::refuse_without_samples(options.data);
  return api::carry_out(options.common, {}, std::bind_front(api::check_model, std::cref(options)));
}

}  // namespace onnxtune
