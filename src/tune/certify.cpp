#include "tune/certify.h"

#include "formats/fusion.h"
#include "graph/pending_model.h"
#include "graph/save.h"
#include "tune/cost_model.h"

namespace onnxtune::tuning {
namespace {

using Test = std::function<tasks::Verdict(size_t index)>;

std::optional<Shipped> last_certified(size_t count, const Test& test) {
  std::optional<Shipped> shipped;
  for (size_t index = 0; index < count; ++index) {
    const tasks::Verdict verdict = test(index);
    if (verdict == tasks::Verdict::kFailed) break;
    if (verdict != tasks::Verdict::kCertified) return shipped.value_or(Shipped{index, verdict});
    shipped = {index, verdict};
  }
  return shipped;
}

std::optional<Shipped> boldest_or_reserve(size_t count, const Test& test) {
  tasks::Verdict at_best = tasks::Verdict::kCertified;
  for (size_t index = count; index-- > 0; at_best = tasks::Verdict::kEstimated) {
    const tasks::Verdict verdict = std::max(test(index), at_best);
    if (verdict != tasks::Verdict::kFailed) return Shipped{index, verdict};
  }
  return std::nullopt;
}

constexpr size_t kFloatPoint = 0;

/// Saves and tests each point once, however many picks list it.
class Examiner {
 public:
  Examiner(const formats::Prepared& model, const eval::Evaluator& evaluator,
           const eval::Timer& timer, std::span<const Point> points, const Goal& goal,
           fs::path staging, exec::Warnings& warnings)
      : model_(&model),
        evaluator_(&evaluator),
        timer_(&timer),
        points_(points),
        goal_(&goal),
        staging_(std::move(staging)),
        warnings_(&warnings) {}

  Picked examine(Pick pick, std::span<const size_t> list) {
    Picked picked{.pick = pick};
    const bool needs_proof = goal_->limits_accuracy && goal_->criteria.budget().confidence;
    if (list.size() > 1 && pick != Pick::kBest && evaluator_->executor().deadline().must_hurry()) {
      // One test only: of the boldest plan that is likely to pass.
      const auto is_safe = [&](size_t point) { return points_[point].budget_use <= kSafeTarget; };
      list = list.subspan(std::max<ptrdiff_t>(std::ranges::count_if(list, is_safe), 1) - 1, 1);
    }
    const auto shipped = test_in_order(list.size(), needs_proof, [&](size_t index) {
      // In a hurry, stop at the first certified plan. Reserves still run, as no plan has passed
      // yet.
      if (needs_proof && index > 0 && evaluator_->executor().deadline().must_hurry())
        return tasks::Verdict::kFailed;
      Trial& tried = picked.trials.emplace_back(trial(list[index]));
      if (pick == Pick::kBest) tried.verdict = within_limits(trial(list[index]));
      return tried.verdict;
    });
    if (!shipped) return picked;
    Trial& chosen = trial(list[shipped->index]);
    if (described_.insert(chosen.point).second) describe(chosen, pick);
    picked.shipped = chosen;
    picked.shipped->verdict = shipped->verdict;
    return picked;
  }

 private:
  /// Until the next call. A file that was tested is often timed next, and then loads only once.
  const eval::Candidate& loaded(const Trial& trial, int threads) {
    if (loaded_ && loaded_->fingerprint == trial.fingerprint && loaded_threads_ == threads)
      return *loaded_;
    loaded_threads_ = threads;
    const auto load = [this, files = trial.files, threads] {
      return evaluator_->load(files, threads);
    };
    // NOLINTNEXTLINE(modernize-make-unique): a session cannot be moved.
    loaded_.reset(new eval::Candidate{trial.fingerprint, engine::DeferredSession(load)});
    return *loaded_;
  }

  const eval::Latency& latency_of(Trial& trial, const eval::Candidate& candidate) const {
    if (trial.latency) return *trial.latency;
    if (!timer_->can_time())
      return trial.latency.emplace(tuning::latency_of(*model_, *timer_, points_[trial.point].plan));
    // No other decision depends on the time of a plan that computes in float.
    const bool decides =
        goal_->max_latency || quant::computes_in_integers(points_[trial.point].plan);
    return trial.latency.emplace(
        timer_->time(candidate, decides ? eval::Effort::kCareful : eval::Effort::kQuick));
  }

  /// Its verdict as `best`. The search's timing chose it, so another must confirm that.
  tasks::Verdict within_limits(Trial& trial) {
    if (!goal_->fits(trial.bytes)) return tasks::Verdict::kFailed;
    if (goal_->max_latency) {
      const eval::Latency& latency = latency_of(trial, loaded(trial, timer_->threads()));
      if (latency.ratio > goal_->latency_limit(latency.float_seconds))
        return tasks::Verdict::kFailed;
    }
    if (goal_->limits_accuracy) return trial.verdict;
    return trial.ruin.empty() ? tasks::Verdict::kMeasured : tasks::Verdict::kFailed;
  }

  /// What is only measured of a model that ships.
  void describe(Trial& trial, Pick pick) {
    exec::Executor& executor = evaluator_->executor();
    const engine::Engine& engine = *evaluator_->engines().deployed;
    warn_of_unfused(*model_, points_[trial.point].plan, engine, *warnings_);
    executor.begin_stage(text("timing {}", to_string(pick)), 1);
    const eval::Candidate& candidate = loaded(trial, timer_->threads());
    latency_of(trial, candidate);
    if (engine.traits().assigns_nodes) trial.assignment = candidate.session.assignment();
    executor.step();
    if (executor.deadline().must_hurry()) return;
    for (const Phase phase : {Phase::kPrompt, Phase::kDecoding}) {
      if (!timer_->phase() || !timer_->can_time()) break;
      trial.phases[phase] = phase == timer_->phase()
                                ? latency_of(trial, candidate)
                                : timer_->time(candidate, eval::Effort::kQuick, phase);
    }
    trial.changed_texts =
        shown_texts(*evaluator_, timer_->float_session(), candidate.session, trial.changed);
    candidate.session.unload();
    if (!timer_->can_time()) return;  // Nor is this machine's memory the device's.
    trial.memory = eval::measure_memory([&] { return evaluator_->load(trial.files, 1); }, engine,
                                        trial.fingerprint, executor);
  }

  Trial& trial(size_t point) {
    if (const auto found = trials_.find(point); found != trials_.end()) return found->second;
    const data::Samples& held_out = evaluator_->splits().held_out;
    evaluator_->executor().begin_stage(text("certifying plan {}", point), held_out.size());
    const eval::Graphs graphs = model_->build_files(points_[point].plan);
    Trial trial{.point = point, .fingerprint = "saved-" + eval::fingerprint(graphs)};
    for (const graph::Model& model : graphs) {
      trial.files.push_back(staging_ / text("{}-{}.onnx", point, trial.files.size()));
      graph::PendingModel saved(model, trial.files.back(), goal_->external_data);
      saved.commit();
      trial.bytes += saved.bytes();
    }
    const tasks::Criteria& criteria = goal_->criteria;
    const eval::Candidate& candidate = loaded(trial, 1);
    const tasks::Scores scores = evaluator_->score(candidate, held_out);
    trial.fidelity = evaluator_->scorer().measure(scores, criteria.confidence());
    trial.classes = evaluator_->scorer().by_class(scores);
    trial.changed =
        most_changed(scores, held_out, evaluator_->task(), criteria.limits_only_answers());
    if (evaluator_->task().detector || evaluator_->task().positions) {
      for (const tasks::ChangedSample& changed : trial.changed)
        trial.changed_outputs.push_back(evaluator_->run(candidate.session, changed.sample));
    }
    trial.verdict = criteria.judge(trial.fidelity);
    trial.ruin = describe_ruin(evaluator_->scorer(), scores, /*made_up=*/false);
    if (evaluator_->batches_matter(points_[point].plan)) {
      evaluator_->executor().begin_stage(text("certifying plan {} in batches", point),
                                         held_out.size());
      const tasks::Fidelity& in_batches = trial.in_batches.emplace(evaluator_->scorer().measure(
          evaluator_->score_in_batches(candidate, held_out), criteria.confidence()));
      trial.verdict = std::max(trial.verdict, criteria.judge(in_batches));
    }
    return trials_[point] = std::move(trial);
  }

  const formats::Prepared* model_;
  const eval::Evaluator* evaluator_;
  const eval::Timer* timer_;
  std::span<const Point> points_;
  const Goal* goal_;
  fs::path staging_;
  exec::Warnings* warnings_;
  std::map<size_t, Trial> trials_;
  std::set<size_t> described_;
  std::unique_ptr<eval::Candidate> loaded_;
  int loaded_threads_ = 0;
};

/// The search's quick timings are biased, since the best was chosen, so the careful one decides.
bool beats_float(const Picked& fastest, const Budget& budget) {
  return fastest.shipped && fastest.shipped->latency && fastest.shipped->latency->is_faster() &&
         (!budget.confidence || fastest.shipped->verdict == tasks::Verdict::kCertified);
}

}  // namespace

std::optional<Shipped> test_in_order(size_t count, bool needs_proof, const Test& test) {
  return needs_proof ? last_certified(count, test) : boldest_or_reserve(count, test);
}

double hurried_seconds(const engine::Session& float_session, const eval::Evaluator& evaluator,
                       const Goal& goal) {
  const data::Dataset& data = evaluator.data();
  const data::Samples& held_out = data.splits().held_out;
  const Tensors feed = data.feed(held_out.front());
  const double once =
      evaluator.source().driver()
          ? 2 * float_session.time(pipeline::Driver::timed_feed(feed, Phase::kBoth), 1)
          : float_session.time(feed, 2);
  const double test =
      once * static_cast<double>(held_out.size()) /
      static_cast<double>(evaluator.executor().jobs() * evaluator.executor().processes());
  const double timing = evaluator.engines().timed ? std::max(0.2, 25 * once) : 0;
  return (test + timing) * static_cast<double>(std::min<size_t>(goal.picks.size(), 2));
}

std::vector<Picked> certify(const formats::Prepared& model, const eval::Evaluator& evaluator,
                            const eval::Timer& timer, std::span<const Point> points,
                            const Goal& goal, const fs::path& staging, exec::Warnings& warnings) {
  Examiner examiner(model, evaluator, timer, points, goal, staging, warnings);
  std::vector<Picked> picks;
  for (const Pick pick : goal.picks) {
    Picked picked = examiner.examine(
        pick, pick == Pick::kBest ? best_within_limits(points, goal) : short_list(points, pick));
    if (pick == Pick::kFastest && !beats_float(picked, goal.criteria.budget())) {
      Picked in_float = examiner.examine(pick, std::span(&kFloatPoint, 1));
      picked.trials.push_back(in_float.trials.front());
      picked.shipped = std::move(in_float.shipped);
    }
    picks.push_back(std::move(picked));
  }
  return picks;
}

}  // namespace onnxtune::tuning
