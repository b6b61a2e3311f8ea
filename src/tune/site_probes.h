#pragma once

#include <functional>

#include "tune/first_order.h"

namespace onnxtune::tuning {

/// A weight or an activation whose rounding is to be probed.
struct ProbeSite {
  size_t position = 0;  ///< The first node of the main graph that it may change.
  /// Few samples may reach it. It is never probed with others, and if the probe's samples show no
  /// error, it is probed again on the whole search split.
  bool in_branch = false;
  std::vector<size_t> changed;  ///< As in Probe.
};

/// The nodes of the main graph that differ when a layer takes a format; empty if that spreads.
std::vector<size_t> changed_nodes(const quant::Network& network, size_t layer, Format format);

struct ProbeRequest {
  std::string_view stage;
  std::span<const size_t> samples;
  const tasks::Metric* metric = nullptr;
  std::vector<ProbeSite> sites;
  /// The float model with only those sites rounded.
  std::function<graph::Model(std::span<const size_t> sites)> build;
  size_t max_probes = 96;
  const FirstOrderErrors* known = nullptr;  ///< What needs no probe.
};

/// The output error that each site causes alone. One probe each would take time that grows with
/// the square of the model's depth. So past `max_probes`, neighbours share a probe and its error,
/// and only the worst such groups are taken apart.
std::vector<double> probe_sites(const quant::Network& network, const eval::Evaluator& evaluator,
                                const ProbeRequest& request);

/// The part of `samples` that probes can afford, going by the model's size and not by a clock.
std::span<const size_t> affordable_samples(const formats::Prepared& model,
                                           std::span<const size_t> samples);

/// The search split from the closest call to the clearest; nothing unless each sample has a margin
/// and takes the same way through the model.
std::optional<data::Samples> search_by_margin(const quant::Network& network,
                                              const eval::Evaluator& evaluator,
                                              const tasks::Metric& metric);

}  // namespace onnxtune::tuning
