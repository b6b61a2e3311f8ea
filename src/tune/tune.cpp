#include "tune/tune.h"

#include "tune/engine_support.h"
#include "tune/stepwise.h"

namespace onnxtune::tuning {
namespace {

formats::Prepared prepare_for_search(const TuneJob& job, const eval::Evaluator& evaluator,
                                     const eval::Timer& timer, exec::Warnings& warnings) {
  Preparation request = job.preparation;
  request.threads = timer.threads();
  request.data = &evaluator.data();
  request.judging = {&evaluator.task(), evaluator.splits().search, evaluator.splits().held_out,
                     /*ranks_formats=*/true};
  request.tying.keeps_kernels = !job.goal.needs_size() ||
                                job.goal.strategy == Strategy::kStepwise ||
                                quant::computes_in_integers(job.goal.formats);
  const bool packed = stays_packed(job.source, request.target, *evaluator.engines().deployed);
  request.has_blocks = packed || std::ranges::any_of(job.goal.formats, quant::is_block);
  request.tying.keeps_kernels |= request.has_blocks;
  request.restrict = [&](const quant::Network& network, formats::SearchSpace& space) {
    const pipeline::Driver* driver = job.source.driver();
    const bool decodes = timer.phase() == Phase::kDecoding;
    restrict_formats(network, space, job.goal, job.name, packed,
                     driver && driver->has_encoder() && !decodes
                         ? network.decoding_layers()
                         : std::vector(space.size(), decodes));
  };
  formats::Prepared model =
      prepare(job.source, request, evaluator.engines(), evaluator.executor(), warnings);
  compare_float_models(evaluator, timer.float_session(), warnings);
  drop_unsupported_formats(model, evaluator, timer.float_session(), warnings);
  if (job.on_prepared) job.on_prepared();
  return model;
}

/// Whether `work` came to its end. From then on, the deadline only hurries what follows.
bool finishes(exec::Deadline& deadline, const std::function<void()>& work) {
  bool finished = true;
  try {
    work();
  } catch (const exec::Stopped&) {
    finished = false;
  }
  deadline.wind_down();
  return finished;
}

}  // namespace

Findings find_picks(const TuneJob& job, const eval::Evaluator& evaluator, const eval::Timer& timer,
                    exec::Warnings& warnings) {
  const Goal& goal = job.goal;
  Findings found{prepare_for_search(job, evaluator, timer, warnings)};
  auto& [model, sensitivity, points, picks, outlooks] = found;
  const bool finished = finishes(evaluator.executor().deadline(), [&] {
    points = {float_point(model, evaluator, goal)};
    // The stepwise strategy needs no sensitivity, so only the report waits for it.
    if (goal.strategy == Strategy::kStepwise)
      explore_stepwise(model, evaluator, timer, goal, points);
    sensitivity = measure_sensitivity(model, evaluator, goal.criteria.ranking());
    if (goal.strategy == Strategy::kGuided)
      outlooks = explore(model, evaluator, timer, *sensitivity, goal, points);
  });
  if (!finished) salvage(model, evaluator, timer, goal, points);
  picks = certify(model, evaluator, timer, points, goal, job.staging, warnings);
  return found;
}

}  // namespace onnxtune::tuning
