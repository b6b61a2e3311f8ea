#include "base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace onnxtune::inline base {
namespace {

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) {
    const uint32_t first = static_cast<uint8_t>(bytes[at]);
    const uint32_t second = static_cast<uint8_t>(bytes[at + 1]);
    return big_endian ? (first << 8U) | second : (second << 8U) | first;
  };
  std::string out;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t point = unit(at);
    if (point >= 0xd800 && point < 0xdc00 && at + 3 < bytes.size()) {
      at += 2;
      point = 0x10000 + ((point & 0x3ffU) << 10U) + (unit(at) & 0x3ffU);
    }
    append_utf8(out, point);
  }
  return out;
}

constexpr std::string_view kHiddenPrefix = ".onnxtune-";
/// In a hidden folder, and locked for as long as the folder's maker lives.
constexpr const char* kLockFile = ".onnxtune-lock";

void remove_abandoned_folders(const fs::path& parent) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(parent, ignored)) {
    if (!entry.path().filename().string().starts_with(kHiddenPrefix) || entry.is_symlink(ignored))
      continue;
    const Descriptor lock(open((entry.path() / kLockFile).c_str(), O_RDWR | O_CLOEXEC));
    if (lock.get() >= 0 && flock(lock.get(), LOCK_EX | LOCK_NB) == 0)
      fs::remove_all(entry.path(), ignored);
  }
}

}  // namespace

std::string system_error_text() { return lower_case(std::generic_category().message(errno)); }

InputError write_error(const fs::path& path, const std::string& cause) {
  return input_error("{}: cannot be written: {}", path.string(), cause);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool stays_in_folder(const fs::path& name) {
  const fs::path normal = name.lexically_normal();
  return !normal.empty() && !normal.is_absolute() && *normal.begin() != "..";
}

bool lies_in(const fs::path& folder, const fs::path& path) {
  std::error_code ignored;
  return stays_in_folder(fs::weakly_canonical(path, ignored)
                             .lexically_relative(fs::weakly_canonical(folder, ignored)));
}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool Descriptor::write_at(size_t offset, std::string_view contents) const {
  while (!contents.empty()) {
    const ssize_t written =
        pwrite(descriptor_, contents.data(), contents.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    contents.remove_prefix(static_cast<size_t>(written));
    offset += static_cast<size_t>(written);
  }
  return true;
}

bool Descriptor::read_at(size_t offset, std::span<char> buffer) const {
  while (!buffer.empty()) {
    const ssize_t got =
        pread(descriptor_, buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    buffer = buffer.subspan(static_cast<size_t>(got));
    offset += static_cast<size_t>(got);
  }
  return true;
}

Bytes read_file(const fs::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) {
    throw input_error("{}: {}", path.string(), system_error_text());
  }
  if (S_ISDIR(status.st_mode)) throw input_error("{}: is a folder, not a file", path.string());
  if (!S_ISREG(status.st_mode)) throw input_error("{}: is not a regular file", path.string());

  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) throw input_error("{}: {}", path.string(), system_error_text());
  return {{static_cast<const char*>(address), size},
          std::shared_ptr<void>(address, [size](void* mapped) { munmap(mapped, size); }),
          true};
}

void Bytes::release_pages() const {
  if (!mapped || view.empty()) return;
  const size_t into_page =
      reinterpret_cast<uintptr_t>(view.data()) % static_cast<size_t>(getpagesize());
  madvise(const_cast<char*>(view.data()) - into_page, view.size() + into_page, MADV_DONTNEED);
}

std::unique_ptr<Descriptor> lock_folder(const fs::path& path) {
  auto lock = std::make_unique<Descriptor>(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (flock(lock->get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw input_error(
        "{}: another onnxtune is working there; wait for it, or choose another @output",
        path.string());
  }
  return lock;
}

std::unique_ptr<Descriptor> unnamed_file() {
  const TempFolder folder;
  return std::make_unique<Descriptor>(
      open((folder.path() / "file").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
}

Tensor paged_out(const Tensor& tensor) {
  try {
    const TempFolder folder;
    const fs::path path = folder.path() / "tensor";
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    return file.write_at(0, tensor.bytes()) ? Tensor(tensor.type(), tensor.shape(), read_file(path))
                                            : tensor;
  } catch (const InputError&) {
    return tensor;
  }
}

std::string read_text(const fs::path& path) {
  const Bytes file = read_file(path);
  const std::string_view bytes = file.view;
  if (bytes.size() > size_t{1} << 30U)
    throw input_error("{}: is {}, and the limit for a text file is 1 GiB", path.string(),
                      byte_count(bytes.size()));
  if (bytes.starts_with("\xff\xfe")) return from_utf16(bytes.substr(2), false);
  if (bytes.starts_with("\xfe\xff")) return from_utf16(bytes.substr(2), true);
  return std::string(bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0));
}

fs::path partial_name(const fs::path& path) {
  static std::atomic<size_t> serial = 0;
  return path.parent_path() / text("{}{}-{}.partial", kHiddenPrefix, getpid(), serial++);
}

PendingFile::PendingFile(fs::path path, std::string_view contents)
    : target_(std::move(path)), partial_(partial_name(target_)) {
  auto lock = delay_quitting();
  std::error_code ignored;  // Opening the file reports the same cause.
  if (target_.has_parent_path()) fs::create_directories(target_.parent_path(), ignored);
  const Descriptor file(
      open(this->path().c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  lock.unlock();
  if (file.get() < 0 || !file.write_at(0, contents) || fsync(file.get()) != 0)
    throw write_error(target_);
}

void PendingFile::commit() {
  if (rename(path().c_str(), target_.c_str()) != 0) throw write_error(target_);
}

void write_atomically(const fs::path& path, std::string_view contents) {
  PendingFile(path, contents).commit();
}

void check_writable(const fs::path& path, std::span<const fs::path> inputs, OptionId option) {
  std::error_code ignored;
  for (const fs::path& input : inputs) {
    if (fs::equivalent(path, input, ignored)) {
      throw input_error("{}: is an input, and inputs are never written; choose another {}",
                        path.string(), option);
    }
  }
  if (!path.has_filename() || (fs::exists(path, ignored) && !is_file(path))) {
    throw input_error("{}: is not a regular file; choose another {}", path.string(), option);
  }
  fs::path folder = path.parent_path();
  while (folder.has_relative_path() && !fs::exists(folder, ignored)) folder = folder.parent_path();
  if (folder.empty()) folder = ".";
  if (!is_folder(folder)) {
    throw input_error("{}: is a file, not a folder; choose another {}", folder.string(), option);
  }
  if (access(folder.c_str(), W_OK | X_OK) != 0) {
    throw write_error(folder);
  }
}

TempFolder::TempFolder() {
  const auto lock = delay_quitting();
  std::error_code error;
  std::string pattern = fs::temp_directory_path(error) / "onnxtune-XXXXXX";
  if (error || mkdtemp(pattern.data()) == nullptr) {
    throw input_error("cannot make a temporary folder: {}; set TMPDIR to a writable folder",
                      system_error_text());
  }
  folder_ = std::make_unique<TemporaryPath>(pattern);
}

TempFolder::TempFolder(const fs::path& parent) {
  const auto lock = delay_quitting();
  std::error_code ignored;
  fs::create_directories(parent, ignored);
  remove_abandoned_folders(parent);
  std::string pattern = parent / text("{}XXXXXX", kHiddenPrefix);
  if (mkdtemp(pattern.data()) == nullptr) throw write_error(parent);
  folder_ = std::make_unique<TemporaryPath>(pattern);
  // The file gets its name once it is locked, so that no other command finds it free.
  const fs::path unnamed = partial_name(path() / kLockFile);
  lock_ = std::make_unique<Descriptor>(open(unnamed.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (flock(lock_->get(), LOCK_EX) == 0) fs::rename(unnamed, path() / kLockFile, ignored);
}

}  // namespace onnxtune::inline base
