#include "tune/support.h"

#include "base/indices.h"
#include "exec/context.h"
#include "graph/save.h"

namespace onnxtune {
namespace {

constexpr size_t kTrialSamples = 4;
/// Float arithmetic in another order stays well above this.
constexpr double kFaithfulDb = 60;
/// Two engines round differently, but not by this much where the error already matters.
constexpr double kWorseByDb = 10;
constexpr double kHarmlessDb = 30;

double trial_db(const Workbench& bench, const Session& session) {
  const Samples& search = bench.splits().search;
  const Samples& samples = search.empty() ? bench.splits().calibration : search;
  // One sample after the other, so that only one worker has to load the model.
  Scores scores;
  for (const size_t sample : std::span(samples).first(std::min(kTrialSamples, samples.size()))) {
    bench.context.executor.deadline().throw_if_stopped();
    scores.push_back(
        bench.evaluator.score(sample, session.run(bench.evaluator.data().feed(sample))));
  }
  return to_db(tally(scores).worst_noise);
}

/// Empty if the engine takes the plan. A refusal is not journalled, since its cause may pass.
std::string obstacle_to(const Workbench& bench, const Plan& plan) {
  const Model model = bench.build(plan);
  double there = 0;
  try {
    there = bench.context.executor.journal().remember("support/" + fingerprint(model), [&] {
      return trial_db(bench, *bench.engine.load(model, 1));
    });
  } catch (const EngineError& error) {
    // The format is only to blame if the engine still works.
    bench.float_session.run(bench.evaluator.data().feed(bench.splits().calibration.front()));
    return error.what();
  }
  if (there >= kHarmlessDb) return {};
  const double here = trial_db(bench, *bench.analyser.load(model, 1));
  if (there >= here - kWorseByDb) return {};
  return text("{} leaves {:.0f} dB with it, where {} leaves {:.0f}",
              bench.engine.traits().description, there, bench.analyser.traits().description, here);
}

}  // namespace

void compare_float_models(const Workbench& bench) {
  if (bench.engine.traits().stock) return;
  const double decibels = bench.context.executor.journal().remember(
      "support/float", [&] { return trial_db(bench, bench.float_session); });
  if (decibels >= kFaithfulDb) return;
  bench.context.warnings.warn(
      text("even the float model differs between {} and {} ({:.0f} dB), and that counts as error",
           bench.engine.traits().description, bench.analyser.traits().description, decibels));
}

void drop_unsupported_formats(Network& network, const Workbench& bench) {
  if (bench.engine.traits().stock) return;
  std::vector<Format> formats(kFormats.begin(), kFormats.end());
  std::erase_if(formats, [&](Format format) {
    return format == Format::kFp32 || !network.any_can_take(format);
  });
  bench.context.executor.begin_stage("trying the formats", formats.size());
  std::vector<std::string> obstacles(formats.size());
  bench.context.executor.map(
      {"formats", indices(formats.size()),
       [&](size_t i) { return Record{obstacle_to(bench, network.uniform_plan(formats[i]))}; },
       [&](size_t i, const Record& record) { obstacles[i] = record.fields; }});
  for (size_t i = 0; i < formats.size(); ++i) {
    if (obstacles[i].empty()) continue;
    bench.context.warnings.warn(text("{} is left out: {}", to_string(formats[i]), obstacles[i]));
    for (Layer& layer : network.layers) layer.forbid(formats[i], obstacles[i]);
  }
  if (!formats.empty() && !std::ranges::contains(obstacles, "")) {
    throw engine_error("{} takes none of the formats that were tried; --formats can ask for others",
                       bench.engine.traits().description);
  }
}

}  // namespace onnxtune
