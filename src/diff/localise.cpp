#include "diff/localise.h"

#include "diff/faults.h"
#include "diff/gains.h"

namespace onnxtune::diffing {
namespace {

/// Noise that shrinks by this factor counts as gone, and noise that grows by it in one layer starts
/// there.
constexpr double kJump = 100;

/// The worst sample, and others spread evenly; those that disagree take up to half.
std::vector<size_t> choose_samples(const Agreement& agreement, size_t limit) {
  const size_t worst = agreement.worst_sample();
  std::vector<size_t> agreeing;
  std::vector<size_t> disagreeing;
  for (size_t i = 0; i < agreement.samples.size(); ++i) {
    if (i != worst) (agreement.samples[i].agrees ? agreeing : disagreeing).push_back(i);
  }
  std::vector<size_t> chosen{worst};
  const auto take = [&](const std::vector<size_t>& from, size_t most) {
    const size_t count = std::min(from.size(), most);
    for (size_t i = 0; i < count; ++i) chosen.push_back(from[i * from.size() / count]);
  };
  take(disagreeing, limit - 1 - std::min(agreeing.size(), limit / 2));
  take(agreeing, limit - chosen.size());
  std::ranges::sort(chosen);
  return chosen;
}

std::vector<std::string> names_in(const WatchedModel& model, const Segment& segment) {
  std::vector<std::string> names;
  for (const size_t node : segment.operations) names.push_back(model.node(node).name);
  return names;
}

/// The noise of the outputs while every step is exposed.
double watched_noise(const LinkedModels& models, const OutputBridge& bridge) {
  const auto [first, second] = bridge(models.first_trace.outputs, models.second_trace.outputs);
  double noise = 0;
  for (size_t i = 0; i < first.size(); ++i)
    noise = std::max(noise, tasks::difference_of(first[i], second[i]).ratio());
  return noise;
}

std::string cause_of(const Definition& definition, double noise) {
  if (definition.identical) return "it is defined alike on both sides, and gives another result";
  const double weights = definition.weights.value_or(tasks::Difference()).ratio();
  const bool is_edited = definition.change.starts_with("it differs in");
  if (!definition.rounds || is_edited || weights == 0 || weights * kJump > noise)
    return definition.change;
  return text(
      "it loses far more than its weights do ({:.0f} dB), so look at its ranges and its kernel",
      stats::to_db(weights));
}

class Localiser {
 public:
  Localiser(const Agreement& agreement, LinkedModels models, const LayerOptions& options,
            exec::Executor& executor)
      : agreement_(&agreement),
        models_(std::move(models)),
        options_(&options),
        executor_(&executor) {}

  Localisation run(const std::string& key) && {
    const std::string& refusal =
        models_.first.refusal().empty() ? models_.second.refusal() : models_.first.refusal();
    if (refusal.empty()) {
      measure(key);
    } else {
      result_.notes.push_back("an engine cannot show its layers, so only prefixes were tried: " +
                              refusal);
      describe_layers({.by_link = std::vector<std::vector<LayerError>>(models_.links.size())});
    }
    const double noise = agreement_->worst_noise();
    if (noise <= kSameNoise) return std::move(result_);

    const double watched = watched_noise(models_, agreement_->bridge);
    if (refusal.empty() && noise > kFloatNoise / kJump && watched < noise / kJump) {
      result_.notes.push_back(
          text("exposing the layers hides the difference ({:.0f} dB becomes {:.0f} dB), as when it "
               "comes from fusion, so prefixes of the graph were bisected",
               stats::to_db(noise), stats::to_db(watched)));
      bisect(std::max({noise / kJump / 10, 10 * watched, 10 * kSameNoise}), 1);
    }
    if (!result_.divergence && !faults_.empty()) blame_first_fault();
    if (!result_.divergence && noise > kFloatNoise && !explained_)
      bisect(std::min(noise / kJump, kFloatNoise), kJump);
    return std::move(result_);
  }

 private:
  void measure(const std::string& key) {
    const std::vector<size_t> chosen = choose_samples(*agreement_, options_->samples);
    LayerErrors errors = measure_layers(models_, chosen, key, *executor_);
    if (errors.samples.empty()) throw engine_error("no sample could be watched");
    if (errors.samples.size() < chosen.size()) {
      result_.notes.push_back(
          text("{} took other branches or failed, and are left out of the layers",
               counted(chosen.size() - errors.samples.size(), "sample")));
    }
    result_.has_own_errors = errors.problem.empty();
    if (!result_.has_own_errors)
      result_.notes.push_back("the layers cannot be run alone: " + errors.problem);
    describe_layers(std::move(errors));
    if (!result_.has_own_errors) return;

    std::vector<Definition> definitions;
    for (const ComparedLayer& layer : result_.layers) {
      definitions.push_back(layer.definition);
      own_.push_back(worst_own_error(layer.errors, result_.samples));
      explained_ = explained_ || own_.back().noise > kFloatNoise;
    }
    faults_ = find_faults(models_.links, definitions, own_, options_->min_sqnr);
    for (const size_t link : faults_) result_.layers[link].at_fault = true;
  }

  void describe_layers(LayerErrors errors) {
    result_.samples = std::move(errors.samples);
    for (size_t i = 0; i < models_.links.size(); ++i) {
      const Link& link = models_.links[i];
      const graph::Node& principal = principal_of(models_.first, link.first);
      result_.layers.push_back({principal.name, principal.op, names_in(models_.first, link.first),
                                names_in(models_.second, link.second),
                                models_.first_trace.steps[link.steps.first].shape(),
                                compare_definitions(models_, i), std::move(errors.by_link[i])});
    }
  }

  Divergence& blame(size_t link, size_t sample, double noise) {
    ComparedLayer& layer = result_.layers[link];
    const Definition& definition = layer.definition;
    layer.at_fault = true;
    return result_.divergence.emplace(link, models_.first.own_name(definition.path),
                                      definition.path, definition.op, cause_of(definition, noise),
                                      definition.before, layer.nodes, false, sample, noise);
  }

  void blame_first_fault() {
    const size_t link = faults_.front();
    const OwnError& error = own_[link];
    Divergence& found = blame(link, error.sample, error.noise);
    // The weights cannot show which side has the wrong gains.
    if (result_.layers[link].definition.weights.value_or(tasks::Difference()).ratio() >
        kGrossNoise / 10) {
      std::vector<std::string> names;
      for (const size_t other : givers_of_gains(models_, link)) {
        result_.layers[other].at_fault = true;
        names.push_back("'" + result_.layers[other].name + "'");
      }
      if (!names.empty())
        found.cause = text("its weights do not take off the gains of {}, so the fault may be there",
                           join_some(names));
    }
    if (!options_->reduce) return;
    std::optional<Trace> first = models_.first.watch(error.sample);
    std::optional<Trace> second = models_.second.watch(error.sample);
    if (first && second) {
      models_.first_trace = std::move(*first);
      models_.second_trace = models_.without_gains(std::move(*second));
    }
    reduce(link, std::min(error.pooled, 1.0) / kJump);
  }

  /// `jump` is how many times the noise must grow at the layer found.
  void bisect(double bound, double jump) {
    const std::optional<Onset> onset = bisect_prefixes(models_, bound, *executor_);
    if (!onset) return;
    const double noise = onset->difference.ratio();
    const Definition& definition = result_.layers[onset->worst].definition;
    const bool is_rounding =
        options_->min_sqnr ? stats::to_db(noise) >= *options_->min_sqnr
                           : definition.rounds &&
                                 is_within_precision(definition, noise, onset->difference.largest);
    explained_ = explained_ || is_rounding;
    if (is_rounding || noise < jump * onset->noise_before) return;
    Divergence& found = blame(onset->last, models_.sample, noise);
    found.bisected = true;
    reduce(onset->worst, std::max(bound, std::min(noise, 1.0) / kJump));
    if (!result_.reduction) return;
    found.nodes = result_.reduction->operations;
    if (found.nodes.size() > 1 && result_.layers[onset->last].definition.identical)
      found.cause = text("it gives another result when it runs together with {}",
                         join_some({found.nodes.begin(), found.nodes.end() - 1}));
    if (!options_->reduce) result_.reduction.reset();
  }

  void reduce(size_t link, double bound) {
    std::string problem = "no part disagrees when it runs alone";
    try {
      result_.reduction = reduce_to(models_, link, bound, *executor_);
    } catch (const EngineError& error) {
      problem = error.what();
    }
    if (!result_.reduction) result_.notes.push_back("the models could not be reduced: " + problem);
  }

  const Agreement* agreement_;
  LinkedModels models_;
  const LayerOptions* options_;
  exec::Executor* executor_;
  Localisation result_;
  std::vector<OwnError> own_;
  std::vector<size_t> faults_;
  bool explained_ = false;  ///< Some layer has an error of its own, which may be only rounding.
};

}  // namespace

Localisation localise(const Agreement& agreement, const BridgedDataset& samples,
                      const LayerOptions& options, exec::Executor& executor) {
  const MatrixCell& a = *agreement.first;
  const MatrixCell& b = *agreement.second;
  for (const DiffModel* model : {a.model, b.model}) {
    if (!model->model)
      return {text("{} is {}, and only ONNX shows its layers", model->name, describe(model->kind))};
  }
  const size_t sample = agreement.worst_sample();
  const auto watching = [&](size_t OutputPair::* side) {
    WatchedModel::Options chosen{.sample = sample, .tap_integers = a.model->hash != b.model->hash};
    for (const OutputPair& pair : agreement.bridge.pairs()) chosen.outputs.push_back(pair.*side);
    return chosen;
  };
  try {
    executor.begin_stage("matching layers", 1);
    const WatchedModel first(a, samples, watching(&OutputPair::first));
    const WatchedModel second(b, samples, watching(&OutputPair::second));
    LinkedModels models = link_models(first, second, sample, agreement.bridge);
    if (models.links.empty()) return {"the two have no layer in common"};
    return Localiser(agreement, std::move(models), options, executor)
        .run(a.key(samples) + b.key(samples));
  } catch (const Error& error) {
    return {error.what()};
  }
}

}  // namespace onnxtune::diffing
