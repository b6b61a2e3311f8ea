#include "api/result_folder.h"

#include "api/report_files.h"
#include "exec/journal.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune {

ResultFolder::ResultFolder(Request request, Context& context)
    : request_(std::move(request)),
      context_(&context),
      journal_((request_.path / request_.record_file).replace_extension(".journal")),
      ledger_(request_.path, Ledger::Storage::kInFolder, request_.overwrite, request_.flag) {
  const fs::path record = request_.path / request_.record_file;
  for (const fs::path& file : {record, journal_})
    check_writable(file, request_.inputs, request_.flag);
  request_.identity = Json::parse(to_text(request_.identity));
  std::error_code ignored;  // Opening the journal reports the same cause.
  made_folder_ = fs::create_directories(request_.path, ignored);
  lock_ = lock_folder(request_.path);

  Json stored;
  try {
    if (is_file(record))
      stored = parse_document(read_text(record), request_.format, request_.version);
  } catch (const InputError& error) {
    refuse(text("a {} that {}", request_.record_file.string(), error.what()));
  }
  if (!stored.is_null()) check_same(stored["identity"], "a run");
  for (const Json& name : stored.is_null() ? Json() : stored["files"]) {
    if (name.is_string() && is_file(request_.path / name.get<std::string>()))
      earlier_.emplace(name.get<std::string>());
  }
  ledger_.check(request_.record_file);
  for (const fs::path& name : earlier_) check_free(name);
  made_journal_ = !is_file(journal_);
  if (!made_journal_ && !begins_like_journal(read_file(journal_).view))
    refuse(text("a {} that is not from a run there", journal_.filename().string()));

  const auto journal = std::make_shared<Journal>(
      journal_, [&context](const std::string& message) { context.warnings.warn(message); });
  if (stored.is_null() && journal->subject().contains("identity"))
    check_same(journal->subject().at("identity"), "an unfinished run");
  journal->start({{"identity", request_.identity}, {"onnxtune", version()}});
  context.executor.set_journal(journal);
  staging_ = std::make_unique<TemporaryPath>(request_.path / ".onnxtune-staging");
  fs::remove_all(staging(), ignored);
}

ResultFolder::~ResultFolder() {
  staging_.reset();
  if (std::uncaught_exceptions() == 0 ||
      context_->executor.deadline().stop_reason() != StopReason::kNone)
    return;
  std::error_code ignored;
  if (made_journal_) fs::remove(journal_, ignored);
  if (made_folder_) fs::remove(request_.path, ignored);
}

void ResultFolder::refuse(const std::string& contents) const {
  if (request_.overwrite) return;
  throw input_error("{}: holds {}; choose another {}, or add --overwrite", request_.path.string(),
                    contents, request_.flag);
}

void ResultFolder::check_same(const Json& identity, std::string_view kind) const {
  for (const auto& part : request_.identity.items()) {
    if (!identity.contains(part.key()) || identity.at(part.key()) != part.value())
      refuse(text("{} with other {}", kind, part.key()));
  }
}

void ResultFolder::check_free(const fs::path& name) const {
  check_writable(request_.path / name, request_.inputs, request_.flag);
  ledger_.check(name);
  if (name != kPageFile) return;
  if (const auto other = other_record_in(request_.path, request_.record_file))
    refuse(text("the report.html of another command's {}", *other));
}

void ResultFolder::commit(Json& record, const Files& files) {
  for (const auto& [name, contents] : files) write_atomically(staging() / name, contents);
  std::error_code error;
  std::vector<fs::path> names;
  for (const auto& entry : fs::recursive_directory_iterator(staging(), error)) {
    if (is_file(entry.path())) names.push_back(entry.path().lexically_relative(staging()));
  }
  std::ranges::sort(names);
  for (const fs::path& name : names) check_free(name);
  record["identity"] = request_.identity;
  record["files"] = names;
  write_atomically(staging() / request_.record_file, to_text(record));

  // The record goes first and comes last, so that it never describes files other than its own.
  std::vector stale{request_.record_file};
  stale.append_range(earlier_);
  names.push_back(request_.record_file);
  ledger_.install(staging(), names, stale);
}

}  // namespace onnxtune
