#include "api/convert/proof.h"

#include <set>

#include "base/own_arrays.h"
#include "data/token_feed.h"
#include "graph/flow.h"
#include "tasks/budget.h"

namespace onnxtune::api {
namespace {

using results::Proof;

/// Sound conversions in float32 reach about 80 dB in a language model, and more in others.
constexpr double kFloatSqnr = 60;
constexpr double kHalfSqnr = 30;
/// Engines round ties in different ways, and each step that is off spreads.
constexpr double kQuantizedSqnr = 15;
constexpr size_t kFirstSamples = 4;
constexpr size_t kDataSamples = 32;
/// Each is hundreds of tokens, with a score for every word of the vocabulary.
constexpr size_t kGeneratorSamples = 4;

/// The source and one graph of the result.
struct Sides {
  Side source;
  Side result;
  std::string graph;
};

/// The result does not load, which is its fault and not ours.
struct Unloadable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string engine_in(const fs::path& python, SourceKind kind) {
  if (kind == SourceKind::kOnnx) return "ort";
  const engine::ModelKind own = engine::model_kind_named(to_string(kind)).value_or({});
  return text("{}:python={}", usual_engine(own), python.string());
}

/// Opens the sides of each check of a result.
class SideOpener {
 public:
  SideOpener(const Source& source, const ConvertedFiles& result, const ConvertOptions& options,
             exec::Context& context)
      : source_(&source), result_(&result), options_(&options), context_(&context) {
    if (source.is_module())
      module_engine_ = module_engine(source, python_for(result.route.steps.front()), context);
  }

  size_t checks() const { return std::max<size_t>(result_->notes.checks.size(), 1); }

  Sides open(size_t index, const DataOptions& data) const {
    if (!module_engine_) {
      const std::string spec = engine_in(python_for(result_->route.steps.front()), source_->kind);
      return with_shapes(
          {open_side({source_->path}, spec, data, *context_), open_result(result_->model(), {})});
    }
    ModuleCheck check = result_->notes.checks.at(index);
    const bool has_parts = result_->graphs.size() > 1;
    Side result = open_result(has_parts ? result_->folder / check.graph : result_->model(), data);
    // A language model that is given text is driven, and takes only the tokens.
    if (!result.model.model && result_->kind() == SourceKind::kOnnx)
      check.signature = result.model.signature.value_or(Signature());
    Side source = module_side(*module_engine_, check);
    source.data = result.data;
    ImageOptions& images = source.model.options.images = result.model.options.images;
    if (result_->kind() == SourceKind::kTflite && !images.preprocess && images.config.empty())
      images.config = result_->folder / "config.json";
    source.model.text = result.model.text;
    const std::string graph = check.graph + (check.title.empty() ? "" : ", " + check.title);
    return with_shapes({std::move(source), std::move(result), has_parts ? graph : ""});
  }

 private:
  Side open_result(const fs::path& path, const DataOptions& data) const {
    const ConverterNotes& notes = result_->notes;
    ComparedModel model{path};
    if (notes.inputs.size() > 1) model.inputs = notes.inputs;
    if (notes.outputs.size() > 1) model.interface.outputs = notes.outputs;
    const std::string& chosen = options_->common.engine;
    const std::string usual = engine_in(python_for(result_->route.steps.back()), result_->kind());
    try {
      Side side = open_side(model, chosen.empty() ? usual : chosen, data, *context_);
      side.session->load();
      return side;
    } catch (const EngineDown&) {
      throw;
    } catch (const EngineError& error) {
      throw Unloadable(error.what());
    }
  }

  Sides with_shapes(Sides sides) const {
    if (std::optional<Signature>& signature = sides.source.model.signature)
      signature->inputs = data::FreeAxes(signature->inputs).with_shapes(options_->shapes);
    return sides;
  }

  const Source* source_;
  const ConvertedFiles* result_;
  const ConvertOptions* options_;
  exec::Context* context_;
  std::optional<diffing::DiffEngine> module_engine_;
};

double default_sqnr(const Sides& sides, SourceKind kind) {
  // Only its ONNX form shows whether a .tflite file is quantized.
  const graph::Model* model =
      (kind == SourceKind::kTflite ? sides.result : sides.source).model.model;
  if (model && std::ranges::any_of(model->graph.nodes, graph::is_quantized)) return kQuantizedSqnr;
  const auto is_half = [](const ValueInfo& value) {
    return is_floating(value.type) && element_size(value.type) < sizeof(float);
  };
  const Signature signature = sides.source.model.signature.value_or(Signature());
  return std::ranges::any_of(signature.inputs, is_half) ||
                 std::ranges::any_of(signature.outputs, is_half)
             ? kHalfSqnr
             : kFloatSqnr;
}

class Prover {
 public:
  Prover(const Source& source, const ConvertedFiles& result, const ConvertOptions& options,
         results::Conversion& conversion, exec::Context& context)
      : source_(&source),
        result_(&result),
        options_(&options),
        conversion_(&conversion),
        context_(&context),
        hints_(result.notes.sizes) {}

  std::optional<TrialRules> run() {
    const SideOpener opener(*source_, *result_, *options_, *context_);
    conversion_->status = Proof::kAgrees;
    const bool is_proved = has_data() && try_data(opener.open(0, options_->data));
    for (size_t i = 0; i < opener.checks() && conversion_->status == Proof::kAgrees; ++i)
      try_sizes(opener.open(i, {}), is_proved && i == 0);
    return differing_;
  }

 private:
  bool has_data() const { return !options_->data.source.empty(); }

  TrialRules rules_for(const Sides& sides, DataOptions data) const {
    conversion_->source_engine = sides.source.engine.instance->traits().description;
    conversion_->engine = sides.result.engine.instance->traits().description;
    const double sqnr = options_->budget.min_sqnr.value_or(default_sqnr(sides, source_->kind));
    conversion_->min_sqnr = sqnr;
    return {.data = std::move(data),
            .budget = {.min_sqnr = sqnr},
            .may_change_layout = std::ranges::contains(result_->route.steps, Converter::kOnnx2tf)};
  }

  /// Returns whether the data could have shown a fault.
  bool try_data(const Sides& sides) {
    TrialRules rules = rules_for(sides, sides.source.data);
    rules.task = options_->task;
    if (tasks::has_limit(options_->budget)) rules.budget = options_->budget;
    rules.budget.confidence = options_->budget.confidence;
    if (!rules.data.samples && !tasks::limits_answers(rules.budget)) {
      const bool is_driven =
          source_->kind == SourceKind::kTransformers && !sides.result.model.model;
      rules.data.samples = is_driven ? kGeneratorSamples : kDataSamples;
    }
    exec::Warnings warnings([&](std::string_view message) {
      context_->warnings.warn(without_folder(std::string(message), result_->folder));
    });
    const TrialOutcome outcome = run_trial(sides.source, sides.result, rules, *context_, warnings);
    if (!outcome.refusal.empty()) throw input_error("does not run on @data: {}", outcome.refusal);
    record({.graph = sides.graph, .on_data = true}, outcome, rules, sides);
    data_sizes_ = data::FreeAxes(sides.source.inputs()).sizes_in(outcome.source_feed);
    for (const auto& [axis, size] : data_sizes_) hints_.try_emplace(axis, 1, size);
    return outcome.samples > 1 ? outcome.varies : !outcome.gives_nan;
  }

  /// Nothing if no samples of those sizes can be made.
  std::optional<TrialRules> made_up(const Sides& sides, const data::AxisSizes& sizes,
                                    size_t count) {
    const auto inputs = data::FreeAxes(sides.source.inputs()).at(sizes);
    if (!inputs) return std::nullopt;
    std::vector<Arrays> samples;
    try {
      while (samples.size() < count) {
        const uint64_t seed = context_->seed() * 1000 + drawn_++;
        samples.push_back(
            to_arrays(*inputs, data::token_feed(*inputs, seed, result_->notes.vocabulary)));
      }
    } catch (const InputError&) {
      return std::nullopt;
    }
    TrialRules rules = rules_for(sides, {.source = in_memory(samples), .independent = true});
    // Noise has no classes and no boxes, and its answers are ties.
    for (const ValueInfo& output : sides.source.model.signature.value_or(Signature()).outputs) {
      if (is_floating(output.type) || output.quantization)
        rules.task.roles[output.name] = Role::kValues;
    }
    return rules;
  }

  TrialOutcome run_made_up(const Sides& sides, const std::optional<TrialRules>& rules) const {
    if (!rules) return {.refusal = "its inputs are no numeric tensors of a known rank"};
    exec::Warnings unheard;
    return run_trial(sides.source, sides.result, *rules, *context_, unheard);
  }

  /// For made-up samples that differ at `sizes`, though the data agrees. Their values are only to
  /// blame if they differ at the data's sizes too; otherwise the sizes are.
  bool is_tipped_by_noise(const Sides& sides, const data::AxisSizes& sizes) {
    data::AxisSizes own;
    for (const auto& [axis, size] : sizes) {
      if (!data_sizes_.contains(axis)) return false;
      own[axis] = data_sizes_.at(axis);
    }
    return own == sizes || !run_made_up(sides, made_up(sides, own, kFirstSamples)).problem.empty();
  }

  /// Where the data has proved the values, made-up samples only count if they can tell.
  void try_sizes(const Sides& sides, bool is_proved) {
    const data::FreeAxes axes(sides.source.inputs());
    std::string refusal;
    for (const data::AxisSizes& first : axes.first_sizes(hints_)) {
      const std::optional<TrialRules> rules = made_up(sides, first, kFirstSamples);
      const TrialOutcome outcome = run_made_up(sides, rules);
      if (refusal.empty()) refusal = outcome.refusal;
      if (!rules || !outcome.refusal.empty()) continue;
      const bool heeds_values = !is_proved || !outcome.ran || outcome.problem.empty() ||
                                !is_tipped_by_noise(sides, first);
      if (heeds_values) record(trial_at(sides, axes, first), outcome, *rules, sides);
      if (conversion_->status != Proof::kAgrees) return;
      if (!is_proved && (!outcome.varies || outcome.gives_nan))
        return give_up("gives NaN, or the same outputs, for every made-up sample");
      if (!heeds_values)
        context_->warnings.warn(
            "the result differs on made-up samples, so at other sizes than the "
            "data's only the shapes of its outputs are compared");
      return try_other_sizes(sides, axes, first, heeds_values);
    }
    if (!is_proved) return give_up(text("runs on no made-up sample ({})", refusal));
    context_->warnings.warn(
        "the source runs on no made-up sample, so only the data's sizes are tried");
  }

  void try_other_sizes(const Sides& sides, const data::FreeAxes& axes, const data::AxisSizes& first,
                       bool heeds_values) {
    data::AxisSizes untried = first;
    for (const data::AxisSizes& sizes : axes.other_sizes(first, hints_)) {
      const std::optional<TrialRules> rules = made_up(sides, sizes, 1);
      TrialOutcome outcome = run_made_up(sides, rules);
      if (!rules || !outcome.refusal.empty()) continue;
      std::erase_if(untried, [&](const auto& axis) { return sizes.at(axis.first) != axis.second; });
      if (!heeds_values && outcome.ran) outcome = {.samples = outcome.samples};
      record(trial_at(sides, axes, sizes), outcome, *rules, sides);
      if (conversion_->status != Proof::kAgrees) return;
    }
    for (const auto& [axis, size] : untried) {
      if (!std::ranges::contains(conversion_->untried_axes, axes.title(axis)))
        conversion_->untried_axes.push_back(axes.title(axis));
    }
  }

  static results::ConversionTrial trial_at(const Sides& sides, const data::FreeAxes& axes,
                                           const data::AxisSizes& sizes) {
    results::ConversionTrial trial{sides.graph};
    for (const auto& [axis, size] : sizes) trial.sizes.set(axes.title(axis), size);
    return trial;
  }

  void record(results::ConversionTrial trial, const TrialOutcome& outcome, const TrialRules& rules,
              const Sides& sides) {
    trial.samples = outcome.samples;
    trial.sqnr_db = outcome.sqnr_db;
    trial.problem = outcome.problem;
    if (conversion_->trials.empty() && outcome.ran) {
      conversion_->bridges = outcome.bridges;
      conversion_->latency_ms =
          1000 * std::ranges::min(sides.result.session->repeat(outcome.feed, 3).seconds);
    }
    conversion_->trials.push_back(trial);
    if (outcome.problem.empty()) return;
    conversion_->status = Proof::kDiffers;
    conversion_->reason = text("{}, the result {}", place_of(trial), outcome.problem);
    if (outcome.ran) differing_ = rules;
  }

  /// "on made-up samples with batch 3".
  static std::string place_of(const results::ConversionTrial& trial) {
    std::vector<std::string> sizes;
    for (const auto& [axis, size] : trial.sizes) sizes.push_back(text("{} at {}", axis, size));
    return text("{}on {}{}{}", trial.graph.empty() ? "" : text("in {}, ", trial.graph),
                trial.on_data ? "the data" : "made-up samples", sizes.empty() ? "" : " with ",
                join(sizes, " and "));
  }

  void give_up(const std::string& how) {
    conversion_->status = Proof::kUnproved;
    conversion_->reason = text("the source {}, so nothing is proved; give @data{}", how,
                               has_data() ? " on which its outputs vary" : "");
  }

  const Source* source_;
  const ConvertedFiles* result_;
  const ConvertOptions* options_;
  results::Conversion* conversion_;
  exec::Context* context_;
  data::SizeHints hints_;
  data::AxisSizes data_sizes_;
  uint64_t drawn_ = 0;
  std::optional<TrialRules> differing_;
};

}  // namespace

std::optional<TrialRules> prove(const Source& source, const ConvertedFiles& result,
                                const ConvertOptions& options, results::Conversion& conversion,
                                exec::Context& context) {
  try {
    return Prover(source, result, options, conversion, context).run();
  } catch (const Unloadable& error) {
    conversion.status = Proof::kDiffers;
    conversion.reason = text("the result does not load: {}", error.what());
    return std::nullopt;
  }
}

bool agrees_in(const TrialRules& trial, const Source& source, const ConvertedFiles& result,
               const ConvertOptions& options, exec::Context& context) {
  try {
    const SideOpener opener(source, result, options, context);
    const Sides sides = opener.open(0, trial.data.source.path.empty() ? DataOptions() : trial.data);
    exec::Warnings unheard;
    const TrialOutcome outcome = run_trial(sides.source, sides.result, trial, context, unheard);
    return outcome.ran && outcome.problem.empty();
  } catch (const Unloadable&) {
    return false;
  }
}

}  // namespace onnxtune::api
