#include "tune/prepare.h"

#include <algorithm>
#include <ranges>

#include "eval/same_results.h"
#include "formats/analyse.h"
#include "formats/cached_encode.h"
#include "formats/defaults.h"
#include "formats/fusion.h"
#include "graph/flow.h"
#include "quant/io_type.h"
#include "quant/regions.h"
#include "quant/segments.h"
#include "quant/table_products.h"
#include "stats/power.h"
#include "tune/checked_fit.h"
#include "tune/fusions.h"
#include "tune/reach.h"

namespace onnxtune::tuning {
namespace {

constexpr size_t kCheckedSamples = 4;

/// Only one segment is in memory at a time.
Tensors run_by_segment(const graph::Model& model, const Tensors& feed,
                       const engine::Engine& engine) {
  const quant::Network network =
      quant::find_layers(model, {}, std::make_shared<target::Target>(target::open_target({})));
  engine::Values values = engine::input_values(model.graph, feed);
  for (const quant::Segment& segment : segments_of(network, model.graph))
    values = engine::Part(model, engine::as_inputs(values), segment.results, engine).run(values);
  return {values.at(model.graph.outputs.front().name)};
}

/// A few samples, or without data made-up ones.
std::vector<Tensors> checking_feeds(const pipeline::FloatModel& source, const data::Dataset* data) {
  if (!data) return source.made_up_feeds();
  std::vector<Tensors> feeds;
  for (const size_t sample :
       data->splits().calibration | std::views::take(source.driver() ? 1 : kCheckedSamples))
    feeds.push_back(data->feed(sample));
  return feeds;
}

/// The normalised model, if it gives the user's results on `feeds`. If not, the model as it is,
/// with a warning.
graph::Model checked_normal_form(const pipeline::FloatModel& source, const data::Dataset* data,
                                 const std::vector<Tensors>& feeds, const engine::Engine& engine,
                                 exec::Warnings& warnings) {
  // Made-up lengths and masks need not fit a made-up cache.
  const bool has_cache = std::ranges::contains(source.inputs(), pipeline::DecoderInput::kPast,
                                               pipeline::decoder_input);
  if (feeds.empty() || (source.driver() && !data)) return source.normalized();

  auto original = source.load(engine, 1);
  const std::vector<Tensors> expected = eval::results_of(*original, feeds);
  const double repeated =
      eval::worst_db({expected.front()}, eval::results_of(*original, {feeds.front()}));
  original.reset();
  if (repeated < stats::kExactDb && (data || !has_cache)) {
    warnings.warn(
        text("{} is not deterministic: it matches itself to {:.0f} dB", source.name(), repeated));
  }
  std::string problem;
  try {
    graph::Model model = source.normalized();
    const graph::Model judged = source.judged_part(without_bfloat16(model).value_or(model));
    const double kept = eval::worst_db(
        expected, source.driver()
                      ? std::vector<Tensors>{run_by_segment(judged, feeds.front(), engine)}
                      : eval::results_of(*engine.load(judged, 1), feeds));
    if (kept >= std::min(eval::kSameDb, repeated - 6)) return model;
    problem = text("its results changed ({:.0f} dB)", kept);
  } catch (const Error& error) {
    problem = error.what();
  }
  warnings.warn(
      text("{} is used as it is, since simplifying it failed: {}", source.name(), problem));
  graph::Model model = source.tidied();
  lift_constants(model.graph);
  return model;
}

void warn_of_foreign_nodes(const quant::Network& network, const formats::SearchSpace& space,
                           exec::Warnings& warnings) {
  std::set<std::string> with_kernels;
  for (size_t i = 0; i < space.size(); ++i) {
    if (quant::computes_in_integers(space.choices(i)))
      with_kernels.insert_range(network.layers[i].paths);
  }
  std::set<std::string> operators;
  for_each_graph(network.model.graph, [&](const graph::Graph& graph, const std::string& scope) {
    for (const graph::Node& node : graph.nodes) {
      if (!node.domain.empty() && !quant::is_table_product(node) &&
          !with_kernels.contains(scope + node.name))
        operators.insert(text("{}.{}", node.domain, node.op));
    }
  });
  if (operators.empty()) return;
  warnings.warn("operators outside the standard set compute in float: " +
                join_some({operators.begin(), operators.end()}));
}

formats::Analysis analyse_as_asked(graph::Model model, std::set<std::string> kept,
                                   const Preparation& request) {
  const target::Target& target = request.target;
  if (!target.takes_everything())
    return formats::analyse_for(
        target::with_shapes_folded(std::move(model), pipeline::evaluate_constants), std::move(kept),
        target);
  return request.needs_segments
             ? formats::analyse_for(target::ShapedModel(std::move(model)), std::move(kept), target)
             : formats::analyse(std::move(model), std::move(kept), target);
}

formats::Analysis analyse_tied(graph::Model model, const std::set<std::string>& kept,
                               const Preparation& request) {
  if (request.has_blocks && request.target.takes_everything()) quant::join_table_products(model);
  formats::Analysis found = analyse_as_asked(std::move(model), kept, request);
  std::optional<graph::Model> tied = with_tied_weights(found.network, request.tying);
  if (!tied) return found;
  return analyse_as_asked(std::move(*tied), kept, request);
}

/// Quantized values may only come from training, which leaves the weights in float.
void require_float_weights(const quant::Network& network, const std::string& name) {
  if (std::ranges::none_of(network.layers, &quant::Layer::is_fake_quantized)) {
    about(name, [&] { refuse_quantized(network.model.graph); });
  } else if (network.target->is_integer_only()) {
    throw input_error(
        "{}: has the scales of quantization-aware training, and {} needs its own; "
        "start from the float model",
        name, network.target->name);
  }
}

void require_layers(const quant::Network& network, const std::string& name) {
  if (!network.layers.empty()) return;
  const auto stores = [&](DataType type) {
    return std::ranges::contains(std::views::values(network.model.graph.constants), type,
                                 &Tensor::type);
  };
  for (const graph::Node& node : network.model.graph.nodes) {
    if (node.domain == "ai.onnx.ml" &&
        node.named({"LinearClassifier", "LinearRegressor", "SVMClassifier", "SVMRegressor",
                    "TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"}))
      throw input_error(
          "{}: its numbers are attributes of {}, not weights, and ONNX has no narrower type for "
          "those",
          name, node.op);
  }
  std::string cause = "has no float32 weights";
  if (stores(DataType::kDouble)) cause = "has float64 weights, not float32 ones";
  if (const std::optional<DataType> type = half_type(network.model.graph))
    cause = text("is in {}, and has a sequence or a map of that type among its inputs or outputs",
                 type == DataType::kHalf ? "fp16" : "bfloat16");
  throw input_error("{}: {}, so there is nothing to do; start from a float32 model", name, cause);
}

formats::Encodings round_layers(const quant::Network& network, const formats::SearchSpace& space,
                                quant::CalibrationOptions options, const Preparation& request,
                                const engine::Engine& engine, exec::Executor& executor,
                                exec::Warnings& warnings) {
  if (!request.data) return encode(network, space, no_statistics(network), executor);
  if (request.interface_ranges) options.tensors.merge(quant::float_interface(network.model.graph));
  options.ranges = !network.generates &&
                   (request.all_ranges || !space.formats_with(Arithmetic::kStaticInteger).empty());
  return calibrate_and_encode(network, space, *request.data, options, engine, executor, warnings);
}

/// Its graph is another than those that are deployed, or is fed in another way, so no tensor of it
/// can have a fixed range or type.
std::vector<formats::GraphFile> prepare_generator(const pipeline::FloatModel& source,
                                                  const Preparation& request,
                                                  quant::Network& network,
                                                  formats::SearchSpace& space) {
  network.generates = true;
  for (size_t i = 0; i < space.size(); ++i) {
    space.forbid_if(
        i, [](const FormatInfo& info) { return info.arithmetic == Arithmetic::kStaticInteger; },
        "no fixed range suits the tokens of a language model");
    // Such as the tables of rotary embeddings.
    if (network.layers[i].unknown_use)
      space.forbid_if(
          i, [](const FormatInfo& info) { return info.bits < 16; },
          "it may matter more on texts that are longer than the samples");
    if (source.has_graph_files())
      space.forbid_if(
          i, [](const FormatInfo& info) { return info.arithmetic == Arithmetic::kHalf; },
          "it is for a model of one graph");
  }
  std::vector<formats::GraphFile> files;
  for (graph::Model& model : source.normalized_graphs()) {
    graph::StoredForms stored = about(source.name(), [&] { return widen(model.graph); });
    quant::Network file = analyse_tied(std::move(model), {}, request).network;
    file.stored = std::move(stored);
    files.push_back(follow(std::move(file), network, space));
  }
  return files;
}

}  // namespace

bool stays_packed(const pipeline::FloatModel& source, const target::Target& target,
                  const engine::Engine& deployed) {
  return (source.driver() || is_heavy(source.tidied())) && deployed.traits().name == "ort" &&
         target.takes_everything() && target.has(formats::kPackedFallback);
}

formats::Prepared prepare(const pipeline::FloatModel& source, const Preparation& request,
                          const pipeline::Engines& engines, exec::Executor& executor,
                          exec::Warnings& warnings) {
  const engine::Engine& analyser = *engines.analyser;
  const std::vector<Tensors> feeds = checking_feeds(source, request.data);
  graph::Model model = checked_normal_form(source, request.data, feeds, analyser, warnings);
  std::set<std::string> kept = request.keep ? request.keep(model.graph) : std::set<std::string>();
  graph::StoredForms stored = about(source.name(), [&] { return widen(model.graph); });
  std::vector<results::Rewrite> rewrites;
  if (!source.driver())
    rewrites = fit_checked(model, source, request.target, kept, feeds, analyser, warnings);
  auto [network, space] =
      about(source.name(), [&] { return analyse_tied(std::move(model), kept, request); });
  if (const std::optional<DataType> half = half_type(source.tidied().graph))
    add_exact_halves(network.model.graph, *half, stored);
  // A target that takes no such format may have no Cast either.
  if (!request.target.has(formats::kSafestFormat))
    std::erase_if(stored, [](const auto& entry) { return entry.second.halves.defined(); });
  network.stored = std::move(stored);
  network.rewrites = std::move(rewrites);
  require_float_weights(network, source.name());
  require_layers(network, source.name());
  warn_of_foreign_nodes(network, space, warnings);

  std::vector<formats::GraphFile> files;
  if (source.driver()) {
    files = prepare_generator(source, request, network, space);
  } else if (const std::optional<Judging>& judging = request.judging) {
    if (request.data) {
      const std::vector<Reach> reach = reach_of_layers(network, *request.data, judging->searched,
                                                       judging->tested, analyser, executor);
      limit_unreached_layers(network, space, reach, warnings);
    }
    limit_unjudged_layers(network, space, *judging->task, judging->ranks_formats, warnings);
  }
  // Watching other tensors changes calibration's last digits, so choose them before restricting.
  const quant::CalibrationOptions calibration{
      request.method, quantizable_tensors(network, space.widest_static_plan())};
  if (request.restrict) request.restrict(network, space);

  formats::HalfNodes half_nodes =
      choose_half_nodes(network, space, request.data, analyser, executor);
  formats::Encodings encodings =
      round_layers(network, space, calibration, request, analyser, executor, warnings);
  encodings.half_nodes = std::move(half_nodes);
  formats::Prepared prepared{std::move(network), std::move(space), std::move(encodings),
                             std::move(files)};
  if (request.checks_kernels) forbid_unfused(prepared, *engines.deployed);
  choose_fusions(prepared, source, request, engines.searcher(), executor, warnings);
  return prepared;
}

}  // namespace onnxtune::tuning
