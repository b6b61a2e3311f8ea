#include "api/report_files.h"

#include <algorithm>

#include "api/run_folder.h"
#include "base/error.h"
#include "report/diff_record.h"
#include "report/overview.h"
#include "report/style.h"

namespace onnxtune {
namespace {

void check_report_folder(const fs::path& folder, const Files& files) {
  const auto refuse = [](const fs::path& file) {
    throw input_error("{}: is not a report of onnxtune; choose another -o", file.string());
  };
  if (has_foreign_page(folder)) refuse(folder / kPageFile);
  const fs::path summary = folder / kSummaryFile;
  if (files.contains(kSummaryFile) && is_file(summary) && !is_our_summary(read_file(summary).view))
    refuse(summary);
  const std::vector<fs::path> figures = old_figures(folder);
  if (!figures.empty() && !is_file(folder / kPageFile) && !is_file(folder / kRunFile))
    refuse(figures.front());
  for (const auto& [name, contents] : files) check_writable(folder / name, {});
}

}  // namespace

bool has_foreign_page(const fs::path& folder) {
  return is_file(folder / kPageFile) && !is_our_page(read_file(folder / kPageFile).view);
}

std::vector<fs::path> old_figures(const fs::path& folder) {
  std::vector<fs::path> figures;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder / kFiguresFolder, ignored)) {
    if (is_figure_name(entry.path().filename())) figures.push_back(entry.path());
  }
  return figures;
}

void check_page_folder(const fs::path& folder, const fs::path& source, const Files& files) {
  std::error_code ignored;
  for (const char* record : {kRunFile, kDiffFile}) {
    if (fs::equivalent(folder / record, source, ignored)) break;
    if (is_file(folder / record))
      throw input_error("{}: holds a run of its own; choose another -o", folder.string());
  }
  check_report_folder(folder, files);
}

void check_overview_folder(const fs::path& folder) {
  check_page_folder(folder, {}, {{kPageFile, ""}, {kSummaryFile, ""}});
}

void write_report(const fs::path& folder, const Files& files) {
  check_report_folder(folder, files);
  std::vector<fs::path> stale = old_figures(folder);
  // The page is first, since it is what marks the figures as ours.
  write_atomically(folder / kPageFile, files.at(kPageFile));
  for (const auto& [name, contents] : files) {
    if (name != kPageFile) write_atomically(folder / name, contents);
    std::erase(stale, folder / name);
  }
  std::error_code ignored;
  for (const fs::path& file : stale) fs::remove(file, ignored);
}

std::vector<std::string> distinct_names(std::span<const fs::path> paths) {
  std::vector<std::string> names;
  std::vector<fs::path> above;
  for (const fs::path& path : paths) {
    names.push_back(path.stem());
    above.push_back(fs::absolute(path).lexically_normal().parent_path());
  }
  for (int depth = 0; depth < 4; ++depth) {
    const std::vector<std::string> before = names;
    for (size_t i = 0; i < names.size(); ++i) {
      bool helps = false;
      for (size_t j = 0; j < names.size(); ++j)
        helps =
            helps || (before[j] == before[i] && paths[j].parent_path() != paths[i].parent_path());
      if (!helps || !above[i].has_filename()) continue;
      names[i] = text("{}-{}", above[i].filename().string(), names[i]);
      above[i] = above[i].parent_path();
    }
  }
  std::vector<std::string> taken{kPageFile, kFiguresFolder, kSummaryFile};
  for (std::string& name : names) {
    const std::string base = name.empty() || name.starts_with('.') ? "_" + name : name;
    name = base;
    for (int i = 2; std::ranges::contains(taken, name); ++i) name = text("{}-{}", base, i);
    taken.push_back(name);
  }
  return names;
}

}  // namespace onnxtune
