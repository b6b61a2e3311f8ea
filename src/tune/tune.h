#pragma once

#include "tune/certify.h"
#include "tune/explore.h"
#include "tune/prepare.h"

namespace onnxtune::tuning {

struct Findings {
  formats::Prepared model;
  std::optional<Sensitivity> sensitivity;  ///< Missing after an early stop.
  std::vector<Point> points;
  std::vector<Picked> picks;
  Outlooks outlooks;
};

struct TuneJob {
  const pipeline::FloatModel& source;
  std::string name;  ///< Of the model, as the user gave it.
  Goal goal;
  Preparation preparation;  ///< The goal adds its own restrictions, and the evaluator its samples.
  fs::path staging;         ///< Where the files of the picks are left.
  std::function<void()> on_prepared;
};

/// Finds and certifies the picks. If the deadline passes, they are the best of what was measured
/// until then; but before a plan can be built, it throws Stopped.
Findings find_picks(const TuneJob& job, const eval::Evaluator& evaluator, const eval::Timer& timer,
                    exec::Warnings& warnings);

}  // namespace onnxtune::tuning
