#include "base/ledger.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/user_folders.h"

namespace onnxtune::inline base {
namespace {

constexpr std::string_view kLedgerFormat = "onnxtune-written";
constexpr int kLedgerVersion = 1;

/// A link counts, even one that leads nowhere.
bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

/// Empty for anything but a plain file.
std::string checksum_of(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(fs::symlink_status(path, ignored))) return {};
  constexpr size_t kBlock = size_t{64} << 20U;
  const Bytes file = read_file(path);
  uint64_t hash = 0;
  for (size_t start = 0; start < file.view.size(); start += kBlock) {
    const Bytes block = file.slice(start, kBlock);
    hash = hash_bytes(block.view, hash);
    block.release_pages();
  }
  return hash_name(hash);
}

fs::path ledger_file(const fs::path& folder, Ledger::Storage storage) {
  if (storage == Ledger::Storage::kInFolder) return folder / ".onnxtune-written";
  std::error_code ignored;
  const fs::path place = fs::weakly_canonical(fs::absolute(folder), ignored) / "";
  return onnxtune_cache() / text("written/{:016x}.json", hash_bytes(place.string()));
}

/// A ledger may come with a folder from elsewhere, and must not lead out of it.
bool names_file_in(const fs::path& folder, const fs::path& name) {
  return lies_in(folder, (folder / name).parent_path());
}

}  // namespace

Ledger::Ledger(fs::path folder, Storage storage, bool overwrite, OptionId option)
    : folder_(folder.empty() ? "." : std::move(folder)),
      storage_(storage),
      file_(ledger_file(folder_, storage)),
      overwrite_(overwrite),
      option_(option),
      known_(read()) {}

Ledger::Checksums Ledger::read() const {
  // With no ledger to go by, every file is the user's, which is the safe side.
  try {
    return parse_document(read_text(file_), kLedgerFormat, kLedgerVersion).at("files");
  } catch (const InputError&) {
    return {};
  } catch (const Json::exception&) {
    return {};
  }
}

std::vector<fs::path> Ledger::names() const {
  std::vector<fs::path> names;
  for (const auto& [name, checksums] : known_) {
    if (is_file(folder_ / name) && names_file_in(folder_, name)) names.emplace_back(name);
  }
  return names;
}

void Ledger::check(const fs::path& name) const { check(name, known_); }

void Ledger::check(const fs::path& name, const Checksums& known) const {
  if (overwrite_ || !is_taken(folder_ / name)) return;
  const auto found = known.find(as_stored(name));
  if (found != known.end() && found->second.contains(checksum_of(folder_ / name))) return;
  throw input_error(
      "{}: holds a {} that is not from a run of onnxtune, or has changed since; choose another {}, "
      "or add @overwrite",
      folder_.string(), name.string(), option_);
}

void Ledger::install(const fs::path& staging, std::span<const fs::path> names,
                     std::span<const fs::path> stale) {
  const Checksums before = read();
  Checksums during;
  Checksums after;
  for (const fs::path& name : names) {
    const std::string key = as_stored(name);
    const std::string checksum = checksum_of(staging / name);
    during[key] = before.contains(key) ? before.at(key) : std::set<std::string>();
    during[key].insert(checksum);
    after[key] = {checksum};
    check(name, during);
  }
  for (const fs::path& name : stale) {
    if (after.try_emplace(as_stored(name)).second) check(name, before);
  }

  const auto lock = delay_quitting();
  store(during, staging);
  std::error_code error;
  for (const fs::path& name : stale) {
    if (!names_file_in(folder_, name)) continue;
    fs::remove(folder_ / name, error);
    for (fs::path above = name.lexically_normal().parent_path(); stays_in_folder(above);
         above = above.parent_path()) {
      if (fs::is_symlink(folder_ / above, error) || !fs::remove(folder_ / above, error)) break;
    }
  }
  for (const fs::path& name : names) {
    fs::create_directories((folder_ / name).parent_path(), error);
    fs::rename(staging / name, folder_ / name, error);
    if (error) throw write_error(folder_ / name, lower_case(error.message()));
  }
  store(after, staging);
  known_ = read();
}

void Ledger::write(const fs::path& name, std::string_view contents) {
  const TempFolder staging(folder_);
  write_atomically(staging.path() / name, contents);
  install(staging.path(), std::array{name});
}

void Ledger::store(const Checksums& changes, const fs::path& staging) const {
  std::error_code ignored;
  fs::create_directories(file_.parent_path(), ignored);
  // A folder of results is locked already, but many commands share the cache.
  const Descriptor lock(open(file_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (storage_ == Storage::kInCache) flock(lock.get(), LOCK_EX);
  Checksums all = read();
  for (const auto& [name, checksums] : changes) all[name] = checksums;
  std::erase_if(all, [](const auto& entry) { return entry.second.empty(); });
  Json document = new_document(kLedgerFormat, kLedgerVersion);
  document["files"] = all;
  if (storage_ == Storage::kInFolder) {
    const fs::path staged = staging / file_.filename();
    write_atomically(staged, to_text(document));
    if (rename(staged.c_str(), file_.c_str()) != 0) throw write_error(file_);
    return;
  }
  try {
    write_atomically(file_, to_text(document));
  } catch (const InputError&) {
    return;  // Without a cache, the only cost is that replacing these files will take --overwrite.
  }
}

Ledger ledger_beside(const fs::path& file, bool overwrite, OptionId option) {
  return {file.parent_path(), Ledger::Storage::kInCache, overwrite, option};
}

}  // namespace onnxtune::inline base
