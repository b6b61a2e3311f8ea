#pragma once

#include <set>

#include "api/locked_folder.h"
#include "exec/context.h"
#include "report/page_parts.h"

namespace onnxtune::api {

/// The folder that `diff`, `mutate`, `compat` or --split writes, locked against other runs while
/// the object lives. Only the files that its record lists are ever removed.
class ResultFolder {
 public:
  using Request = LockedFolder::Request;

  /// Gives the context the folder's journal. Throws InputError if the folder cannot be written, or
  /// holds another run and may not be overwritten.
  ResultFolder(Request request, exec::Context& context);
  ResultFolder(const ResultFolder&) = delete;
  ResultFolder& operator=(const ResultFolder&) = delete;
  /// A run that was refused leaves no journal to stand in the way of the corrected one.
  ~ResultFolder();

  /// Where files wait for commit().
  fs::path staging() const { return folder_.staging(); }
  /// Throws InputError if a result of this name would replace a file that is not ours.
  void check_free(const fs::path& name) const;

  /// Replaces the earlier run by `files`, those in staging(), and the result's JSON. The result
  /// gains the identity and the names of those files.
  template <typename T>
  void commit(T& result, const reporting::Files& files) {
    stage(result, files);
    result.json = to_text(reporting::json_of(result));
    install(result);
  }
  /// The two halves of that, for a record that is no public result.
  void stage(FolderResult& result, const reporting::Files& files) const;
  void install(const FolderResult& result);

 private:
  void check_same(const Json& identity, std::string_view kind) const;

  const exec::Deadline* deadline_;
  LockedFolder folder_;
  std::set<fs::path> earlier_;  ///< The files of the run that is there.
};

}  // namespace onnxtune::api
