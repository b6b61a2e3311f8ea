#include "api/result_folder.h"

#include "base/journal.h"
#include "graph/load.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune {

ResultFolder::ResultFolder(Request request, Context& context)
    : request_(std::move(request)),
      context_(&context),
      journal_((request_.path / request_.record_file).replace_extension(".journal")) {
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
  if (!stored.is_null()) take_over(stored["identity"], stored["files"], "a run");
  made_journal_ = !is_file(journal_);
  if (!made_journal_ && !begins_like_journal(read_file(journal_).view))
    refuse(text("a {} that is not from a run there", journal_.filename().string()));

  const auto journal = std::make_shared<Journal>(
      journal_, [&context](const std::string& message) { context.warn(message); });
  if (journal->subject().contains("identity")) {
    take_over(stored.is_null() ? journal->subject().at("identity") : request_.identity,
              journal->find("files").value_or(Record()).fields, "an unfinished run");
  }
  journal->start({{"identity", request_.identity}, {"onnxtune", version()}});
  context.set_journal(journal);
  fs::remove_all(staging(), ignored);
}

ResultFolder::~ResultFolder() {
  std::error_code ignored;
  fs::remove_all(staging(), ignored);
  if (std::uncaught_exceptions() == 0 || context_->stop_reason() != StopReason::kNone) return;
  if (made_journal_ && !context_->journal().has("files")) fs::remove(journal_, ignored);
  if (made_folder_) fs::remove(request_.path, ignored);
}

void ResultFolder::refuse(const std::string& contents) const {
  if (request_.overwrite.value_or(false)) return;
  throw input_error("{}: holds {}; choose another {}{}", request_.path.string(), contents,
                    request_.flag, request_.overwrite ? ", or add --overwrite" : "");
}

void ResultFolder::take_over(const Json& identity, const Json& files, std::string_view kind) {
  for (const auto& part : request_.identity.items()) {
    if (!identity.contains(part.key()) || identity.at(part.key()) != part.value())
      refuse(text("{} with other {}", kind, part.key()));
  }
  for (const Json& name : files) {
    if (name.is_string() && stays_in_folder(fs::path(name.get<std::string>()).lexically_normal()))
      ours_.emplace(name.get<std::string>());
  }
}

void ResultFolder::check_free(const fs::path& name) const {
  check_writable(request_.path / name, request_.inputs, request_.flag);
  if (is_file(request_.path / name) && !ours_.contains(name))
    refuse(text("a {} that is not from such a run", name.string()));
}

void ResultFolder::commit(Json& record, const Files& files) {
  for (const auto& [name, contents] : files) write_atomically(staging() / name, contents);
  std::error_code error;
  std::set<fs::path> names;
  for (const auto& entry : fs::recursive_directory_iterator(staging(), error)) {
    if (is_file(entry.path())) names.insert(entry.path().lexically_relative(staging()));
  }
  record["identity"] = request_.identity;
  record["files"] = names;
  write_atomically(staging() / request_.record_file, to_text(record));

  // While the record is away, the journal says which files are ours.
  std::set<fs::path> both = ours_;
  both.insert_range(names);
  context_->journal().put("files", {Json(ours_)});
  for (const fs::path& name : both) {
    if (names.contains(name) || is_file(request_.path / name)) check_free(name);
  }
  context_->journal().put("files", {Json(both)});
  fs::remove(request_.path / request_.record_file, error);
  for (const fs::path& name : ours_) {
    if (names.contains(name) || !is_file(request_.path / name)) continue;
    fs::remove(request_.path / name, error);
    if (name.has_parent_path()) fs::remove(request_.path / name.parent_path(), error);
  }
  std::vector<fs::path> moving(std::from_range, names);
  moving.push_back(request_.record_file);
  for (const fs::path& name : moving) {
    fs::create_directories((request_.path / name).parent_path(), error);
    fs::rename(staging() / name, request_.path / name, error);
    if (error) throw write_error(request_.path / name, lower_case(error.message()));
  }
  context_->journal().put("files", {Json(names)});
}

}  // namespace onnxtune
