#pragma once

#include <optional>

#include "base/files.h"
#include "base/json.h"
#include "onnxtune/options.h"

namespace onnxtune {

struct PointView {
  double error = 0;        ///< What the front goes by.
  double shown_error = 0;  ///< What charts show: the budget's use in percent, or dissimilarity.
  double bytes = 0;
  std::optional<double> latency;  ///< Over the float model's.
  double compared_latency = 1;    ///< 1 where it was not measured, or cannot be told from that.
  std::optional<size_t> step;
  std::vector<std::string> picks;
};

/// What one of our runs and one of SeQTO's have in common.
struct RunView {
  std::string name;
  Json record;  ///< run.json; null for SeQTO's.
  double float_bytes = 0;
  std::optional<double> float_ms;
  std::vector<PointView> points;  ///< Ours begin with the float model, and SeQTO's lack it.
  std::vector<Objective> objectives;
  std::vector<bool> front;
  std::vector<size_t> top;

  bool is_ours() const { return !record.is_null(); }
};

/// Whether the JSON claims to be one of the two.
bool is_run(const Json& json);

/// `objectives` may be empty, for all. Throws InputError or Json::exception for a damaged run.
RunView view_run(const Json& json, const fs::path& source, std::vector<Objective> objectives);

}  // namespace onnxtune
