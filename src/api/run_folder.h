#pragma once

#include "report/records.h"

namespace onnxtune {

/// The folder that `tune` writes.
class RunFolder {
 public:
  /// Creates nothing. Throws InputError if the folder cannot be written, if a result would replace
  /// one of `inputs`, or if it holds another run and the options do not allow replacing that.
  RunFolder(const TuneOptions& options, const Json& identity, std::span<const fs::path> inputs);

  /// Replaces the run in the folder, picks and all; unless that would leave no model where there
  /// were some. Files of no run are never removed.
  void write(const RunRecord& run, const Json& record) const;

 private:
  fs::path path_;
};

}  // namespace onnxtune
