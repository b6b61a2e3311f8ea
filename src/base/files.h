#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "base/option_id.h"
#include "base/temporary.h"
#include "base/tensor.h"
#include "onnxtune/error.h"

// Every function here throws InputError, naming the file, when the system refuses.

namespace onnxtune::inline base {

namespace fs = std::filesystem;

/// Maps a file into memory.
Bytes read_file(const fs::path& path);

/// The same values, mapped from a file that has no name; or `tensor`, if that cannot be written.
Tensor paged_out(const Tensor& tensor);

/// A text file as UTF-8 without a byte-order mark, whether it was saved as UTF-8 or UTF-16.
std::string read_text(const fs::path& path);

/// A complete file under a temporary name beside `path`. It takes that name on commit(), and is
/// removed otherwise.
class PendingFile {
 public:
  PendingFile(fs::path path, std::string_view contents);

  /// Where the contents are now.
  const fs::path& path() const { return partial_.path(); }
  void commit();

 private:
  fs::path target_;
  TemporaryPath partial_;
};

/// A hidden name in the folder of `path` that no other file has.
fs::path partial_name(const fs::path& path);

/// Afterwards `path` holds either what it held before, or all of `contents`.
void write_atomically(const fs::path& path, std::string_view contents);

/// Throws unless `path` can be written, its missing folders made, and it is none of `inputs`.
/// Creates nothing. `option` is the one that chose the path.
void check_writable(const fs::path& path, std::span<const fs::path> inputs,
                    OptionId option = OptionId("output"));

/// Like the std::filesystem queries, but false, not an exception, when the system cannot say.
bool is_folder(const fs::path& path);
bool is_file(const fs::path& path);

/// Whether a relative name stays inside its folder, by its text alone.
bool stays_in_folder(const fs::path& name);
/// Whether `path` is `folder` or inside it, once the links in both are followed.
bool lies_in(const fs::path& folder, const fs::path& path);

/// An open file, closed with the object.
class Descriptor {
 public:
  explicit Descriptor(int descriptor) : descriptor_(descriptor) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return descriptor_; }
  /// False, with errno set, unless every byte was written.
  bool write_at(size_t offset, std::string_view contents) const;
  /// False unless all of `buffer` was filled.
  bool read_at(size_t offset, std::span<char> buffer) const;

 private:
  int descriptor_;
};

/// A file under $TMPDIR that is gone once it is closed, however the process ends.
std::unique_ptr<Descriptor> unnamed_file();

/// Keeps other runs out of a folder while the result lives.
std::unique_ptr<Descriptor> lock_folder(const fs::path& path);

/// A new folder, removed with the object.
class TempFolder {
 public:
  /// Under $TMPDIR.
  TempFolder();
  /// Hidden inside `parent`, so that files can be renamed out of it. Removes those that killed
  /// commands left there.
  explicit TempFolder(const fs::path& parent);

  const fs::path& path() const { return folder_->path(); }

 private:
  std::unique_ptr<TemporaryPath> folder_;
  std::unique_ptr<Descriptor> lock_;  ///< Closed first: NFS cannot remove a file that is open.
};

/// The text of errno.
std::string system_error_text();

InputError write_error(const fs::path& path, const std::string& cause = system_error_text());

}  // namespace onnxtune::inline base
