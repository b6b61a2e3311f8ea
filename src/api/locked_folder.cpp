#include "api/locked_folder.h"

#include "api/report_files.h"
#include "exec/journal.h"

namespace onnxtune {

LockedFolder::LockedFolder(Options options, std::span<const fs::path> inputs,
                           std::span<const fs::path> results)
    : options_(std::move(options)),
      journal_((options_.path / options_.record_file).replace_extension(".journal")),
      ledger_(options_.path, Ledger::Storage::kInFolder, options_.overwrite, options_.option) {
  const fs::path record = options_.path / options_.record_file;
  for (const fs::path& file : {record, journal_}) check_writable(file, inputs, options_.option);
  for (const fs::path& name : results)
    check_writable(options_.path / name, inputs, options_.option);
  std::error_code ignored;  // Opening the journal reports the same cause.
  made_folder_ = fs::create_directories(options_.path, ignored);
  lock_ = lock_folder(options_.path);
  try {
    if (is_file(record))
      stored_ = parse_document(read_text(record), options_.format, options_.version);
  } catch (const InputError& error) {
    refuse(text("a {} that {}", options_.record_file.string(), error.what()));
  }
}

void LockedFolder::refuse(const std::string& contents) const {
  if (options_.overwrite) return;
  throw input_error("{}: holds {}; choose another {}, or add @overwrite", options_.path.string(),
                    contents, options_.option);
}

void LockedFolder::refuse_foreign_page() const {
  if (const auto other = other_record_in(options_.path, options_.record_file))
    refuse(text("the report.html of another command's {}", *other));
}

void LockedFolder::start_journal(const Json& subject,
                                 const std::function<void(const Json&)>& check_unfinished,
                                 Context& context) {
  made_journal_ = !is_file(journal_);
  if (!made_journal_ && !begins_like_journal(read_file(journal_).view))
    refuse(text("a {} that is not from a run there", journal_.filename().string()));
  const auto journal = std::make_shared<Journal>(
      journal_, [&context](const std::string& message) { context.warnings.warn(message); });
  if (stored_.is_null() && !journal->subject().is_null()) check_unfinished(journal->subject());
  journal->start(subject);
  context.executor.set_journal(journal);
  staging_ = std::make_unique<TemporaryPath>(options_.path / ".onnxtune-staging");
  std::error_code ignored;
  fs::remove_all(staging(), ignored);
}

void LockedFolder::install(std::vector<fs::path> names, std::vector<fs::path> stale) {
  // The record goes first and comes last, so that it never describes files other than its own.
  stale.insert(stale.begin(), options_.record_file);
  names.push_back(options_.record_file);
  ledger_.install(staging(), names, stale);
}

void LockedFolder::abandon() const {
  std::error_code ignored;
  fs::remove_all(staging(), ignored);
  if (made_journal_) fs::remove(journal_, ignored);
  if (made_folder_) fs::remove(options_.path, ignored);
}

}  // namespace onnxtune
