#pragma once

#include "report/pages.h"

namespace onnxtune::api {

/// The names in `folder` that the charts and tables of a run have.
std::vector<fs::path> figures_in(const fs::path& folder);

/// The record in `folder` of a command that has a report.html too, other than `own`; or nothing.
std::optional<std::string> other_record_in(const fs::path& folder, const fs::path& own);

/// Throws InputError if `folder` holds another run than `source`, or if write_report() would.
void check_page_folder(const fs::path& folder, const fs::path& source,
                       const reporting::Files& files, bool overwrite);
/// The same for the summary of several runs.
void check_overview_folder(const fs::path& folder, bool overwrite);

/// Writes a report, and removes the figures of an earlier one. Throws InputError rather than lose a
/// file that is not as onnxtune left it.
void write_report(const fs::path& folder, const reporting::Files& files, bool overwrite);

/// A name for each path that can be a folder's, and that no other has: its stem, after as many of
/// its folders as it takes.
std::vector<std::string> distinct_names(std::span<const fs::path> paths);

}  // namespace onnxtune::api
