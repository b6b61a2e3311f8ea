#include "api/alike_ranks.h"
#include "api/command.h"
#include "api/run_folder.h"
#include "api/source_model.h"
#include "api/split_folder.h"
#include "api/tune_request.h"
#include "onnxtune/onnxtune.h"
#include "quant/fusion.h"
#include "quant/half_nodes.h"
#include "quant/prepare.h"
#include "report/summary.h"
#include "tune/reach.h"
#include "tune/support.h"

namespace onnxtune {
namespace {

/// Also withdraws a `fastest` that is only the float model, when the run has failed.
std::string settle_failure(Findings& findings, const TuneOptions& options, const Goal& goal,
                           bool stopped) {
  const std::string subject = text("{}: ", options.model.string());
  for (const Picked& picked : findings.picks) {
    if (picked.shipped) continue;
    for (Picked& other : findings.picks) {
      if (other.shipped && other.shipped->point == 0) other.shipped.reset();
    }
    if (stopped)
      return subject +
             "stopped before a model kept the budget; give it more time, and it carries on";
    const auto reshaped = [](const Point& point) { return point.tally.reshaped > 0; };
    const char* advice = goal.strategy == Strategy::kStepwise
                             ? "loosen it, or try --strategy guided, which mixes formats"
                             : "loosen it";
    const Guards guards = guards_for(goal.budget, findings.float_model);
    std::string limits = describe(goal.budget);
    if (guards.min_sqnr)
      limits += text("; by default --min-sqnr {:g} on the other outputs", *guards.min_sqnr);
    if (guards.min_unchanged && !goal.budget.min_agreement)
      limits += text("; by default --min-agreement {:g}% on ids", 100 * *guards.min_unchanged);
    if (std::ranges::any_of(findings.points, reshaped))
      advice = "its outputs change shape with small errors, so tune it without its final selection";
    return subject + text("no {} model keeps the budget ({}){}; {}",
                          picked.pick == Pick::kFastest ? "faster" : "smaller", limits,
                          picked.trials.empty() ? "" : " on the held-out samples", advice);
  }
  for (const Picked& picked : findings.picks) {
    if (!goal.budget.confidence || !picked.shipped ||
        picked.shipped->verdict == Verdict::kCertified)
      continue;
    const Tally& held_out = findings.float_model;
    const size_t needed = samples_needed(goal.budget, held_out);
    std::string advice = "give more samples, or loosen the budget";
    if (needed == SIZE_MAX) {
      advice = "no number of samples proves a budget of no loss";
    } else if (needed > held_out.samples) {
      advice = text("that takes at least {}", needed);
    }
    return subject + text("{} is not certified on {}; {}", to_string(picked.pick),
                          counted(held_out.samples, "held-out sample"), advice);
  }
  return {};
}

Result cut_short(const TuneOptions& options, const Context& context, std::string_view outcome) {
  const bool timed = context.executor.deadline().stop_reason() == StopReason::kTimeLimit;
  return stopped_result(context,
                        one_line(text("{}: {} {}", options.model.string(),
                                      timed ? "the time limit came" : "interrupted", outcome)));
}

void split_picks(SplitFolder& split, const Workbench& bench, const Findings& findings,
                 const fs::path& folder) {
  for (const Picked& picked : findings.picks) {
    if (!picked.shipped) continue;
    const Plan& plan = findings.points[picked.shipped->point].plan;
    split.add(folder / model_file_name(picked.pick), to_string(picked.pick), bench.build(plan),
              bench.network, place(bench.network, plan));
  }
  split.commit();
}

Result finish(const SourceModel& subject, const Workbench& bench, const Goal& goal,
              const TuneOptions& options, RunFolder& folder, std::optional<SplitFolder>& split) {
  Findings findings = search(bench, goal, folder.staging());
  const bool stopped = bench.context.executor.deadline().stop_reason() != StopReason::kNone;
  if (stopped && folder.holds_finished_run())
    return cut_short(options, bench.context,
                     "before the end, so the finished run in the folder is left as it is; "
                     "--overwrite replaces it");

  std::string failure = one_line(settle_failure(findings, options, goal, stopped));
  const auto is_shipped = [](const Picked& picked) { return picked.shipped.has_value(); };
  const bool replaces = !folder.has_models() || std::ranges::any_of(findings.picks, is_shipped);
  if (replaces) folder.warn_of_earlier_picks(findings);
  if (!replaces) failure += " (the earlier run in the folder is left as it is)";
  const RunRecord run{options, subject.file(), bench, goal, findings, failure};
  const Json record = run_json(run);
  if (replaces) folder.write(run, record);
  if (replaces && split) split_picks(*split, bench, findings, options.output);

  Result result{to_text(record), run_summary(record, options.output), failure};
  for (const Picked& picked : findings.picks) {
    if (picked.shipped) result.models.push_back(options.output / model_file_name(picked.pick));
  }
  return result;
}

/// Throws Stopped if that comes before there is a plan to measure.
Result tune_model(const TuneOptions& options, Context& context) {
  const Target target = open_target(options.target.name);
  SourceModel subject(options.model, options.interface, context);
  subject.require_float();
  subject.imitate(target);
  require_alike_ranks(context, subject.file().hash, std::array{&subject.engine()});
  const Engine& engine = subject.engine();
  const Engine& analyser = subject.analyser();
  std::unique_ptr<Session> float_session = subject.load(analyser, 1);
  const DeferredSession timed_float([&] { return subject.load(engine, options.common.threads); });
  const Dataset data(subject.data_options(options.data), subject.inputs(), context.seed(),
                     context.executor, context.warnings);
  const Splits& splits = data.splits();
  const Samples scored = scored_samples(splits, options);
  std::vector<fs::path> inputs = subject.files_read(&data);
  inputs.push_back(target.file);
  const bool leads = context.executor.team().leads();
  std::optional<RunFolder> folder;
  if (leads) {
    folder.emplace(options, run_identity(subject.file(), options.interface, data, target),
                   run_setting(data, engine, context), inputs, context);
  }

  bool searching = false;
  try {
    std::optional<SplitFolder> split;
    const bool segments = !options.target.split.empty();
    if (segments && leads)
      split.emplace(options.target.split, inputs, options.external_data, options.overwrite);
    Evaluator evaluator = subject.evaluator(*float_session, data, scored);
    if (options.budget.own_score)
      evaluator.add_own_score(*options.budget.own_score, subject.tidied().graph.outputs, scored);
    const Goal goal = settle_goal(options, evaluator, subject.file().bytes, context);
    if (folder) folder->claim_budget(goal.budget);
    const Session& deployed =
        engine.traits().stock ? *float_session : static_cast<const Session&>(timed_float);
    const double reserve =
        options.time_limit && leads ? hurried_seconds(deployed, data, goal, context) : 0;
    float_session.reset();

    Model model = subject.checked_normal_form(&data);
    std::set<std::string> kept = nodes_to_keep(model.graph, options.keep_float, context);
    Network network = subject.network(std::move(model), std::move(kept), target, segments);
    limit_unreached_layers(network, data, splits.search, splits.held_out, analyser, context);
    limit_unjudged_layers(network, evaluator.scoring(), /*searching=*/true, context);
    const Network unrestricted = network;
    restrict_formats(network, options, goal);
    choose_half_nodes(network, &data, analyser, context);
    const Encodings encodings =
        prepare(unrestricted, network, data, options.data.calibration_method, analyser, context);
    const Workbench bench{network, encodings, evaluator, engine, analyser, timed_float, context};
    forbid_unfused_int8(network, encodings, engine);
    compare_float_models(bench);
    drop_unsupported_formats(network, bench);

    searching = true;
    context.executor.deadline().reserve_time(reserve);
    if (folder) return finish(subject, bench, goal, options, *folder, split);
    search(bench, goal, TempFolder().path());
    return {};
  } catch (const Stopped&) {
    throw;
  } catch (...) {
    if (folder && !searching) folder->abandon();
    throw;
  }
}

}  // namespace

Result tune(const TuneOptions& options) {
  return carry_out(options.common, {options.mpi}, [&](Context& context) {
    check_tune_options(options);
    context.executor.deadline().limit_time(options.time_limit);
    try {
      return tune_model(options, context);
    } catch (const Stopped&) {
      return cut_short(options, context,
                       "before any plan was measured; give it more time, and it carries on");
    }
  });
}

}  // namespace onnxtune
