#include "api/command.h"
#include "api/model_folder.h"
#include "api/report_files.h"
#include "api/tune_request.h"
#include "onnxtune/onnxtune.h"
#include "report/json/stored_run.h"
#include "report/overview.h"

namespace onnxtune::api {
namespace {

std::vector<fs::path> models_in(const std::vector<fs::path>& paths) {
  std::vector<fs::path> models;
  for (const fs::path& path : paths) {
    const std::vector<fs::path> found =
        is_one_model(path) ? std::vector{path} : model_files_in(path);
    if (found.empty()) throw input_error("{}: holds no .onnx files", path.string());
    for (const fs::path& model : found) {
      if (!std::ranges::contains(models, model)) models.push_back(model);
    }
  }
  if (models.empty()) throw input_error("tune needs a model");
  return models;
}

/// A model folder's whole name counts, as in Qwen2.5-0.5B, and a file's stem.
std::vector<std::string> run_names(std::vector<fs::path> models) {
  for (fs::path& model : models) {
    const std::string address = model;
    const bool is_repository =
        address.starts_with("hf://") && std::ranges::count((model / "").string(), '/') == 4;
    if (is_folder(model) || is_repository) model = named_path(model).concat(".onnx");
  }
  return distinct_names(models);
}

TuneOptions options_for(TuneOptions options, const fs::path& model, const std::string& name) {
  options.model = model;
  options.output /= name;
  if (!options.target.split.empty()) options.target.split /= name;
  if (options.common.on_warning) {
    options.common.on_warning = [name, warn = options.common.on_warning](std::string_view message) {
      warn(one_line(text("{}: {}", name, message)));
    };
  }
  return options;
}

/// The summary shows what is in each folder, which after a failure may be an earlier run.
void list_stored_run(reporting::ListedRun& listed, const fs::path& folder, const Json& latest) {
  try {
    const Json stored = parse_json(read_text(folder / reporting::kRunDocument.file));
    listed.run = reporting::view_run(stored, folder / reporting::kRunDocument.file, {});
    if (is_file(folder / reporting::kPageFile)) listed.page = folder / reporting::kPageFile;
    if (stored != latest) listed.problem = "an earlier run is shown; " + listed.problem;
  } catch (const InputError&) {
    listed.run.reset();
  }
}

TuneAllResult tune_each(const std::vector<fs::path>& models, const TuneOptions& options,
                        exec::Context& context) {
  check_tune_options(options);
  if (!options.model.empty()) throw input_error("tune_all has its own models; leave `model` empty");
  const std::vector<fs::path> files = models_in(models);
  const std::vector<std::string> names = run_names(files);
  exec::Team& team = context.executor.team();
  if (team.leads()) {
    check_writable(options.output / reporting::kPageFile, files);
    check_overview_folder(options.output, options.overwrite);
  }
  context.executor.deadline()
      .wind_down();  // Each run stops by itself, and the summary is still written.

  TuneAllResult all;
  std::vector<reporting::ListedRun> runs;
  std::vector<std::string> failed;
  std::vector<std::exception_ptr> errors;
  for (size_t i = 0; i < files.size(); ++i) {
    const TuneOptions own = options_for(options, files[i], names[i]);
    reporting::ListedRun& listed = runs.emplace_back(names[i], files[i]);
    TuneResult result{{{.json = "null", .failure = "not started, since the run was stopped"}}};
    team.gather(text("model {} of {}", i, files.size()), {});
    try {
      if (!context.executor.deadline().must_hurry()) result = tune(own);
    } catch (const Error& error) {
      result.failure = error.what();
      errors.push_back(std::current_exception());
    }
    if (!team.leads()) continue;
    listed.problem = result.failure;
    list_stored_run(listed, own.output, Json::parse(result.json));
    if (!result.failure.empty()) failed.push_back(names[i]);
    if (!result.failure.empty() && options.common.on_warning)
      options.common.on_warning(result.failure);
    if (!result.summary.empty()) all.summary += result.summary + "\n";
    all.models.append_range(result.models);
    for (const std::string& warning : result.warnings)
      all.warnings.push_back(text("{}: {}", names[i], warning));
    all.runs.push_back({files[i], own.output, result.failure});
    if (!result.points.empty()) all.runs.back().run = std::move(result);
  }
  if (!team.leads()) return {};
  // When no model could even be tried, the fault is most likely in what they share.
  if (errors.size() == files.size()) std::rethrow_exception(errors.front());

  write_report(options.output, reporting::draw_overview(runs, options.output), options.overwrite);
  all.json = to_text(reporting::json_of(all));
  all.summary += text("{}\nWrote {}\n", reporting::overview_text(runs),
                      one_line((options.output / reporting::kPageFile).string()));
  if (!failed.empty())
    all.failure = one_line(text("{} of {} failed: {}", failed.size(),
                                counted(files.size(), "model"), join_some(failed)));
  return all;
}

}  // namespace
}  // namespace onnxtune::api

namespace onnxtune {

TuneAllResult tune_all(const std::vector<fs::path>& models, const TuneOptions& options) {
  return api::carry_out(options.common, {options.mpi}, [&](exec::Context& context) {
    return api::tune_each(models, options, context);
  });
}

}  // namespace onnxtune
