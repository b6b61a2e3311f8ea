#include "api/report_files.h"
#include "api/run_folder.h"
#include "api/tune_request.h"
#include "onnxtune/onnxtune.h"
#include "report/fields.h"
#include "report/overview.h"

namespace onnxtune {
namespace {

std::vector<fs::path> models_in(const std::vector<fs::path>& paths) {
  std::vector<fs::path> models;
  for (const fs::path& path : paths) {
    std::set<fs::path> found;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(path, ignored)) {
      const std::string extension = lower_case(entry.path().extension().string());
      const bool is_model =
          extension == ".onnx" || extension == ".onnxtxt" || extension == ".onnxtext";
      if (is_model && !entry.path().filename().string().starts_with('.'))
        found.insert(entry.path());
    }
    if (!is_folder(path)) found = {path};
    if (found.empty()) throw input_error("{}: holds no .onnx files", path.string());
    for (const fs::path& model : found) {
      if (!std::ranges::contains(models, model)) models.push_back(model);
    }
  }
  if (models.empty()) throw input_error("tune needs a model");
  return models;
}

TuneOptions options_for(TuneOptions options, const fs::path& model, const std::string& name) {
  options.model = model;
  options.output /= name;
  if (options.run.on_warning) {
    options.run.on_warning = [name, warn = options.run.on_warning](std::string_view message) {
      warn(one_line(text("{}: {}", name, message)));
    };
  }
  return options;
}

}  // namespace

Result tune_all(const std::vector<fs::path>& given, const TuneOptions& options) {
  check_tune_options(options);
  const std::vector<fs::path> models = models_in(given);
  const std::vector<std::string> names = distinct_names(models);
  check_writable(options.output / kPageFile, models);
  if (is_file(options.output / kRunFile) || has_foreign_page(options.output))
    throw input_error("{}: holds a run or a report.html of its own; choose another -o",
                      options.output.string());

  Result all;
  Json record = new_record("onnxtune-runs", 1);
  std::vector<ListedRun> runs;
  std::vector<std::string> failed;
  std::vector<std::exception_ptr> errors;
  for (size_t i = 0; i < models.size(); ++i) {
    const TuneOptions own = options_for(options, models[i], names[i]);
    ListedRun& listed = runs.emplace_back(names[i], models[i]);
    Result result{.json = "null", .failure = "not started, since the run was stopped"};
    try {
      if (!options.should_stop || !options.should_stop()) result = tune(own);
    } catch (const Error& error) {
      result.failure = error.what();
      errors.push_back(std::current_exception());
    }
    const Json run = Json::parse(result.json);
    if (is_run(run) && is_file(own.output / kPageFile)) {
      listed.run = view_run(run, own.output / kRunFile, {});
      listed.page = own.output / kPageFile;
    }
    listed.problem = result.failure;
    if (!result.failure.empty()) failed.push_back(names[i]);
    if (!result.failure.empty() && options.run.on_warning) options.run.on_warning(result.failure);
    if (!result.summary.empty()) all.summary += result.summary + "\n";
    all.models.append_range(result.models);
    record["runs"].push_back({{"model", models[i].string()},
                              {"folder", own.output.string()},
                              {"failure", result.failure.empty() ? Json() : Json(result.failure)},
                              {"run", is_run(run) ? run : Json()}});
  }
  // When no model could even be tried, the fault is most likely in what they share.
  if (errors.size() == models.size()) std::rethrow_exception(errors.front());

  write_report(options.output, draw_overview(runs, options.output));
  all.json = to_text(record);
  all.summary +=
      text("{}\nWrote {}\n", overview_text(runs), one_line((options.output / kPageFile).string()));
  if (!failed.empty())
    all.failure = one_line(text("{} of {} failed: {}", failed.size(),
                                counted(models.size(), "model"), join_some(failed)));
  return all;
}

}  // namespace onnxtune
