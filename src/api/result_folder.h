#pragma once

#include <set>

#include "api/locked_folder.h"
#include "base/json.h"
#include "exec/context.h"
#include "report/page_parts.h"

namespace onnxtune {

/// The folder that `diff`, `mutate`, `compat` or --split writes, locked against other runs while
/// the object lives. Only the files that its record lists are ever removed.
class ResultFolder {
 public:
  using Request = LockedFolder::Request;

  /// Gives the context the folder's journal. Throws InputError if the folder cannot be written, or
  /// holds another run and may not be overwritten.
  ResultFolder(Request request, Context& context);
  ResultFolder(const ResultFolder&) = delete;
  ResultFolder& operator=(const ResultFolder&) = delete;
  /// A run that was refused leaves no journal to stand in the way of the corrected one.
  ~ResultFolder();

  /// Where files wait for commit().
  fs::path staging() const { return folder_.staging(); }
  /// Throws InputError if a result of this name would replace a file that is not ours.
  void check_free(const fs::path& name) const;

  /// Replaces the earlier run by `files`, those in staging(), and the record, to which it adds
  /// "identity" and "files".
  void commit(Json& record, const Files& files);

 private:
  void check_same(const Json& identity, std::string_view kind) const;

  const Deadline* deadline_;
  LockedFolder folder_;
  std::set<fs::path> earlier_;  ///< The files of the run that is there.
};

}  // namespace onnxtune
