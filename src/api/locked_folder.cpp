#include "api/locked_folder.h"

#include "api/report_files.h"
#include "exec/journal.h"

namespace onnxtune::api {

/// Raise it when a journalled result changes its form or its value. Journals then start again.
constexpr int kRecordsVersion = 8;

LockedFolder::LockedFolder(Request request, std::span<const fs::path> results)
    : request_(std::move(request)),
      journal_((request_.path / request_.record.file).replace_extension(".journal")),
      ledger_(request_.path, Ledger::Storage::kInFolder, request_.overwrite, request_.option) {
  request_.identity = Json::parse(to_text(request_.identity));
  const fs::path record = request_.path / request_.record.file;
  for (const fs::path& file : {record, journal_})
    check_writable(file, request_.inputs, request_.option);
  for (const fs::path& name : results)
    check_writable(request_.path / name, request_.inputs, request_.option);
  std::error_code ignored;  // Opening the journal reports the same cause.
  made_folder_ = fs::create_directories(request_.path, ignored);
  lock_ = lock_folder(request_.path);
  try {
    if (is_file(record))
      stored_ = parse_document(read_text(record), request_.record.format, request_.record.version);
  } catch (const InputError& error) {
    refuse(text("a {} that {}", request_.record.file, error.what()));
  }
}

void LockedFolder::refuse(const std::string& contents) const {
  if (request_.overwrite) return;
  throw input_error("{}: holds {}; choose another {}, or add @overwrite", request_.path.string(),
                    contents, request_.option);
}

void LockedFolder::refuse_foreign_page() const {
  if (const auto other = other_record_in(request_.path, request_.record.file))
    refuse(text("the report.html of another command's {}", *other));
}

void LockedFolder::start_journal(Json subject,
                                 const std::function<void(const Json&)>& check_unfinished,
                                 exec::Context& context) {
  made_journal_ = !is_file(journal_);
  if (!made_journal_ && !exec::begins_like_journal(read_file(journal_).view))
    refuse(text("a {} that is not from a run there", journal_.filename().string()));
  const auto journal = std::make_shared<exec::Journal>(
      journal_, [&context](const std::string& message) { context.warnings.warn(message); });
  if (stored_.is_null() && !journal->subject().is_null()) check_unfinished(journal->subject());
  subject["records"] = kRecordsVersion;
  journal->start(subject);
  context.executor.set_journal(journal);
  staging_ = std::make_unique<TemporaryPath>(request_.path / ".onnxtune-staging");
  std::error_code ignored;
  fs::remove_all(staging(), ignored);
}

void LockedFolder::install(std::vector<fs::path> names, std::vector<fs::path> stale) {
  // The record goes first and comes last, so that it never describes files other than its own.
  stale.insert(stale.begin(), request_.record.file);
  names.emplace_back(request_.record.file);
  ledger_.install(staging(), names, stale);
}

void LockedFolder::abandon() const {
  std::error_code ignored;
  fs::remove_all(staging(), ignored);
  if (made_journal_) fs::remove(journal_, ignored);
  if (made_folder_) fs::remove(request_.path, ignored);
}

}  // namespace onnxtune::api
