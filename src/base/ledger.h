#pragma once

#include <map>
#include <set>
#include <vector>

#include "base/files.h"
#include "base/option_id.h"

namespace onnxtune::inline base {

/// The checksums of the files that onnxtune wrote to one folder. Results go into place through it,
/// so that a file which is not as onnxtune left it is never replaced or removed, short of
/// --overwrite. Names are relative to the folder. docs/files.md describes the format.
class Ledger {
 public:
  enum class Storage : std::uint8_t {
    kInFolder,  ///< For a folder of results, which may be copied or moved whole.
    kInCache,   ///< For a folder of the user's, which gets no file that was not asked for.
  };

  /// `option` is the one that chose the folder or the file.
  Ledger(fs::path folder, Storage storage, bool overwrite, OptionId option = OptionId("output"));

  /// Those that onnxtune wrote and that are still there, changed or not.
  std::vector<fs::path> names() const;
  /// Throws InputError if there is a file of that name, and it must stay.
  void check(const fs::path& name) const;

  /// Removes `stale`, then moves `names` here from `staging` in their order. If any file must stay,
  /// it throws InputError and changes nothing. One that has the new contents already loses nothing.
  void install(const fs::path& staging, std::span<const fs::path> names,
               std::span<const fs::path> stale = {});
  /// The same for one file.
  void write(const fs::path& name, std::string_view contents);

 private:
  /// While files are being replaced, a name has the old checksum and the new.
  using Checksums = std::map<std::string, std::set<std::string>>;

  Checksums read() const;
  void check(const fs::path& name, const Checksums& known) const;
  /// Sets those names, and leaves the others as another command may just have made them.
  /// A ledger in the folder is written through `staging`, so that a kill leaves no file beside it.
  void store(const Checksums& changes, const fs::path& staging) const;

  fs::path folder_;
  Storage storage_;
  fs::path file_;
  bool overwrite_;
  OptionId option_;
  Checksums known_;
};

/// For a file that stands alone: the ledger of its folder, kept in the cache.
Ledger ledger_beside(const fs::path& file, bool overwrite, OptionId option);

}  // namespace onnxtune::inline base
