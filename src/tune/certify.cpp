#include "tune/certify.h"

#include "exec/team.h"
#include "graph/pending_model.h"
#include "graph/save.h"
#include "quant/fusion.h"
#include "tune/sequence.h"

namespace onnxtune {
namespace {

constexpr size_t kFloatPoint = 0;

/// Saves and tests each point once, however many picks list it.
class Examiner {
 public:
  Examiner(const Workbench& bench, std::span<const Point> points, const Goal& goal,
           fs::path staging)
      : bench_(&bench),
        points_(points),
        budget_(goal.budget),
        external_data_(goal.external_data),
        staging_(std::move(staging)) {}

  Picked examine(Pick pick, std::span<const size_t> list) {
    Picked picked{.pick = pick};
    if (list.size() > 1 && bench_->context.executor.deadline().must_hurry()) {
      // One test only: of the boldest plan that is likely to pass.
      const auto is_safe = [&](size_t point) { return points_[point].budget_use <= kSafeTarget; };
      list = list.subspan(std::max<ptrdiff_t>(std::ranges::count_if(list, is_safe), 1) - 1, 1);
    }
    const auto shipped = test_in_order(list.size(), budget_, [&](size_t index) {
      // With no pass in hand, a reserve is worth the wait.
      if (budget_.confidence && index > 0 && bench_->context.executor.deadline().must_hurry())
        return Verdict::kFailed;
      return picked.trials.emplace_back(trial(list[index])).verdict;
    });
    if (!shipped) return picked;
    Trial& chosen = trial(list[shipped->index]);
    if (!chosen.latency) {
      warn_of_unfused(bench_->network, bench_->encodings, points_[chosen.point].plan,
                      bench_->engine, bench_->context);
      bench_->context.executor.begin_stage(text("timing {}", to_string(pick)), 1);
      // Nothing hangs on the time of a plan that computes in float.
      const bool decides = computes_in_integers(points_[chosen.point].plan);
      chosen.latency = bench_->time(saved_candidate(chosen, bench_->context.options.threads),
                                    decides ? Effort::kCareful : Effort::kQuick);
      bench_->context.executor.step();
    }
    picked.shipped = chosen;
    picked.shipped->verdict = shipped->verdict;
    return picked;
  }

 private:
  Candidate saved_candidate(const Trial& trial, int threads) const {
    return {trial.fingerprint, DeferredSession([this, file = trial.file, threads] {
              return bench_->engine.load(file, threads);
            })};
  }

  Trial& trial(size_t point) {
    if (const auto found = trials_.find(point); found != trials_.end()) return found->second;
    const Samples& held_out = bench_->splits().held_out;
    bench_->context.executor.begin_stage(text("certifying plan {}", point), held_out.size());
    Trial trial{.point = point, .file = staging_ / text("{}.onnx", point)};
    const Model model = bench_->build(points_[point].plan);
    trial.fingerprint = "saved-" + fingerprint(model);
    PendingModel saved(model, trial.file, external_data_);
    saved.commit();
    trial.bytes = saved.bytes();
    const Scores scores = bench_->score(saved_candidate(trial, 1), held_out);
    trial.fidelity = measure_fidelity(scores, bench_->evaluator.labels(),
                                      budget_.confidence.value_or(kDefaultConfidence));
    trial.changed =
        most_changed(scores, held_out, bench_->evaluator,
                     limits_only_answers(budget_) ? ErrorKind::kDivergence : ErrorKind::kNoise);
    trial.verdict = judge(trial.fidelity, budget_);
    return trials_[point] = std::move(trial);
  }

  const Workbench* bench_;
  std::span<const Point> points_;
  Budget budget_;
  bool external_data_;
  fs::path staging_;
  std::map<size_t, Trial> trials_;
};

/// The search's timings were quick, and chosen for being good. The careful one decides.
bool beats_float(const Picked& fastest, const Budget& budget) {
  return fastest.shipped && fastest.shipped->latency && fastest.shipped->latency->is_faster() &&
         (!budget.confidence || fastest.shipped->verdict == Verdict::kCertified);
}

}  // namespace

double hurried_seconds(const Session& float_session, const Dataset& data, const Goal& goal,
                       const Context& context) {
  const Samples& held_out = data.splits().held_out;
  const double once = float_session.time(data.feed(held_out.front()), 2);
  const double test = once * static_cast<double>(held_out.size()) /
                      static_cast<double>(context.executor.jobs() * context.executor.team().size());
  const double timing = std::max(0.2, 25 * once);
  return (test + timing) * static_cast<double>(std::min<size_t>(goal.picks.size(), 2));
}

std::vector<Picked> certify(const Workbench& bench, std::span<const Point> points, const Goal& goal,
                            const fs::path& staging) {
  Examiner examiner(bench, points, goal, staging);
  std::vector<Picked> picks;
  for (const Pick pick : goal.picks) {
    Picked picked = examiner.examine(pick, short_list(points, pick));
    if (pick == Pick::kFastest && !beats_float(picked, goal.budget)) {
      Picked in_float = examiner.examine(pick, std::span(&kFloatPoint, 1));
      picked.trials.push_back(in_float.trials.front());
      picked.shipped = std::move(in_float.shipped);
    }
    picks.push_back(std::move(picked));
  }
  return picks;
}

}  // namespace onnxtune
