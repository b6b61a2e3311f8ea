#pragma once

#include "tasks/budget.h"
#include "tasks/changed_samples.h"
#include "tune/explore.h"

namespace onnxtune {

/// One point, saved and tested on the held-out split.
struct Trial {
  size_t point = 0;
  fs::path file;
  std::string fingerprint;  ///< For the journal.
  size_t bytes = 0;
  Fidelity fidelity;
  Verdict verdict = Verdict::kFailed;
  std::vector<ChangedSample> changed;
  std::optional<Latency> latency;  ///< Once a pick has chosen it.
};

struct Picked {
  Pick pick = Pick::kSmallest;
  std::vector<Trial> trials;     ///< In the order in which they were tested.
  std::optional<Trial> shipped;  ///< Nothing if no plan passed.
};

/// About how long certify() takes once it must hurry.
double hurried_seconds(const Session& float_session, const Evaluator& evaluator, const Goal& goal);

/// Tests each pick's short list on the held-out split. Files are saved in `staging`.
std::vector<Picked> certify(const Prepared& model, const Evaluator& evaluator, const Timer& timer,
                            std::span<const Point> points, const Goal& goal,
                            const fs::path& staging, Warnings& warnings);

}  // namespace onnxtune
