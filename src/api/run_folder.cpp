#include "api/run_folder.h"

#include <sstream>
#include "api/report_files.h"
#include "base/journal.h"
#include "graph/pending_model.h"
#include "quant/plan_file.h"
#include "quant/prepare.h"

namespace onnxtune {
namespace {

constexpr std::array kPicks{Pick::kSmallest, Pick::kFastest, Pick::kBalanced};
constexpr const char* kJournalFile = "run.journal";
/// Lists a run's files while run.json is away, so that after a crash they are still known as ours.
constexpr const char* kMovingFile = ".onnxtune-moving";

std::vector<fs::path> files_of(Pick pick, const fs::path& folder) {
  const fs::path model = folder / model_file_name(pick);
  return {model, weights_path(model), folder / plan_file_name(pick)};
}

/// The files in `folder` that have a name which a run uses, but for run.json and the journal.
std::vector<fs::path> result_files(const fs::path& folder) {
  std::vector<fs::path> files = old_figures(folder);
  files.push_back(folder / kPageFile);
  for (const Pick pick : kPicks) files.append_range(files_of(pick, folder));
  std::error_code ignored;
  for (const auto& entry :
       fs::directory_iterator((folder / plan_file_name(0)).parent_path(), ignored)) {
    const auto point = parse_number<size_t>(entry.path().stem().stem().string());
    if (point && entry.path() == folder / plan_file_name(*point)) files.push_back(entry.path());
  }
  std::erase_if(files, [](const fs::path& file) { return !is_file(file); });
  return files;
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
    : path_(options.output), overwrite_(options.overwrite), context_(&context) {
  for (const fs::path& name : {fs::path(kRunFile), fs::path(kJournalFile), fs::path(kPageFile),
                               plan_file_name(0), fs::path(kFiguresFolder) / "points.csv"})
    check_writable(path_ / name, inputs);
  for (const Pick pick : kPicks) {
    for (const fs::path& file : files_of(pick, path_)) check_writable(file, inputs);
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
  made_journal_ = !is_file(path_ / kJournalFile);
  const std::vector<fs::path> ours = old_files();
  for (const fs::path& file : result_files(path_)) {
    if (!std::ranges::contains(ours, file))
      refuse(text("a {} that is not from a run there", file.lexically_relative(path_).string()));
  }
  if (!made_journal_ && !begins_like_journal(read_file(path_ / kJournalFile).view))
    refuse("a run.journal that is not from a run there");
  if (!stored_.is_null()) check_same(identity);

  auto journal = std::make_shared<Journal>(
      path_ / kJournalFile, [&context](const std::string& message) { context.warn(message); });
  context.set_journal(journal);
  if (stored_.is_null() && !journal->subject().is_null()) {
    if (const std::string part = differing_part(journal->subject(), identity); !part.empty())
      refuse("an unfinished run with another " + part);
  }
  Json subject = identity;
  subject["setting"] = setting;
  journal->start(subject);
  fs::remove_all(staging(), ignored);
}

RunFolder::~RunFolder() {
  std::error_code ignored;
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
  const std::optional<Record> earlier = context_->journal().find("budget");
  if (!stored_.is_null()) {
    check_same({{"budget", limits}});
  } else if (earlier && earlier->fields != limits) {
    refuse("an unfinished run with another budget");
  }
  if (!earlier || earlier->fields != limits) context_->journal().put("budget", {limits});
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

/// Those of result_files() that an earlier run wrote.
std::vector<fs::path> RunFolder::old_files() const {
  std::vector<fs::path> listed;
  const bool our_page = is_file(path_ / kPageFile) && !has_foreign_page(path_);
  if (our_page) listed.push_back(path_ / kPageFile);
  if (our_page || !stored_.is_null()) listed.append_range(old_figures(path_));
  for (const Pick pick : kPicks) {
    if (lists_pick(stored_, pick))
      listed.insert(listed.end(), {path_ / model_file_name(pick), path_ / plan_file_name(pick)});
    if (lists_pick(stored_, pick, "weights_file"))
      listed.push_back(weights_path(path_ / model_file_name(pick)));
  }
  const size_t points = stored_.is_null() ? 0 : stored_.value("points", Json()).size();
  for (size_t point = 0; point < points; ++point) listed.push_back(path_ / plan_file_name(point));
  std::istringstream moving(is_file(path_ / kMovingFile) ? read_text(path_ / kMovingFile) : "");
  for (std::string name; std::getline(moving, name);) listed.push_back(path_ / name);

  std::vector<fs::path> files = result_files(path_);
  std::erase_if(files, [&](const fs::path& file) { return !std::ranges::contains(listed, file); });
  return files;
}

void RunFolder::warn_of_lost_picks(const Findings& findings) const {
  for (const Pick pick : kPicks) {
    const auto is_new = [&](const Picked& picked) { return picked.pick == pick && picked.shipped; };
    if (has_model(pick) && std::ranges::none_of(findings.picks, is_new))
      context_->warn(text("the earlier run's {} is removed, since this run has no such pick",
                          model_file_name(pick)));
  }
}

void RunFolder::write(const RunRecord& run, const Json& record) {
  // Every file is complete on disk before the first one replaces anything. run.json goes first and
  // comes last, so that it never describes files other than its own.
  context_->journal().forget(kMomentsPrefix);
  std::error_code error;
  fs::remove_all(staging(), error);
  const std::vector<fs::path> names = stage_files(run, record, staging());
  std::vector<fs::path> stale = old_files();
  for (const fs::path& name : names) std::erase(stale, path_ / name);
  std::string moving;
  for (const fs::path& file : stale) moving += file.lexically_relative(path_).string() + "\n";
  for (const fs::path& name : names) moving += name.string() + "\n";
  write_atomically(path_ / kMovingFile, moving);
  fs::remove(path_ / kRunFile, error);
  for (const fs::path& file : stale) fs::remove(file, error);
  for (const fs::path& name : names) {
    fs::create_directories((path_ / name).parent_path(), error);
    fs::rename(staging() / name, path_ / name, error);
    if (error) throw write_error(path_ / name, lower_case(error.message()));
  }
  fs::remove(path_ / kMovingFile, error);
}

}  // namespace onnxtune
