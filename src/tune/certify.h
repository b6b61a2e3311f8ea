#pragma once

#include <functional>
#include <optional>

#include "eval/memory.h"
#include "eval/shown_text.h"
#include "tasks/budget.h"
#include "tasks/changed_samples.h"
#include "tune/explore.h"

namespace onnxtune::tuning {

struct Shipped {
  size_t index = 0;
  tasks::Verdict verdict = tasks::Verdict::kFailed;
};

/// Tests a short list that was fixed beforehand, and is ordered from safest to boldest. Either way,
/// the chance of certifying a plan that is over budget is that of one test.
///
/// If it `needs_proof`, it goes up the list while plans are certified, and returns the last
/// of those; if there is none, the first, if its estimate holds.
///
/// Without, the boldest is expected to pass, and is then the only one tested. The others are
/// reserves. A second try spends the held-out data, so a reserve is never certified.
std::optional<Shipped> test_in_order(size_t count, bool needs_proof,
                                     const std::function<tasks::Verdict(size_t index)>& test);

/// One point, saved and tested on the held-out split.
struct Trial {
  size_t point = 0;
  std::vector<fs::path> files;
  std::string fingerprint;  ///< For the journal.
  size_t bytes = 0;
  tasks::Fidelity fidelity;
  std::optional<tasks::Fidelity> in_batches;  ///< Where they matter. The verdict is of both.
  tasks::Verdict verdict = tasks::Verdict::kFailed;
  tasks::ClassFigures classes;
  std::vector<tasks::ChangedSample> changed;
  std::vector<Tensors> changed_outputs;  ///< Of those samples, if they hold boxes, masks or tags.
  /// These are measured once a pick has chosen it.
  std::optional<eval::Latency> latency;
  std::map<Phase, eval::Latency> phases;  ///< Of a model that generates.
  std::optional<results::Assignment> assignment;
  std::optional<eval::Memory> memory;
  std::vector<eval::ShownText> changed_texts;  ///< Of the first of `changed`, if it gives text.
  std::string ruin;                            ///< See describe_ruin().
};

struct Picked {
  Pick pick = Pick::kSmallest;
  std::vector<Trial> trials;     ///< In the order in which they were tested.
  std::optional<Trial> shipped;  ///< Nothing if no plan passed.
};

/// About how long certify() takes once it must hurry.
double hurried_seconds(const engine::Session& float_session, const eval::Evaluator& evaluator,
                       const Goal& goal);

/// Tests each pick's short list on the held-out split. Files are saved in `staging`.
std::vector<Picked> certify(const formats::Prepared& model, const eval::Evaluator& evaluator,
                            const eval::Timer& timer, std::span<const Point> points,
                            const Goal& goal, const fs::path& staging, exec::Warnings& warnings);

}  // namespace onnxtune::tuning
