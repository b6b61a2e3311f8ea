#pragma once

#include "base/ledger.h"
#include "graph/graph.h"

namespace onnxtune::graph {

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
  /// For a folder of the user's: its `ledger` guards the files there. The model's own file skips
  /// that check only if the user `named` it with -o.
  void commit(Ledger& ledger, bool named);

 private:
  fs::path target_;
  TempFolder folder_;
  size_t bytes_ = 0;
};

}  // namespace onnxtune::graph
