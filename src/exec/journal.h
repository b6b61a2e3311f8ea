#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/files.h"
#include "exec/record.h"

namespace onnxtune::exec {

/// Finished work, by key, in a file that only grows. Each record has a checksum, so after a crash
/// the file is good up to its last whole record. It is a cache: any record may be missing.
/// Thread-safe. docs/files.md describes the format.
class Journal {
 public:
  using Warn = std::function<void(const std::string&)>;

  /// Keeps nothing.
  Journal() = default;
  /// Opens or creates the file. One that is not a journal counts as empty, and is not changed
  /// before start(). Throws InputError if it cannot be opened, or is of a later format.
  Journal(fs::path path, Warn warn);

  /// What the records are valid for, as given to start(); null in an empty journal.
  const Json& subject() const { return subject_; }
  /// Keeps the records if they are for `subject`, and drops them if not. Call it before put().
  void start(const Json& subject);

  bool enabled() const { return file_ != nullptr; }
  bool has(const std::string& key) const;
  std::optional<Record> find(const std::string& key) const;
  /// If the disk is full, this warns once, and keeps no more.
  void put(const std::string& key, const Record& record);
  /// The fields under `key`; computed and kept if they are not there.
  Json remember(const std::string& key, const std::function<Json()>& compute);
  /// Frees the space of the records whose keys begin with `prefix`, if there is room to do so.
  void forget(std::string_view prefix);

 private:
  struct Span {
    size_t offset = 0;
    size_t size = 0;
  };

  void scan();

  fs::path path_;
  Warn warn_;
  std::unique_ptr<Descriptor> file_;
  Json subject_;
  mutable std::mutex mutex_;
  std::unordered_map<std::string, Span> index_;
  size_t end_ = 0;
  bool full_ = false;
};

/// True for a journal however it was cut short, or zeroed by a power cut; false for text.
bool begins_like_journal(std::string_view contents);

}  // namespace onnxtune::exec
