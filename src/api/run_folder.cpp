#include "api/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include "api/report_files.h"
#include "base/journal.h"
#include "graph/pending_model.h"
#include "quant/plan_file.h"
#include "quant/prepare.h"

namespace onnxtune {
namespace {

constexpr std::array kPicks{Pick::kSmallest, Pick::kFastest, Pick::kBalanced};
constexpr const char* kJournalFile = "run.journal";

std::vector<fs::path> files_of(Pick pick, const fs::path& folder) {
  const fs::path model = folder / model_file_name(pick);
  return {model, weights_path(model), folder / plan_file_name(pick)};
}

bool lists_pick(const Json& run, Pick pick) {
  const Json::json_pointer file(text("/picks/{}/file", to_string(pick)));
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
  lock_ = std::make_unique<Descriptor>(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (flock(lock_->get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw input_error("{}: another onnxtune is working there; wait for it, or choose another -o",
                      path_.string());

  if (is_file(path_ / kRunFile)) {
    try {
      stored_ = parse_document(read_text(path_ / kRunFile), kRunFormat, kRunVersion);
    } catch (const InputError& error) {
      refuse(text("a run.json that {}", error.what()));
    }
  }
  made_journal_ = !is_file(path_ / kJournalFile);
  const std::vector<fs::path> ours = old_files();
  for (const Pick pick : kPicks) {
    for (const fs::path& file : files_of(pick, path_)) {
      if (is_file(file) && !std::ranges::contains(ours, file))
        refuse(text("a {} that is not from a run there", file.filename().string()));
    }
  }
  if (has_foreign_page(path_)) refuse("a report.html that is not from a run there");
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
  is_same_run_ = false;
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

bool RunFolder::holds_finished_run() const {
  return is_same_run_ && !stored_.is_null() && stored_.value("stopped", Json()).is_null() &&
         stored_.value("failure", Json()).is_null() && std::ranges::all_of(kPicks, [&](Pick pick) {
           return !lists_pick(stored_, pick) || is_file(path_ / model_file_name(pick));
         });
}

/// What an earlier run wrote. One that has a journal and no run.json may have been killed while
/// its files were moving in.
std::vector<fs::path> RunFolder::old_files() const {
  const bool unfinished = stored_.is_null() && !made_journal_;
  if (stored_.is_null() && !unfinished) return {};
  std::vector<fs::path> files = old_figures(path_);
  for (const Pick pick : kPicks) {
    if (unfinished || lists_pick(stored_, pick)) files.append_range(files_of(pick, path_));
  }
  const size_t points = unfinished ? 0 : stored_.value("points", Json()).size();
  for (size_t point = 0; point < points; ++point) files.push_back(path_ / plan_file_name(point));
  return files;
}

void RunFolder::write(const RunRecord& run, const Json& record) {
  const auto is_shipped = [](const Picked& picked) { return picked.shipped.has_value(); };
  const bool had_models =
      std::ranges::any_of(kPicks, [&](Pick pick) { return lists_pick(stored_, pick); });
  if (had_models && std::ranges::none_of(run.findings.picks, is_shipped)) return;

  // Every file is complete on disk before the first one replaces anything. run.json goes first and
  // comes last, so that it never describes files other than its own.
  context_->journal().forget(kMomentsPrefix);
  std::error_code error;
  fs::remove_all(staging(), error);
  const std::vector<fs::path> names = stage_files(run, record, staging());
  std::vector<fs::path> stale = old_files();
  for (const fs::path& name : names) std::erase(stale, path_ / name);
  fs::remove(path_ / kRunFile, error);
  for (const fs::path& file : stale) fs::remove(file, error);
  for (const fs::path& name : names) {
    fs::create_directories((path_ / name).parent_path(), error);
    fs::rename(staging() / name, path_ / name, error);
    if (error)
      throw input_error("{}: cannot be written: {}", (path_ / name).string(),
                        lower_case(error.message()));
  }
}

}  // namespace onnxtune
