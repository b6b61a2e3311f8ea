#include "api/command.h"
#include "api/report_files.h"
#include "onnxtune/onnxtune.h"
#include "report/json/stored_run.h"
#include "report/overview.h"
#include "report/pages.h"
#include "report/summary.h"

namespace onnxtune::api {
namespace {

constexpr int kMaxRunDepth = 8;

struct FoundRun {
  reporting::ListedRun listed;
  reporting::Files files;
};

/// A run's folder gives its run.json. Any other gives the JSON files in and below it.
void list_candidates(const fs::path& folder, int depth, std::vector<fs::path>& files) {
  if (is_file(folder / reporting::kRunDocument.file)) {
    files.push_back(folder / reporting::kRunDocument.file);
    return;
  }
  std::error_code ignored;
  std::set<fs::path> paths;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) paths.insert(entry.path());
  for (const fs::path& path : paths) {
    if (path.filename().string().starts_with('.')) continue;
    if (is_folder(path) && depth < kMaxRunDepth) list_candidates(path, depth + 1, files);
    if (is_file(path) && lower_case(path.extension().string()) == ".json") files.push_back(path);
  }
}

/// Nothing for JSON of another kind, unless the file was asked for.
std::optional<FoundRun> read_run(const fs::path& path, bool asked_for,
                                 const ReportOptions& options) {
  const std::string contents = read_text(path);
  return about(path.string(), [&]() -> std::optional<FoundRun> {
    const Json json = parse_json(contents);
    if (!asked_for && !reporting::is_run(json)) return std::nullopt;
    reporting::RunView run = reporting::view_run(json, path, options.objectives);
    reporting::Files files = reporting::draw_run(run);
    return FoundRun{{.source = path, .run = std::move(run)}, std::move(files)};
  });
}

std::vector<FoundRun> read_runs(const ReportOptions& options, exec::Context& context) {
  std::vector<FoundRun> runs;
  std::set<fs::path> seen;
  for (const fs::path& path : options.paths) {
    std::vector<fs::path> files;
    if (is_folder(path)) list_candidates(path, 0, files);
    const bool single = !is_folder(path) || is_file(path / reporting::kRunDocument.file);
    if (!is_folder(path)) files = {path};
    bool any = false;
    for (const fs::path& file : files) {
      try {
        std::optional<FoundRun> run = read_run(file, single, options);
        any = any || run;
        if (run && seen.insert(fs::canonical(file)).second) runs.push_back(std::move(*run));
      } catch (const InputError& error) {
        if (single) throw;
        context.warnings.warn(text("skipped {}", error.what()));
      }
    }
    if (!any)
      throw input_error("{}: holds no run.json, and no result file of SeQTO", path.string());
  }
  return runs;
}

fs::path folder_of(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

/// Our runs go by their folders' names.
void name_runs(std::vector<FoundRun>& runs) {
  std::vector<fs::path> paths;
  for (const auto& [listed, files] : runs) {
    const fs::path folder = fs::canonical(folder_of(listed.source));
    const bool own_folder = listed.source.filename() == reporting::kRunDocument.file;
    const std::string name =
        listed.run && !listed.run->ours ? listed.run->name : listed.source.stem().string();
    paths.emplace_back((own_folder ? folder : folder / name).string() + ".json");
  }
  const std::vector<std::string> names = distinct_names(paths);
  for (size_t i = 0; i < runs.size(); ++i) runs[i].listed.name = names[i];
}

/// The diff.json that `path` is, or is the folder of; empty if none.
fs::path diff_at(const fs::path& path) {
  if (path.filename() == reporting::kDiffDocument.file) return path;
  return is_file(path / reporting::kDiffDocument.file) &&
                 !is_file(path / reporting::kRunDocument.file)
             ? path / reporting::kDiffDocument.file
             : fs::path();
}

ReportResult report_diff(const fs::path& file, const ReportOptions& options) {
  const std::string contents = read_text(file);
  const fs::path folder = options.output.empty() ? folder_of(file) : options.output;
  const DiffResult result = about(
      file.string(), [&] { return reporting::result_from<DiffResult>(parse_json(contents)); });
  const reporting::Files files = reporting::draw_diff(result);
  check_page_folder(folder, file, files, options.overwrite);
  write_report(folder, files, options.overwrite);
  return {{.json = contents, .summary = reporting::diff_summary(result, folder)},
          folder / reporting::kPageFile};
}

ReportResult report_runs(const ReportOptions& options, exec::Context& context) {
  std::vector<FoundRun> found = read_runs(options, context);
  name_runs(found);

  const auto has_own_folder = [&](const FoundRun& run) {
    return options.output.empty() && run.listed.source.filename() == reporting::kRunDocument.file;
  };
  fs::path folder = options.output.empty() ? "onnxtune-report" : options.output;
  if (std::ranges::all_of(found, has_own_folder)) {
    if (options.paths.size() == 1) folder = options.paths.front();
    if (found.size() == 1) folder = folder_of(found.front().listed.source);
  }
  if (found.size() > 1) check_overview_folder(folder, options.overwrite);
  for (FoundRun& run : found) {
    fs::path place = found.size() == 1 ? folder : folder / run.listed.name;
    if (has_own_folder(run)) place = folder_of(run.listed.source);
    check_page_folder(place, run.listed.source, run.files, options.overwrite);
    run.listed.page = place / reporting::kPageFile;
  }

  std::vector<reporting::ListedRun> runs;
  for (FoundRun& run : found) {
    write_report(run.listed.page.parent_path(), run.files, options.overwrite);
    runs.push_back(std::move(run.listed));
  }
  if (runs.size() > 1)
    write_report(folder, reporting::draw_overview(runs, folder), options.overwrite);
  ReportResult result{.page = folder / reporting::kPageFile,
                      .runs = reporting::reported_runs(runs)};
  finish_result(result, context);
  result.summary =
      text("{}\nWrote {}\n", reporting::overview_text(runs), one_line(result.page.string()));
  return result;
}

}  // namespace
}  // namespace onnxtune::api

namespace onnxtune {

ReportResult report(const ReportOptions& options) {
  if (options.paths.empty()) throw input_error("report needs a run, or a folder of runs");
  const fs::path diff =
      options.paths.size() == 1 ? api::diff_at(options.paths.front()) : fs::path();
  return api::carry_out(options.common, {}, [&](exec::Context& context) {
    return diff.empty() ? api::report_runs(options, context) : api::report_diff(diff, options);
  });
}

}  // namespace onnxtune
