#pragma once

#include <functional>

#include "tune/workbench.h"

namespace onnxtune {

/// The one number by which plans are ranked. Top-1 is too coarse for that.
enum class ErrorKind : std::uint8_t { kDivergence, kNoise };

ErrorKind error_kind(const Budget& budget, const Evaluator& evaluator);
double error_of(const Tally& tally, ErrorKind kind);

/// A weight or an activation whose rounding is to be probed.
struct Suspect {
  size_t position = 0;  ///< The first node of the main graph that it may change.
  /// Few samples may reach it. It is never probed with others, and if the probe's samples show no
  /// error, it is probed again on the whole search split.
  bool in_branch = false;
};

struct Inquiry {
  std::string_view stage;
  std::span<const size_t> samples;
  ErrorKind kind = ErrorKind::kNoise;
  std::vector<Suspect> suspects;
  /// The float model with only those suspects rounded.
  std::function<Model(std::span<const size_t> suspects)> build;
  size_t max_probes = 96;
};

/// The output error that each suspect causes alone. One probe each would take time that grows with
/// the square of the model's depth. So past `max_probes`, neighbours share a probe and its error,
/// and only the worst such groups are taken apart.
std::vector<double> assign_blame(const Workbench& bench, const Inquiry& inquiry);

}  // namespace onnxtune
