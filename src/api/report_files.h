#pragma once

#include "report/run_page.h"

namespace onnxtune {

/// Whether `folder` holds a report.html that is not one of ours.
bool has_foreign_page(const fs::path& folder);

/// The charts and tables of an earlier drawing that are in `folder`.
std::vector<fs::path> old_figures(const fs::path& folder);

/// Throws InputError if `folder` holds another run than `source`, or if write_report() would.
void check_page_folder(const fs::path& folder, const fs::path& source, const Files& files);
/// The same for the summary of several runs.
void check_overview_folder(const fs::path& folder);

/// Writes a report, and removes the figures of an earlier one. Throws InputError rather than
/// replace or remove a file that is not from a report.
void write_report(const fs::path& folder, const Files& files);

/// A name for each path that can be a folder's, and that no other has: its stem, after as many of
/// its folders as it takes.
std::vector<std::string> distinct_names(std::span<const fs::path> paths);

}  // namespace onnxtune
