#include "api/alike_ranks.h"
#include "api/command.h"
#include "api/run_folder.h"
#include "api/source_model.h"
#include "api/split_folder.h"
#include "api/tune_failure.h"
#include "api/tune_request.h"
#include "exec/team.h"
#include "onnxtune/onnxtune.h"
#include "quant/device.h"
#include "report/summary.h"
#include "tasks/label_check.h"

namespace onnxtune::api {
namespace {

TuneResult cut_short(const TuneOptions& options, const exec::Context& context,
                     std::string_view outcome) {
  const bool timed = context.executor.deadline().stop_reason() == exec::StopReason::kTimeLimit;
  return {stopped_result(context,
                         one_line(text("{}: {} {}", options.model.string(),
                                       timed ? "the time limit came" : "interrupted", outcome)))};
}

void split_picks(SplitFolder& split, const FinishedRun& run) {
  const tuning::Findings& findings = run.findings;
  const formats::Prepared& model = findings.model;
  for (const tuning::Picked& picked : findings.picks) {
    if (!picked.shipped) continue;
    const quant::Plan& plan = findings.points[picked.shipped->point].plan;
    split.add(run.options.output / model_file_name(picked.pick, run.layout), to_string(picked.pick),
              model.build(plan), model.network, placement_of(model.network, plan));
  }
  split.commit();
}

tasks::SampleCount count_held_out(const eval::Evaluator& evaluator) {
  const tasks::Scores scores = evaluator.float_scores(evaluator.splits().held_out);
  const tasks::Scores distinct = without_copies(scores).value_or(scores);
  return evaluator.scorer().count(distinct.empty() ? scores : distinct);
}

void warn_of_few_samples(const tasks::Criteria& criteria, const tasks::SampleCount& held_out,
                         const DataOptions& options, const data::Dataset& data,
                         exec::Warnings& warnings) {
  const size_t needed = criteria.samples_needed(held_out);
  if (needed <= held_out.samples) return;
  std::string enough = "no number of samples proves a budget of no loss";
  if (needed != SIZE_MAX) {
    enough = text("that takes at least {}", needed);
    // Near-copies are taken to stay as common as they are.
    const size_t with_copies = needed * data.splits().held_out.size() / held_out.samples;
    if (options.holdout_data.empty() && options.calibration_data.empty())
      enough += text(", or {} samples in all", data::samples_for_held_out(with_copies));
  }
  warnings.warn(text("{} cannot certify the budget, so the result will be an estimate; {}",
                     counted(held_out.samples, "held-out sample"), enough));
}

std::optional<eval::Memory> float_memory(const eval::Evaluator& evaluator,
                                         const eval::Timer& timer) {
  if (evaluator.executor().deadline().must_hurry() || !timer.can_time()) return std::nullopt;
  timer.unload();
  const engine::Engine& engine = *evaluator.engines().deployed;
  return eval::measure_memory([&] { return evaluator.source().load(engine, 1); }, engine, "float",
                              evaluator.executor());
}

void warn_of_load_memory(const TuneResult& result, const tuning::TuneJob& job,
                         exec::Warnings& warnings) {
  if (!is_heavy(job.source.tidied())) return;
  for (const auto& [name, pick] : result.picks) {
    if (pick.memory && result.float_memory && pick.point != 0U &&
        pick.memory->peak > result.float_memory->peak)
      warnings.warn(text("{} takes {} to load, and the float model {}", name,
                         byte_count(pick.memory->peak), byte_count(result.float_memory->peak)));
  }
}

TuneResult finish(tuning::Findings findings, const tuning::TuneJob& job,
                  const eval::Evaluator& evaluator, const eval::Timer& timer,
                  const tasks::SampleCount& held_out, std::optional<eval::Memory> float_memory,
                  const TuneOptions& options, RunFolder& folder, std::optional<SplitFolder>& split,
                  exec::Context& context) {
  const tuning::Explanations layers = explain_picks(findings, evaluator, timer, context.warnings);
  const bool stopped = context.executor.deadline().stop_reason() != exec::StopReason::kNone;
  if (stopped && folder.holds_finished_run())
    return cut_short(options, context,
                     text("before the end, so the finished run in the folder is left as it is; "
                          "@overwrite replaces it"));

  std::string failure = one_line(failure_of(findings, options, job.goal, held_out, stopped));
  const auto is_shipped = [](const tuning::Picked& picked) { return picked.shipped.has_value(); };
  const bool replaces = !folder.has_models() || std::ranges::any_of(findings.picks, is_shipped);
  if (replaces) folder.warn_of_earlier_picks(findings);
  if (!replaces) failure += " (the earlier run in the folder is left as it is)";
  const FinishedRun run{options, job.source.file(), evaluator,      job.goal, findings,
                        layers,  held_out,          folder.layout()};
  TuneResult result = tune_result(run, context);
  if (float_memory) result.float_memory = {float_memory->loaded, float_memory->peak};
  warn_of_load_memory(result, job, context.warnings);
  result.failure = failure;
  finish_result(result, context);
  if (replaces) folder.write(run, result);
  if (replaces && split) split_picks(*split, run);
  result.summary = reporting::run_summary(result, options.output);
  return result;
}

/// Throws Stopped if that comes before there is a plan to measure.
TuneResult tune_model(const TuneOptions& given, exec::Context& context) {
  const target::Target target = target_for(given.target, given.common);
  SourceModel source = SourceModel::of_any_kind(given.model, given.interface, context);
  TuneOptions options = given;  // The results repeat `given`, which names no file of a cache.
  options.data = source.data_options(given.data);
  source.drive_if_generator(options.data, !options.task.roles.empty() || options.budget.own_score);
  const pipeline::Engines engines =
      pipeline::engines_for(source, target, source.start_engine(), context.warnings);
  if (!engines.timed && options.max_latency && !options.max_latency->is_ratio) {
    throw input_error("{} cannot be timed here, so @max-latency must be a ratio, such as 0.5x",
                      target.name);
  }
  const std::optional<ModelFolder> layout =
      copy_layout(source.folder(), target, std::nullopt, options.external_data);
  require_alike_ranks(context, source.file().hash, std::array{engines.deployed.get()});
  std::unique_ptr<engine::Session> reference = source.load(*engines.analyser, 1);
  const data::Dataset data(options.data, source.inputs(), context.seed(), context.executor,
                           context.warnings, pipeline::runner(*reference));
  const data::Samples scored = scored_samples(data.splits(), options);
  std::vector<fs::path> inputs = source.files_read(&data);
  inputs.push_back(target.file);
  // Only the first rank writes.
  std::optional<RunFolder> folder;
  if (context.executor.team().leads())
    folder.emplace(given,
                   RunInputs{source.file(), layout, data, target, *engines.deployed,
                             source.text_rules_hash(options.data)},
                   inputs, context);

  bool searching = false;
  try {
    std::optional<SplitFolder> split;
    if (folder && !options.target.split.empty())
      split.emplace(options.target.split, inputs, options.external_data, options.overwrite);
    const eval::Evaluator evaluator(
        {source, data, engines, tasks::task_hints(options.task, options.data, options.budget)},
        *reference, scored, context.executor, context.warnings);
    const eval::Timer timer(source, evaluator, options.common.threads, options.speed_of);
    const tuning::Goal goal = goal_for(options, source, evaluator.task());
    warn_of_labels(evaluator.task(), context.warnings);
    if (folder) folder->claim_budget(goal, scoring_result(evaluator.task()));
    const tasks::SampleCount held_out = count_held_out(evaluator);
    if (goal.limits_accuracy)
      warn_of_few_samples(goal.criteria, held_out, options.data, data, context.warnings);
    const engine::Session& deployed =
        engines.deployed->traits().stock ? *reference : timer.float_session();
    const double reserve =
        options.time_limit && folder ? hurried_seconds(deployed, evaluator, goal) : 0;
    reference.reset();

    std::optional<TempFolder> scratch;
    const tuning::TuneJob job{source,
                              options.model.string(),
                              goal,
                              preparation_for(target, options.target, options.keep_float,
                                              options.data.calibration_method, context.warnings),
                              folder ? folder->staging() : scratch.emplace().path(),
                              [&] {
                                searching = true;
                                context.executor.deadline().reserve_time(reserve);
                              }};
    tuning::Findings findings = find_picks(job, evaluator, timer, context.warnings);
    const std::optional<eval::Memory> memory = float_memory(evaluator, timer);
    return folder ? finish(std::move(findings), job, evaluator, timer, held_out, memory, given,
                           *folder, split, context)
                  : TuneResult();
  } catch (const exec::Stopped&) {
    throw;
  } catch (...) {
    if (folder && !searching) folder->abandon();
    throw;
  }
}

}  // namespace
}  // namespace onnxtune::api

namespace onnxtune {

TuneResult tune(const TuneOptions& options) {
  return api::carry_out(options.common, {options.mpi}, [&](exec::Context& context) {
    api::check_tune_options(options);
    context.executor.deadline().limit_time(options.time_limit);
    try {
      return api::tune_model(options, context);
    } catch (const exec::Stopped&) {
      return api::cut_short(options, context,
                            "before any plan was measured; give it more time, and it carries on");
    }
  });
}

}  // namespace onnxtune
