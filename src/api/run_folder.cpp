#include "api/run_folder.h"

#include "api/report_files.h"
#include "base/cpu.h"
#include "base/hash.h"
#include "exec/journal.h"
#include "formats/cached_encode.h"
#include "formats/plan_file.h"
#include "graph/pending_model.h"
#include "onnxtune/onnxtune.h"
#include "report/budget_text.h"

namespace onnxtune::api {
namespace {

constexpr std::array kPicks{Pick::kSmallest, Pick::kFastest, Pick::kBalanced, Pick::kBest};

/// The names that a run gives the files of a pick.
std::vector<fs::path> files_of(Pick pick, const std::optional<ModelFolder>& layout) {
  const fs::path model = model_file_name(pick, layout);
  std::vector<fs::path> names = layout ? names_in_copy(*layout, to_string(pick))
                                       : std::vector{model, graph::weights_path(model)};
  names.emplace_back(plan_file_name(pick));
  return names;
}

/// The same in any layout, since an earlier run may have had another.
std::vector<fs::path> files_of(Pick pick) {
  std::vector<fs::path> names = files_of(pick, std::nullopt);
  names.append_range(possible_names(to_string(pick), kQuantizedSuffix));
  return names;
}

std::vector<fs::path> models_of(Pick pick) {
  std::vector<fs::path> names = possible_models(to_string(pick), kQuantizedSuffix);
  names.push_back(model_file_name(pick, std::nullopt));
  return names;
}

/// One name in each place that a run may write to, apart from run.json and the journal.
std::vector<fs::path> places_written(const std::optional<ModelFolder>& layout) {
  std::vector<fs::path> names{reporting::kPageFile, plan_file_name(0),
                              fs::path(reporting::kFiguresFolder) / "points.csv"};
  for (const Pick pick : kPicks) names.append_range(files_of(pick, layout));
  return names;
}

/// The names in `folder` that any run uses, but for run.json and the journal.
std::vector<fs::path> result_files(const fs::path& folder) {
  std::vector<fs::path> names = figures_in(folder);
  names.emplace_back(reporting::kPageFile);
  for (const Pick pick : kPicks) names.append_range(files_of(pick));
  std::error_code ignored;
  for (const auto& entry :
       fs::directory_iterator((folder / plan_file_name(0)).parent_path(), ignored)) {
    const auto point = parse_number<size_t>(entry.path().stem().stem().string());
    if (point && entry.path() == folder / plan_file_name(*point))
      names.push_back(plan_file_name(*point));
  }
  std::erase_if(names, [&](const fs::path& name) { return !is_file(folder / name); });
  return names;
}

bool ships(const tuning::Findings& findings, Pick pick) {
  return std::ranges::any_of(findings.picks, [&](const tuning::Picked& picked) {
    return picked.pick == pick && picked.shipped;
  });
}

/// Empty if the stored run has no such file.
fs::path listed_file(const Json& run, Pick pick, std::string_view field = "file") {
  const Json::json_pointer file(text("/picks/{}/{}", to_string(pick), field));
  return run.contains(file) && run.at(file).is_string() ? run.at(file).get<std::string>() : "";
}

/// Writes every file of a run under `folder`, and returns their paths there, but for run.json.
std::vector<fs::path> stage_files(const FinishedRun& run, const TuneResult& result,
                                  const fs::path& folder) {
  std::vector<fs::path> names;
  const auto add = [&](const fs::path& name, std::string_view contents) {
    write_atomically(folder / name, contents);
    names.push_back(name);
  };
  const std::vector<tuning::Point>& points = run.findings.points;
  const auto plan_of = [&](size_t point) {
    return formats::write_plan(run.findings.model, points[point].plan, run.file.hash);
  };
  for (const tuning::Picked& picked : run.findings.picks) {
    if (!picked.shipped) continue;
    add(plan_file_name(picked.pick), plan_of(picked.shipped->point));
    // Lowering is pure, so this is the model that was tested, but for its weights file's name.
    if (run.layout)
      names.append_range(copy_companions(*run.layout, folder, to_string(picked.pick)));
    const auto graphs = run.findings.model.build_files(points[picked.shipped->point].plan);
    for (size_t i = 0; i < graphs.size(); ++i) {
      const fs::path name = model_file_name(picked.pick, run.layout, i);
      graph::PendingModel(graphs[i], folder / name, run.options.external_data).commit();
      if (is_file(folder / graph::weights_path(name))) names.push_back(graph::weights_path(name));
      names.push_back(name);
    }
  }
  for (size_t point = 0; point < points.size(); ++point) add(plan_file_name(point), plan_of(point));
  for (const auto& [name, drawn] :
       reporting::draw_run(reporting::view_run(reporting::read_back(result), {})))
    add(name, drawn);
  write_atomically(folder / reporting::kRunDocument.file, result.json);
  return names;
}

/// What makes two runs in one folder the same run, beside the budget.
Json run_identity(const RunInputs& run, const InterfaceOptions& interface) {
  const std::string& hash = run.target.hash;
  return {{"model", {{"hash", run.file.hash}}},
          {"target", {{"name", run.target.name}, {"hash", hash.empty() ? Json() : Json(hash)}}},
          {"interface", reporting::json_of(to_result(interface))},
          {"data", {{"hash", run.data.hash()}}}};
}

/// What else the work in a journal holds for: the splits, our version, the engine and the CPU.
Json run_setting(const RunInputs& run, const std::string& engine_spec) {
  const data::Splits& splits = run.data.splits();
  const engine::EngineTraits& traits = run.engine.traits();
  return {
      {"splits",
       {exec::digest(splits.calibration), exec::digest(splits.search),
        exec::digest(splits.held_out)}},
      {"named_classes", run.data.named_classes()},
      {"text_rules", run.text_rules},
      {"onnxtune", version()},
      {"engine", Json::array({traits.stock ? "" : hash_name(hash_bytes(engine_spec)),
                              traits.description, traits.cpu})},
      {"cpu", Json::array({cpu_field("model name"), hash_name(hash_bytes(cpu_field("flags")))})}};
}

}  // namespace

RunFolder::RunFolder(const TuneOptions& options, const RunInputs& run,
                     std::span<const fs::path> inputs, exec::Context& context)
    : path_(options.output),
      overwrite_(options.overwrite),
      layout_(run.layout),
      context_(&context),
      folder_({path_,
               reporting::kRunDocument,
               run_identity(run, options.interface),
               {std::from_range, inputs},
               overwrite_},
              places_written(layout_)) {
  const Json& identity = folder_.request().identity;
  if (!folder_.stored().is_null()) check_same(folder_.stored(), identity, "a run");
  folder_.refuse_foreign_page();
  check_files(options);
  Json subject = identity;
  subject["setting"] = run_setting(run, context.options.engine);
  folder_.start_journal(
      subject, [&](const Json& earlier) { check_same(earlier, identity, "an unfinished run"); },
      context);
}

/// Throws InputError if the run might replace or remove an input, or a file that must stay.
void RunFolder::check_files(const TuneOptions& options) const {
  const std::vector<fs::path> written = folder_.ledger().names();
  const std::vector<fs::path> earlier = earlier_files();
  for (const fs::path& name : earlier) check_writable(path_ / name, folder_.request().inputs);
  std::vector<fs::path> at_risk = result_files(path_);
  for (const Pick pick : kPicks) {
    const bool asked = pick == Pick::kBest
                           ? options.max_size || options.max_latency
                           : options.picks.empty() || std::ranges::contains(options.picks, pick);
    const std::vector<fs::path> own = files_of(pick, layout_);
    for (const fs::path& name : files_of(pick)) {
      const bool untouched =
          !std::ranges::contains(own, name) && !std::ranges::contains(earlier, name);
      if (untouched || (!asked && std::ranges::contains(written, name))) std::erase(at_risk, name);
    }
    if (asked && layout_)
      check_copy(*layout_, path_, to_string(pick), folder_.ledger(), context_->warnings);
  }
  at_risk.emplace_back(reporting::kRunDocument.file);
  for (const fs::path& name : at_risk) folder_.ledger().check(name);
}

void RunFolder::check_same(const Json& stored, const Json& identity, std::string_view kind) const {
  for (const auto& part : identity.items()) {
    for (const auto& field : part.value().items()) {
      const auto pointer = Json::json_pointer() / part.key() / field.key();
      if (!stored.contains(pointer) || stored.at(pointer) != field.value())
        folder_.refuse(
            text("{} with another {}", kind, part.key() == "data" ? "data set" : part.key()));
    }
  }
}

void RunFolder::claim_budget(const tuning::Goal& goal, const results::Scoring& scoring) {
  if (folder_.stored().contains(Json::json_pointer("/scoring/roles"))) {
    const Json all = reporting::json_of(scoring);
    const Json meaning{
        {"roles", all["roles"]}, {"detector", all["detector"]}, {"pooling", all["pooling"]}};
    check_same(folder_.stored(), {{"scoring", meaning}}, "a run");
  }
  Json limits = reporting::json_of(limits_result(goal));
  for (const char* derived : {"is_default", "guards", "further_guards", "held_out_needed"})
    limits.erase(derived);
  const std::optional<exec::Record> earlier = context_->executor.journal().find("budget");
  if (!folder_.stored().is_null()) {
    // A further limit has a key only where it is set, and dropping it changes the budget too.
    Json expected = Json::parse(to_text(limits));
    std::vector<std::string> keys{"max_bytes", "max_latency_ratio", "max_latency_ms"};
    for (const MetricInfo& metric : metric_infos()) keys.push_back(reporting::limit_key(metric));
    for (const std::string& key : keys) {
      if (folder_.stored().contains(Json::json_pointer("/budget") / key))
        expected.emplace(key, nullptr);
    }
    check_same(folder_.stored(), {{"budget", expected}}, "a run");
  } else if (earlier && earlier->fields != limits) {
    folder_.refuse("an unfinished run with another budget");
  }
  if (!earlier || earlier->fields != limits) context_->executor.journal().put("budget", {limits});
}

bool RunFolder::has_model(Pick pick) const {
  const fs::path name = listed_file(folder_.stored(), pick);
  return std::ranges::contains(models_of(pick), name) && is_file(path_ / name);
}

bool RunFolder::has_models() const {
  return std::ranges::any_of(kPicks, [&](Pick pick) { return has_model(pick); });
}

bool RunFolder::holds_finished_run() const {
  const auto is_whole = [&](Pick pick) {
    return listed_file(folder_.stored(), pick).empty() || has_model(pick);
  };
  return !overwrite_ && has_models() && folder_.stored().value("stopped", Json()).is_null() &&
         std::ranges::all_of(kPicks, is_whole);
}

/// Those of result_files() that an earlier run wrote, whether or not they have changed since.
std::vector<fs::path> RunFolder::earlier_files() const {
  std::vector<fs::path> listed = folder_.ledger().names();
  if (!folder_.stored().is_null()) listed.append_range(figures_in(path_));
  for (const Pick pick : kPicks) {
    if (const fs::path model = listed_file(folder_.stored(), pick); !model.empty())
      listed.insert(listed.end(), {model, plan_file_name(pick),
                                   listed_file(folder_.stored(), pick, "weights_file")});
  }
  const size_t points =
      folder_.stored().is_null() ? 0 : folder_.stored().value("points", Json()).size();
  for (size_t point = 0; point < points; ++point) listed.push_back(plan_file_name(point));

  std::vector<fs::path> names = result_files(path_);
  std::erase_if(names, [&](const fs::path& name) { return !std::ranges::contains(listed, name); });
  return names;
}

void RunFolder::warn_of_earlier_picks(const tuning::Findings& findings) const {
  const std::vector<fs::path> earlier = earlier_files();
  for (const Pick pick : kPicks) {
    const std::vector<fs::path> models = models_of(pick);
    const auto model = std::ranges::find_first_of(models, earlier);
    if (ships(findings, pick) || model == models.end()) continue;
    context_->warnings.warn(text("an earlier run's {} is {}", model->string(),
                                 overwrite_
                                     ? "removed, since this run has no such pick"
                                     : "left as it is; this run has no such pick, so run.json and "
                                       "the report no longer describe it"));
  }
}

void RunFolder::write(const FinishedRun& run, const TuneResult& result) {
  // Every file is complete on disk before the first one replaces anything.
  context_->executor.journal().forget(formats::kHessianPrefix);
  std::error_code ignored;
  fs::remove_all(staging(), ignored);
  const std::vector<fs::path> names = stage_files(run, result, staging());
  std::vector<fs::path> stale = earlier_files();
  for (const fs::path& name : names) std::erase(stale, name);
  for (const Pick pick : kPicks) {
    if (overwrite_ || ships(run.findings, pick)) continue;
    for (const fs::path& name : files_of(pick)) std::erase(stale, name);
  }
  folder_.install(names, std::move(stale));
}

}  // namespace onnxtune::api
