#include "exec/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace onnxtune::exec {
namespace {

constexpr std::string_view kJournalFormat = "onnxtune-journal";
constexpr int kJournalVersion = 1;
constexpr const char* kSubjectKey = "subject";

}  // namespace

bool begins_like_journal(std::string_view contents) {
  return contents.empty() || contents[0] == 0 ||
         contents[0] == static_cast<char>(std::strlen(kSubjectKey));
}

Journal::Journal(fs::path path, Warn warn)
    : path_(std::move(path)),
      warn_(std::move(warn)),
      file_(std::make_unique<Descriptor>(
          open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666))) {
  if (file_->get() < 0) throw write_error(path_);
  scan();
  if (const auto first = find(kSubjectKey)) {
    subject_ = about(path_.string(), [&] {
      return checked_document(first->fields, kJournalFormat, kJournalVersion)["subject"];
    });
  }
}

void Journal::scan() {
  const Bytes file = read_file(path_);
  index_.clear();
  for (end_ = 0; const auto found = whole_record_at(file.view.substr(end_)); end_ += found->size)
    index_[std::string(found->key)] = {end_, found->size};
}

void Journal::start(const Json& subject) {
  const Json stored = Json::parse(to_text(subject));
  const bool same = subject_ == stored;
  if (!same) {
    index_.clear();
    end_ = 0;
  }
  if (ftruncate(file_->get(), static_cast<off_t>(end_)) != 0) throw write_error(path_);
  if (same) return;
  Json first = new_document(kJournalFormat, kJournalVersion);
  first["subject"] = subject_ = stored;
  put(kSubjectKey, {first});
}

bool Journal::has(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  return index_.contains(key);
}

std::optional<Record> Journal::find(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) return std::nullopt;
  std::string bytes(found->second.size, '\0');
  if (!file_->read_at(found->second.offset, bytes))
    throw input_error("{}: cannot be read: {}", path_.string(), system_error_text());
  return decode_record(Bytes::own(std::move(bytes)));
}

void Journal::put(const std::string& key, const Record& record) {
  if (!enabled()) return;
  const std::string bytes = encode_record(key, record);
  const std::scoped_lock lock(mutex_);
  if (full_) return;
  if (file_->write_at(end_, bytes)) {
    index_[key] = {end_, bytes.size()};
    end_ += bytes.size();
    return;
  }
  full_ = true;
  warn_(text("{} cannot grow ({}), so later work is not kept for resuming", path_.string(),
             system_error_text()));
  // If this fails too, the checksum marks where the good records end.
  std::ignore = ftruncate(file_->get(), static_cast<off_t>(end_));
}

Json Journal::remember(const std::string& key, const std::function<Json()>& compute) {
  if (auto known = find(key)) return std::move(known->fields);
  Json fields = compute();
  put(key, {fields});
  return fields;
}

void Journal::forget(std::string_view prefix) {
  const std::scoped_lock lock(mutex_);
  std::vector<Span> kept;
  for (const auto& [key, span] : index_) {
    if (!key.starts_with(prefix)) kept.push_back(span);
  }
  if (kept.size() == index_.size()) return;
  std::ranges::sort(kept, {}, &Span::offset);

  const TemporaryPath temporary(partial_name(path_));
  const fs::path& partial = temporary.path();
  auto copy = std::make_unique<Descriptor>(
      open(partial.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  size_t end = 0;
  const auto append = [&](const Span& span) {
    std::string bytes(span.size, '\0');
    return file_->read_at(span.offset, bytes) &&
           copy->write_at(std::exchange(end, end + span.size), bytes);
  };
  if (std::ranges::all_of(kept, append) && rename(partial.c_str(), path_.c_str()) == 0) {
    file_ = std::move(copy);
    scan();
  }
}

}  // namespace onnxtune::exec
