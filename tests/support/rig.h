#pragma once

#include "support/models.h"
#include "tune/workbench.h"

namespace onnxtune::test {

/// A model of one input, calibrated and encoded on samples stacked along their first axis.
struct Rig {
  Rig(const Model& model, const Tensor& samples, const KeepFloat& keep = {});

  Model lowered(const Plan& plan) const { return bench.build(plan); }
  /// Of the worst output, on the held-out samples.
  double sqnr(const Plan& plan) const;
  /// The formats by name, with fp32 for the rest.
  Plan plan(const std::map<std::string, Format>& formats) const;

  TempFolder folder;
  std::function<bool()> should_stop;
  Context context;
  Network network;
  Dataset data;
  DeferredSession float_session;
  Evaluator evaluator;
  Encodings encodings;
  Workbench bench;
};

}  // namespace onnxtune::test
