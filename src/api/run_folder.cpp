#include "api/run_folder.h"

#include "api/report_files.h"
#include "exec/journal.h"
#include "graph/pending_model.h"
#include "quant/plan_file.h"
#include "quant/prepare.h"

namespace onnxtune {
namespace {

constexpr std::array kPicks{Pick::kSmallest, Pick::kFastest, Pick::kBalanced};
constexpr const char* kJournalFile = "run.journal";

std::vector<fs::path> files_of(Pick pick) {
  return {model_file_name(pick), weights_path(model_file_name(pick)), plan_file_name(pick)};
}

/// The names in `folder` that a run uses, but for run.json and the journal.
std::vector<fs::path> result_files(const fs::path& folder) {
  std::vector<fs::path> names = figures_in(folder);
  names.emplace_back(kPageFile);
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

bool ships(const Findings& findings, Pick pick) {
  return std::ranges::any_of(
      findings.picks, [&](const Picked& picked) { return picked.pick == pick && picked.shipped; });
}

bool lists_pick(const Json& run, Pick pick, std::string_view field = "file") {
  const Json::json_pointer file(text("/picks/{}/{}", to_string(pick), field));
  return run.contains(file) && !run.at(file).is_null();
}

/// The part of `identity` that `stored` does not share; empty if none.
std::string differing_part(const Json& stored, const Json& identity) {
  for (const auto& part : identity.items()) {
    for (const auto& field : part.value().items()) {
      const auto pointer = Json::json_pointer() / part.key() / field.key();
      if (stored.contains(pointer) && stored.at(pointer) == field.value()) continue;
      return part.key() == "data" ? "data set" : part.key();
    }
  }
  return {};
}

/// Writes every file of a run under `folder`, and returns their paths there; run.json is last.
std::vector<fs::path> stage_files(const RunRecord& run, const Json& record,
                                  const fs::path& folder) {
  std::vector<fs::path> names;
  const auto add = [&](const fs::path& name, std::string_view contents) {
    write_atomically(folder / name, contents);
    names.push_back(name);
  };
  const std::vector<Point>& points = run.findings.points;
  const auto plan_of = [&](size_t point) {
    return write_plan(run.bench.network, points[point].plan, run.file.hash);
  };
  for (const Picked& picked : run.findings.picks) {
    if (!picked.shipped) continue;
    add(plan_file_name(picked.pick), plan_of(picked.shipped->point));
    // Lowering is pure, so this is the model that was tested, but for its weights file's name.
    const fs::path name = model_file_name(picked.pick);
    PendingModel(run.bench.build(points[picked.shipped->point].plan), folder / name,
                 run.options.external_data)
        .commit();
    if (is_file(folder / weights_path(name))) names.push_back(weights_path(name));
    names.push_back(name);
  }
  for (size_t point = 0; point < points.size(); ++point) add(plan_file_name(point), plan_of(point));
  const std::string contents = to_text(record);
  for (const auto& [name, drawn] : draw_run(view_run(Json::parse(contents), kRunFile, {})))
    add(name, drawn);
  add(kRunFile, contents);
  return names;
}

}  // namespace

RunFolder::RunFolder(const TuneOptions& options, const Json& identity, const Json& setting,
                     std::span<const fs::path> inputs, Context& context)
    : path_(options.output),
      overwrite_(options.overwrite),
      context_(&context),
      ledger_(path_, Ledger::Storage::kInFolder, overwrite_) {
  for (const fs::path& name : {fs::path(kRunFile), fs::path(kJournalFile), fs::path(kPageFile),
                               plan_file_name(0), fs::path(kFiguresFolder) / "points.csv"})
    check_writable(path_ / name, inputs);
  for (const Pick pick : kPicks) {
    for (const fs::path& name : files_of(pick)) check_writable(path_ / name, inputs);
  }
  std::error_code ignored;  // Opening the journal reports the same cause.
  made_folder_ = fs::create_directories(path_, ignored);
  lock_ = lock_folder(path_);

  if (is_file(path_ / kRunFile)) {
    try {
      stored_ = parse_document(read_text(path_ / kRunFile), kRunFormat, kRunVersion);
    } catch (const InputError& error) {
      refuse(text("a run.json that {}", error.what()));
    }
  }
  if (!stored_.is_null()) check_same(identity);
  if (const auto other = other_record_in(path_, kRunFile))
    refuse(text("the report.html of another command's {}", *other));
  const std::vector<fs::path> written = ledger_.names();
  std::vector<fs::path> at_risk = result_files(path_);
  for (const Pick pick : kPicks) {
    if (options.picks.empty() || std::ranges::contains(options.picks, pick)) continue;
    for (const fs::path& name : files_of(pick)) {
      if (std::ranges::contains(written, name)) std::erase(at_risk, name);
    }
  }
  at_risk.emplace_back(kRunFile);
  for (const fs::path& name : at_risk) ledger_.check(name);
  made_journal_ = !is_file(path_ / kJournalFile);
  if (!made_journal_ && !begins_like_journal(read_file(path_ / kJournalFile).view))
    refuse("a run.journal that is not from a run there");

  auto journal = std::make_shared<Journal>(
      path_ / kJournalFile,
      [&context](const std::string& message) { context.warnings.warn(message); });
  context.executor.set_journal(journal);
  if (stored_.is_null() && !journal->subject().is_null()) {
    if (const std::string part = differing_part(journal->subject(), identity); !part.empty())
      refuse("an unfinished run with another " + part);
  }
  Json subject = identity;
  subject["setting"] = setting;
  journal->start(subject);
  staging_ = std::make_unique<TemporaryPath>(path_ / ".onnxtune-staging");
  fs::remove_all(staging(), ignored);
}

void RunFolder::refuse(const std::string& contents) {
  if (!overwrite_)
    throw input_error("{}: holds {}; choose another -o, or add --overwrite", path_.string(),
                      contents);
}

void RunFolder::check_same(const Json& identity) {
  if (const std::string part = differing_part(stored_, Json::parse(to_text(identity)));
      !part.empty())
    refuse("a run with another " + part);
}

void RunFolder::claim_budget(const Budget& budget) {
  const Json limits = budget_json(budget);
  const std::optional<Record> earlier = context_->executor.journal().find("budget");
  if (!stored_.is_null()) {
    check_same({{"budget", limits}});
  } else if (earlier && earlier->fields != limits) {
    refuse("an unfinished run with another budget");
  }
  if (!earlier || earlier->fields != limits) context_->executor.journal().put("budget", {limits});
}

void RunFolder::abandon() {
  std::error_code ignored;
  if (made_journal_) fs::remove(path_ / kJournalFile, ignored);
  if (made_folder_) fs::remove(path_, ignored);
}

bool RunFolder::has_model(Pick pick) const {
  return lists_pick(stored_, pick) && is_file(path_ / model_file_name(pick));
}

bool RunFolder::has_models() const {
  return std::ranges::any_of(kPicks, [&](Pick pick) { return has_model(pick); });
}

bool RunFolder::holds_finished_run() const {
  const auto is_whole = [&](Pick pick) { return !lists_pick(stored_, pick) || has_model(pick); };
  return !overwrite_ && has_models() && stored_.value("stopped", Json()).is_null() &&
         std::ranges::all_of(kPicks, is_whole);
}

/// Those of result_files() that an earlier run wrote, whether or not they have changed since.
std::vector<fs::path> RunFolder::earlier_files() const {
  std::vector<fs::path> listed = ledger_.names();
  if (!stored_.is_null()) listed.append_range(figures_in(path_));
  for (const Pick pick : kPicks) {
    if (lists_pick(stored_, pick))
      listed.insert(listed.end(), {model_file_name(pick), plan_file_name(pick)});
    if (lists_pick(stored_, pick, "weights_file"))
      listed.push_back(weights_path(model_file_name(pick)));
  }
  const size_t points = stored_.is_null() ? 0 : stored_.value("points", Json()).size();
  for (size_t point = 0; point < points; ++point) listed.push_back(plan_file_name(point));

  std::vector<fs::path> names = result_files(path_);
  std::erase_if(names, [&](const fs::path& name) { return !std::ranges::contains(listed, name); });
  return names;
}

void RunFolder::warn_of_earlier_picks(const Findings& findings) const {
  const std::vector<fs::path> earlier = earlier_files();
  for (const Pick pick : kPicks) {
    if (ships(findings, pick) || !std::ranges::contains(earlier, fs::path(model_file_name(pick))))
      continue;
    context_->warnings.warn(text("an earlier run's {} is {}", model_file_name(pick),
                                 overwrite_
                                     ? "removed, since this run has no such pick"
                                     : "left as it is; this run has no such pick, so run.json and "
                                       "the report no longer describe it"));
  }
}

void RunFolder::write(const RunRecord& run, const Json& record) {
  // Every file is complete on disk before the first one replaces anything. run.json goes first and
  // comes last, so that it never describes files other than its own.
  context_->executor.journal().forget(kMomentsPrefix);
  std::error_code ignored;
  fs::remove_all(staging(), ignored);
  const std::vector<fs::path> names = stage_files(run, record, staging());
  std::vector<fs::path> stale = earlier_files();
  for (const fs::path& name : names) std::erase(stale, name);
  for (const Pick pick : kPicks) {
    if (overwrite_ || ships(run.findings, pick)) continue;
    for (const fs::path& name : files_of(pick)) std::erase(stale, name);
  }
  stale.emplace(stale.begin(), kRunFile);
  ledger_.install(staging(), names, stale);
}

}  // namespace onnxtune
