#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/ledger.h"
#include "base/option_id.h"
#include "exec/context.h"
#include "report/json/result_json.h"

namespace onnxtune::api {

/// A folder of results, with its record, journal, ledger and staging area. It is locked against
/// other runs while the object lives. Everything here throws InputError.
class LockedFolder {
 public:
  struct Request {
    fs::path path;
    reporting::Document record;  ///< The journal is named after its file.
    /// What makes it the same run, by parts that an error can name.
    Json identity;
    std::vector<fs::path> inputs;
    bool overwrite = false;
    OptionId option = OptionId("output");  ///< The one that chose the path.
  };

  /// Makes the folder, unless the record, the journal or one of `results` cannot be written there,
  /// or would replace an input.
  explicit LockedFolder(Request request, std::span<const fs::path> results = {});

  const Request& request() const { return request_; }
  /// The record of the run that is there, or null.
  const Json& stored() const { return stored_; }
  const Ledger& ledger() const { return ledger_; }
  /// For files that are gone when the run ends; or when the next begins, after a crash.
  fs::path staging() const { return staging_->path(); }

  /// Says that the folder holds `contents`, unless it may be overwritten.
  void refuse(const std::string& contents) const;
  void refuse_foreign_page() const;

  /// Gives the context the folder's journal, valid for `subject`. If an unfinished run left one,
  /// `check_unfinished` first gets the subject of that.
  void start_journal(Json subject, const std::function<void(const Json&)>& check_unfinished,
                     exec::Context& context);

  /// Removes `stale`, and moves `names` and the record here from staging().
  void install(std::vector<fs::path> names, std::vector<fs::path> stale);
  /// Removes the journal and the folder if this run made them, so that a command that was refused
  /// does not stand in the way of the corrected one.
  void abandon() const;

 private:
  Request request_;
  fs::path journal_;
  bool made_folder_ = false;
  bool made_journal_ = false;
  Ledger ledger_;
  std::unique_ptr<Descriptor> lock_;
  std::unique_ptr<TemporaryPath> staging_;
  Json stored_;
};

}  // namespace onnxtune::api
