#include "base/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/hash.h"

namespace onnxtune {
namespace {

constexpr std::string_view kJournalFormat = "onnxtune-journal";
constexpr int kJournalVersion = 1;
constexpr const char* kSubjectKey = "subject";

/// Before each record's key, CBOR description and tensor bytes.
struct Frame {
  uint32_t key_size = 0;
  uint32_t description_size = 0;
  uint64_t data_size = 0;
  uint64_t checksum = 0;

  size_t size() const { return sizeof(Frame) + key_size + description_size + data_size; }
  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof(Frame)}; }
};
static_assert(sizeof(Frame) == 24 && std::endian::native == std::endian::little);

uint64_t checksum_of(Frame frame, std::string_view body) {
  frame.checksum = 0;
  return hash_bytes(body, hash_bytes(frame.bytes()));
}

/// Nothing is scored on strings or narrow types, so they come back undefined.
std::string_view stored_bytes(const Tensor& tensor) {
  return tensor.is_plain() ? tensor.bytes() : "";
}

std::string to_bytes(const std::string& key, const Record& record) {
  Json tensors = Json::array();
  Frame frame{.key_size = static_cast<uint32_t>(key.size())};
  for (const Tensor& tensor : record.tensors) {
    tensors.push_back(Json::array({std::to_underlying(tensor.type()), tensor.shape()}));
    frame.data_size += stored_bytes(tensor).size();
  }
  std::string description;
  Json::to_cbor(Json::array({record.fields, tensors}), description);
  frame.description_size = static_cast<uint32_t>(description.size());

  std::string bytes(sizeof(Frame), '\0');
  bytes.reserve(frame.size());
  bytes.append(key).append(description);
  for (const Tensor& tensor : record.tensors) bytes += stored_bytes(tensor);
  frame.checksum = checksum_of(frame, std::string_view(bytes).substr(sizeof(Frame)));
  std::memcpy(bytes.data(), &frame, sizeof(Frame));
  return bytes;
}

Frame frame_of(std::string_view bytes) {
  Frame frame;
  std::memcpy(&frame, bytes.data(), sizeof(Frame));
  return frame;
}

Record from_bytes(const Bytes& bytes) {
  const Frame frame = frame_of(bytes.view);
  size_t at = sizeof(Frame) + frame.key_size;
  const Json description = Json::from_cbor(bytes.view.substr(at, frame.description_size));
  at += frame.description_size;
  Record record{description.at(0)};
  for (const Json& tensor : description.at(1)) {
    const auto type = static_cast<DataType>(tensor.at(0).get<int>());
    const auto shape = tensor.at(1).get<Shape>();
    const size_t size = checked_byte_size(shape, element_size(type)).value_or(0);
    record.tensors.push_back(element_size(type) == 0 ? Tensor()
                                                     : Tensor(type, shape, bytes.slice(at, size)));
    at += size;
  }
  return record;
}

}  // namespace

std::string pack(std::span<const Record> records) {
  std::string bytes;
  for (const Record& record : records) bytes += to_bytes("", record);
  return bytes;
}

std::vector<Record> unpack(const Bytes& bytes) {
  std::vector<Record> records;
  for (size_t at = 0; at < bytes.view.size();) {
    const size_t size = frame_of(bytes.view.substr(at)).size();
    records.push_back(from_bytes(bytes.slice(at, size)));
    at += size;
  }
  return records;
}

bool begins_like_journal(std::string_view contents) {
  return contents.empty() || contents[0] == 0 ||
         contents[0] == static_cast<char>(std::strlen(kSubjectKey));
}

Journal::Journal(fs::path path, Warn warn)
    : path_(std::move(path)),
      warn_(std::move(warn)),
      file_(std::make_unique<Descriptor>(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666))) {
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
  for (end_ = 0; file.view.size() - end_ >= sizeof(Frame);) {
    const std::string_view rest = file.view.substr(end_);
    const Frame frame = frame_of(rest);
    if (frame.data_size > rest.size() || frame.size() > rest.size()) break;
    const std::string_view body = rest.substr(sizeof(Frame), frame.size() - sizeof(Frame));
    if (frame.checksum != checksum_of(frame, body)) break;
    index_[std::string(body.substr(0, frame.key_size))] = {end_, frame.size()};
    end_ += frame.size();
  }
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
  return from_bytes(Bytes::own(std::move(bytes)));
}

void Journal::put(const std::string& key, const Record& record) {
  if (!enabled()) return;
  const std::string bytes = to_bytes(key, record);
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

  const fs::path partial = path_.string() + ".partial";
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
  } else {
    unlink(partial.c_str());
  }
}

}  // namespace onnxtune
