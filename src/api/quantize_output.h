#pragma once

#include <optional>

#include "api/source_model.h"
#include "graph/pending_model.h"

namespace onnxtune::api {

/// What `quantize` writes: a file; or, from a model folder, a folder of the same layout.
class QuantizeOutput {
 public:
  /// Throws InputError if it cannot be written, or would replace one of `inputs`. `source` must
  /// outlive it.
  QuantizeOutput(const QuantizeOptions& options, const SourceModel& source,
                 std::span<const fs::path> inputs, exec::Warnings& warnings);

  const fs::path& model() const { return model_; }
  /// Empty for a file.
  const fs::path& folder() const { return folder_; }

  /// The path to give the PendingModel that commit() takes.
  fs::path pending_path();
  void commit(graph::PendingModel& file);

 private:
  std::vector<fs::path> earlier_names() const;

  const ModelFolder* source_ = nullptr;  ///< Null for a file.
  bool named_;
  fs::path folder_;
  fs::path model_;
  Ledger ledger_;
  std::unique_ptr<TempFolder> staging_;
};

}  // namespace onnxtune::api
