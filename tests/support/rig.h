#pragma once

#include "exec/context.h"
#include "support/models.h"
#include "tune/tune.h"

namespace onnxtune::test {

/// A model of one input, prepared in every format on samples stacked along their first axis.
struct Rig {
  Rig(const graph::Model& graph, const Tensor& samples, const KeepFloat& keep = {});

  graph::Model lowered(const quant::Plan& plan) const { return model.build(plan); }
  /// Of the worst output, on the held-out samples.
  double sqnr(const quant::Plan& plan) const;
  /// The formats by name, with fp32 for the rest.
  quant::Plan plan(const std::map<std::string, Format>& formats) const;

  TempFolder folder;
  std::function<bool()> should_stop;
  exec::Context context;
  pipeline::FloatModel source;
  data::Dataset data;
  eval::Evaluator evaluator;
  formats::Prepared model;
  const quant::Network& network = model.network;
};

}  // namespace onnxtune::test
