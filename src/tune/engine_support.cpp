#include "tune/engine_support.h"

#include "base/indices.h"
#include "eval/same_results.h"
#include "graph/save.h"
#include "tasks/signals.h"

namespace onnxtune::tuning {
namespace {

constexpr size_t kTrialSamples = 4;
/// Two engines round differently, but not by this much where the error already matters.
constexpr double kWorseByDb = 10;
constexpr double kHarmlessDb = 30;

double trial_db(const eval::Evaluator& evaluator, const engine::Session& session) {
  const data::Samples& search = evaluator.splits().search;
  const data::Samples& samples = search.empty() ? evaluator.splits().calibration : search;
  // One sample after the other, so that only one worker has to load the model.
  tasks::Scores scores;
  const size_t most = evaluator.engines().deployed->traits().emulated ? 1 : kTrialSamples;
  for (const size_t sample : std::span(samples).first(std::min(most, samples.size()))) {
    evaluator.executor().deadline().throw_if_stopped();
    scores.push_back(evaluator.probe_score(sample, evaluator.run(session, sample)));
  }
  return stats::to_db(noise_of(scores).worst);
}

/// Empty if the engine takes the plan. A refusal is not journalled, since its cause may pass.
std::string obstacle_to(const eval::Graphs& model, const eval::Evaluator& evaluator,
                        const engine::Session& deployed_float) {
  const auto& [deployed, analyser, timed] = evaluator.engines();
  double there = 0;
  try {
    there = evaluator.executor().remember("support/" + eval::fingerprint(model), [&] {
      return trial_db(evaluator, *evaluator.load(model, *deployed));
    });
  } catch (const EngineError& error) {
    // The format is only to blame if the engine still works.
    evaluator.run(deployed_float, evaluator.splits().calibration.front());
    return error.what();
  }
  if (there >= kHarmlessDb) return {};
  const double here = trial_db(evaluator, *evaluator.load(model, *analyser));
  if (there >= here - kWorseByDb) return {};
  return text("{} leaves {:.0f} dB with it, where {} leaves {:.0f}", deployed->traits().description,
              there, analyser->traits().description, here);
}

}  // namespace

void compare_float_models(const eval::Evaluator& evaluator, const engine::Session& deployed_float,
                          exec::Warnings& warnings) {
  const auto& [deployed, analyser, timed] = evaluator.engines();
  if (deployed->traits().stock || deployed->traits().emulated) return;
  const double decibels = evaluator.executor().remember(
      "support/float", [&] { return trial_db(evaluator, deployed_float); });
  if (decibels >= eval::kSameDb) return;
  warnings.warn(
      text("even the float model differs between {} and {} ({:.0f} dB), and that counts as error",
           deployed->traits().description, analyser->traits().description, decibels));
}

void drop_unsupported_formats(formats::Prepared& model, const eval::Evaluator& evaluator,
                              const engine::Session& deployed_float, exec::Warnings& warnings) {
  const auto& [deployed, analyser, timed] = evaluator.engines();
  if (deployed->traits().stock) return;
  std::vector<Format> formats = quantized_formats();
  std::erase_if(formats, [&](Format format) { return !model.space.any_allows(format); });
  evaluator.executor().begin_stage("trying the formats", formats.size());
  std::vector<std::string> obstacles(formats.size());
  evaluator.executor().map(
      {"formats", indices(formats.size()),
       [&](size_t i) {
         return exec::Record{obstacle_to(model.build_files(model.space.uniform_plan(formats[i])),
                                         evaluator, deployed_float)};
       },
       [&](size_t i, const exec::Record& record) { obstacles[i] = record.fields; }});
  for (size_t i = 0; i < formats.size(); ++i) {
    if (obstacles[i].empty()) continue;
    warnings.warn(text("{} is left out: {}", to_string(formats[i]), obstacles[i]));
    for (size_t layer = 0; layer < model.space.size(); ++layer)
      model.space.forbid(layer, formats[i], obstacles[i]);
  }
  if (!formats.empty() && !std::ranges::contains(obstacles, "")) {
    throw engine_error("{} takes none of the formats that were tried; @formats can ask for others",
                       deployed->traits().description);
  }
}

}  // namespace onnxtune::tuning
