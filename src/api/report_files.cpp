#include "api/report_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/ledger.h"
#include "report/json/result_json.h"
#include "report/overview.h"

namespace onnxtune::api {

std::vector<fs::path> figures_in(const fs::path& folder) {
  std::vector<fs::path> figures;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder / reporting::kFiguresFolder, ignored)) {
    if (reporting::is_figure_name(entry.path().filename()))
      figures.push_back(reporting::kFiguresFolder / entry.path().filename());
  }
  return figures;
}

std::optional<std::string> other_record_in(const fs::path& folder, const fs::path& own) {
  if (!is_file(folder / reporting::kPageFile)) return std::nullopt;
  for (const char* record : {reporting::kRunDocument.file, reporting::kDiffDocument.file,
                             reporting::kCompatDocument.file, reporting::kSummaryFile}) {
    if (record != own && is_file(folder / record) && !is_file(folder / own)) return record;
  }
  return std::nullopt;
}

void check_page_folder(const fs::path& folder, const fs::path& source,
                       const reporting::Files& files, bool overwrite) {
  std::error_code ignored;
  for (const char* record : {reporting::kRunDocument.file, reporting::kDiffDocument.file,
                             reporting::kCompatDocument.file}) {
    if (fs::equivalent(folder / record, source, ignored)) break;
    if (is_file(folder / record))
      throw input_error("{}: holds a run of its own; choose another @output", folder.string());
  }
  const Ledger ledger(folder, Ledger::Storage::kInFolder, overwrite);
  for (const auto& [name, contents] : files) {
    check_writable(folder / name, {});
    if (!is_file(folder / name) || read_file(folder / name).view != contents) ledger.check(name);
  }
}

void check_overview_folder(const fs::path& folder, bool overwrite) {
  check_page_folder(folder, {}, {{reporting::kPageFile, ""}, {reporting::kSummaryFile, ""}},
                    overwrite);
}

void write_report(const fs::path& folder, const reporting::Files& files, bool overwrite) {
  Ledger ledger(folder, Ledger::Storage::kInFolder, overwrite);
  const std::vector<fs::path> written = ledger.names();
  std::vector<fs::path> stale = figures_in(folder);
  std::erase_if(stale, [&](const fs::path& name) {
    return files.contains(name) || !std::ranges::contains(written, name);
  });
  const TempFolder staging(folder);
  std::vector<fs::path> names;
  for (const auto& [name, contents] : files)
    write_atomically(staging.path() / names.emplace_back(name), contents);
  ledger.install(staging.path(), names, stale);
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
  std::vector<std::string> taken{reporting::kPageFile, reporting::kFiguresFolder,
                                 reporting::kSummaryFile};
  for (std::string& name : names) {
    const std::string base = name.empty() || name.starts_with('.') ? "_" + name : name;
    name = base;
    for (int i = 2; std::ranges::contains(taken, name); ++i) name = text("{}-{}", base, i);
    taken.push_back(name);
  }
  return names;
}

}  // namespace onnxtune::api
