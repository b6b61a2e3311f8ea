#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxtune/results.h"

namespace onnxtune::reporting {

struct PointView {
  double error = 0;        ///< What the front goes by.
  double shown_error = 0;  ///< What charts show: the budget's use in percent, or dissimilarity.
  double bytes = 0;
  std::optional<double> latency;  ///< Over the float model's.
  double compared_latency = 1;    ///< 1 where it was not measured, or cannot be told from that.
  std::optional<size_t> step;
  std::vector<std::string> picks;  ///< None for the float model, which is no pick's file.
};

/// What one of our runs and one of SeQTO's have in common.
struct RunView {
  std::string name;
  std::shared_ptr<const TuneResult> ours;  ///< Null for SeQTO's.
  double float_bytes = 0;
  std::optional<double> float_ms;  ///< Nothing if the latencies are modelled.
  std::vector<PointView> points;   ///< Ours begin with the float model, and SeQTO's lack it.
  std::vector<Objective> objectives;
  std::vector<bool> front;
  std::vector<size_t> top;
};

/// Finds the front and the top points. `objectives` may be empty, for all. Throws InputError for
/// figures that cannot be drawn.
RunView with_front(RunView run, std::vector<Objective> objectives);

/// 1 where the ratio is within 3% of that, or within its own spread.
double significant_ratio(const results::Latency& latency);

/// With its front. A point that was picked has the size and the latency of the saved file.
RunView view_run(TuneResult result, std::vector<Objective> objectives);

/// Whether its latencies come from the cost model; and what to call them.
bool is_modelled(const TuneResult& run);
std::string latency_word(const TuneResult& run);
std::string latency_word(const RunView& run);

}  // namespace onnxtune::reporting
