#pragma once

#include "base/ledger.h"
#include "graph/graph.h"

namespace onnxtune {

/// Where the weights go when they are not in the model's own file: "NAME.onnx.data".
fs::path weights_path(const fs::path& model);

/// A complete, loadable model in a hidden folder beside `path`. It moves there on commit(), and is
/// removed otherwise. Weights get a file of their own if asked, or if one file cannot hold them.
class PendingModel {
 public:
  PendingModel(const Model& model, const fs::path& path, bool external_data);

  /// Where the model is now.
  fs::path path() const { return folder_.path() / target_.filename(); }
  /// Of both files.
  size_t bytes() const { return bytes_; }
  void commit();
  /// Among the user's files, through the `ledger` of that folder. Only if the user `named` the
  /// model with -o does its own file replace whatever is there.
  void commit(Ledger& ledger, bool named);

 private:
  fs::path target_;
  TempFolder folder_;
  size_t bytes_ = 0;
};

}  // namespace onnxtune
