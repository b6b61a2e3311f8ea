#pragma once

#include "report/run_page.h"

// Several runs side by side.

namespace onnxtune {

struct ListedRun {
  std::string name;
  fs::path source;             ///< Its run.json or result file; or the model, if it has none.
  fs::path page;               ///< Empty if it has none.
  std::optional<RunView> run;  ///< Nothing if it failed without a record.
  std::string problem;
};

/// report.html and summary.csv, for `folder`.
Files draw_overview(std::span<const ListedRun> runs, const fs::path& folder);

std::string overview_text(std::span<const ListedRun> runs);

/// What `report --json` prints.
Json overview_json(std::span<const ListedRun> runs, const fs::path& page,
                   const std::vector<std::string>& warnings);

constexpr const char* kSummaryFile = "summary.csv";

}  // namespace onnxtune
