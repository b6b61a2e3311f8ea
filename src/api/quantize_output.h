#pragma once

#include <list>
#include <optional>

#include "api/source_model.h"
#include "graph/pending_model.h"

namespace onnxtune::api {

/// What `quantize` writes: a file; or, from a model folder, a folder of the same layout.
class QuantizeOutput {
 public:
  /// Throws InputError if it cannot be written, or would replace one of `inputs`.
  QuantizeOutput(const QuantizeOptions& options, const SourceModel& source,
                 const target::Target& target, std::span<const fs::path> inputs,
                 exec::Warnings& warnings);

  const fs::path& model() const { return model_; }
  /// Empty for a file.
  const fs::path& folder() const { return folder_; }

  /// Saves the graphs under hidden names, which it returns. They get their own on commit().
  std::vector<fs::path> stage(std::span<const graph::Model> graphs, bool external_data);
  size_t bytes() const { return bytes_; }
  void commit();

 private:
  std::vector<fs::path> earlier_names(const ModelFolder& layout) const;

  std::optional<ModelFolder> source_;  ///< With the names of the copy; nothing for a file.
  bool named_;
  fs::path folder_;
  fs::path model_;
  Ledger ledger_;
  std::unique_ptr<TempFolder> staging_;
  std::list<graph::PendingModel> pending_;
  size_t bytes_ = 0;
};

}  // namespace onnxtune::api
