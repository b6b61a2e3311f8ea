#pragma once

#include "api/result_folder.h"
#include "exec/context.h"
#include "quant/device.h"

namespace onnxtune::api {

/// The folder of --split. A later run replaces what an earlier one wrote there, and nothing else.
class SplitFolder {
 public:
  /// Throws InputError if the folder cannot be written.
  SplitFolder(const fs::path& path, std::vector<fs::path> inputs, bool external_data,
              bool overwrite);

  /// Stages the parts of a model that was lowered from `network`, under `subfolder`, and loads
  /// each.
  void add(const fs::path& whole, const fs::path& subfolder, const graph::Model& quantized,
           const quant::Network& network, const target::Partition& placed);
  void commit();

 private:
  exec::Context context_;  ///< Its journal is the folder's.
  ResultFolder folder_;
  bool external_data_;
  Json models_ = Json::array();
};

}  // namespace onnxtune::api
