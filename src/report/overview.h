#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/page_parts.h"
#include "report/run_view.h"

// Several runs side by side.

namespace onnxtune::reporting {

struct ListedRun {
  std::string name;
  fs::path source;             ///< Its run.json or result file; or the model, if it has none.
  fs::path page;               ///< Empty if it has none.
  std::optional<RunView> run;  ///< Nothing if it failed without a record.
  std::string problem;
};

/// report.html and summary.csv, for `folder`.
Files draw_overview(const std::vector<ListedRun>& runs, const fs::path& folder);

std::string overview_text(const std::vector<ListedRun>& runs);

/// The runs that could be read, as `report` returns them.
std::vector<ReportResult::Run> reported_runs(const std::vector<ListedRun>& runs);

constexpr const char* kSummaryFile = "summary.csv";

}  // namespace onnxtune::reporting
