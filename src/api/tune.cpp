#include <chrono>

#include "api/run_folder.h"
#include "api/subject.h"
#include "onnxtune/onnxtune.h"
#include "quant/fusion.h"
#include "quant/half_nodes.h"
#include "report/summary.h"
#include "search/reach.h"

namespace onnxtune {
namespace {

/// The user's budget, once it is known to apply to this model and data; or the default.
Budget settle_budget(const TuneOptions& options, const Evaluator& evaluator, Context& context) {
  Budget budget = options.budget;
  const std::string& problem = evaluator.label_problem();
  const bool labelled = evaluator.labels() == Labels::kPresent;
  const Classifier& classifier = evaluator.classifier();
  if ((budget.min_agreement || budget.max_accuracy_drop) && !classifier.output) {
    throw input_error(
        "{}: {}, so there is no top-1 to keep; use --min-sqnr or --min-cosine, or name the class "
        "scores with --outputs",
        options.model.string(), classifier.problem);
  }
  if (budget.max_accuracy_drop && !labelled) {
    if (problem.empty()) throw input_error("--max-accuracy-drop needs labels; give --labels");
    throw input_error("--max-accuracy-drop cannot use these labels: {}", problem);
  }
  if (!problem.empty()) context.warn("the labels are not used: " + problem);
  if (has_limit(budget)) return budget;
  if (labelled || classifier.gives_probabilities) {
    budget.min_agreement = 0.98;
  } else {
    budget.min_sqnr = 30;
  }
  return budget;
}

std::vector<Pick> settle_picks(std::vector<Pick> picks) {
  if (picks.empty()) return {Pick::kSmallest, Pick::kFastest, Pick::kBalanced};
  std::ranges::sort(picks);
  picks.erase(std::ranges::unique(picks).begin(), picks.end());
  return picks;
}

Samples scored_samples(const Splits& splits, const TuneOptions& options) {
  if (splits.calibration.empty() || splits.search.empty() || splits.held_out.empty()) {
    throw input_error(
        "{}: too few distinct samples; calibration, search and the held-out test each "
        "need their own, and a few hundred in all is a good start",
        options.data.path.string());
  }
  Samples samples = splits.search;
  samples.insert(samples.end(), splits.held_out.begin(), splits.held_out.end());
  return samples;
}

/// Forbids the formats that this run has no use for.
void restrict_formats(Network& network, const TuneOptions& options, const Goal& goal) {
  const auto allowed = [&](Format format) {
    return options.formats.empty() || std::ranges::contains(options.formats, format);
  };
  for (Layer& layer : network.layers) {
    for (const Format format : kFormats) {
      if (format != Format::kFp32 && !allowed(format))
        layer.forbid(format, "--formats leaves it out");
    }
    if (layer.can_take(Format::kW16))
      layer.forbid(Format::kFp16, "w16 is as small, and no slower on a CPU");
    if (!goal.needs_speed() && layer.can_take(Format::kW8)) {
      layer.forbid(Format::kInt8, "for size alone, w8 is better");
      layer.forbid(Format::kInt8Dynamic, "for size alone, w8 is better");
    }
    if (layer.op == "Conv" && options.formats.empty())
      layer.forbid(Format::kInt8Dynamic, "its kernel is slower than float");
  }
  const auto convertible = [](const Layer& layer) {
    return std::ranges::count(layer.obstacles.values, "") > 1;
  };
  if (std::ranges::none_of(network.layers, convertible)) {
    const Layer& first = network.layers.front();
    throw input_error("{}: no layer is left to convert; for '{}', {}", options.model.string(),
                      first.id,
                      first.obstacles[options.formats.empty() || options.formats[0] == Format::kFp32
                                          ? Format::kW8
                                          : options.formats[0]]);
  }
}

/// Also withdraws a `fastest` that is only the float model, when the run has failed.
std::string settle_failure(Findings& findings, const TuneOptions& options, const Goal& goal) {
  const std::string subject = text("{}: ", options.model.string());
  for (const Picked& picked : findings.picks) {
    if (picked.shipped) continue;
    for (Picked& other : findings.picks) {
      if (other.shipped && other.shipped->point == 0) other.shipped.reset();
    }
    const auto reshaped = [](const Point& point) { return point.tally.reshaped > 0; };
    const char* advice =
        std::ranges::any_of(findings.points, reshaped)
            ? "its outputs change shape with small errors, so tune it without its final selection"
            : "loosen it";
    return subject + text("no {} model keeps the budget ({}){}; {}",
                          picked.pick == Pick::kFastest ? "faster" : "smaller",
                          describe(goal.budget),
                          picked.trials.empty() ? "" : " on the held-out samples", advice);
  }
  for (const Picked& picked : findings.picks) {
    if (!goal.budget.confidence || !picked.shipped ||
        picked.shipped->verdict == Verdict::kCertified)
      continue;
    const Tally& held_out = findings.float_model;
    const size_t needed = samples_needed(goal.budget, held_out.answers / held_out.samples);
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

}  // namespace

Result tune(const TuneOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  validate(options.budget);
  if (options.data.path.empty() || options.data.random)
    throw input_error("tune needs samples; give --data");
  if (options.output.empty()) throw input_error("tune needs a folder for its results; give -o");
  Context context(options.run);
  const Subject subject(options.model, options.interface, context);
  subject.require_float();
  const Engine& engine = subject.engine();
  std::unique_ptr<Session> float_session = subject.load(1);

  const Dataset data(subject.data_options(options.data), subject.inputs(), context);
  const Samples scored = scored_samples(data.splits(), options);
  const Evaluator evaluator = subject.evaluator(*float_session, data, scored);
  float_session.reset();
  Model model = subject.checked_normal_form(&data);
  const Goal goal{.budget = settle_budget(options, evaluator, context),
                  .picks = settle_picks(options.picks),
                  .float_bytes = subject.file().bytes,
                  .external_data = options.external_data};
  const RunFolder folder(options,
                         run_identity(subject.file(), options.interface, data, goal.budget),
                         subject.files_read(&data));

  std::set<std::string> kept = nodes_to_keep(model.graph, options.keep_float, context);
  Network network = subject.network(std::move(model), std::move(kept));
  limit_unreached_layers(network, data, data.splits().search, data.splits().held_out, engine,
                         context);
  Statistics statistics = calibrate(network, data, engine, context);
  restrict_formats(network, options, goal);
  choose_half_nodes(network, &data, engine, context);
  const Encodings encodings = encode(network, std::move(statistics), context);
  forbid_unfused_int8(network, encodings, engine);

  const DeferredSession timed_float([&] { return subject.load(options.run.threads); });
  subject.release_weights();
  const Workbench bench{network, encodings, evaluator, engine, timed_float, context};
  const TempFolder staging;
  Findings findings = search(bench, goal, staging.path());

  const std::string failure = one_line(settle_failure(findings, options, goal));
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const RunRecord run{options, subject.file(), bench, goal, findings, failure, elapsed.count()};
  const Json record = run_json(run);
  folder.write(run, record);
  Result result{to_text(record), run_summary(record, options.output), failure};
  for (const Picked& picked : findings.picks) {
    if (picked.shipped) result.models.push_back(options.output / model_file_name(picked.pick));
  }
  return result;
}

}  // namespace onnxtune
