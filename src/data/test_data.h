#pragma once

#include <map>
#include <span>

#include "base/ledger.h"
#include "base/value_info.h"

// Inputs and expected outputs, as ONNX's test data lays them out: input_N.pb and output_N.pb in a
// folder, or in several folders named test_data_set_N. Everything here throws InputError.

namespace onnxtune {

/// The folder itself if it holds such files, or else its test_data_set_N in order; or none.
std::vector<fs::path> find_test_sets(const fs::path& folder);

/// The input_N.pb and output_N.pb that are in a folder.
std::vector<fs::path> test_files(const fs::path& set);

/// By name where the files name exactly the model's inputs, and otherwise by number. They must have
/// the inputs' types and shapes.
Tensors read_test_inputs(const fs::path& set, std::span<const ValueInfo> inputs);
/// Likewise, but whatever their types and shapes. An output that is no tensor stays undefined.
Tensors read_test_outputs(const fs::path& set, std::span<const ValueInfo> outputs);

/// An .npz whose arrays are keyed by the values' names, or as input_N and output_N.
class TestArchive {
 public:
  explicit TestArchive(fs::path path);

  /// Also takes arr_N, as numpy.savez names them, and converts each to its input's type.
  Tensors inputs(std::span<const ValueInfo> inputs) const;
  Tensors outputs(std::span<const ValueInfo> outputs) const;

 private:
  void refuse_surplus(std::string_view role, std::span<const ValueInfo> values) const;
  Tensor array(std::string_view role, size_t index, const ValueInfo& value) const;

  fs::path path_;
  std::map<std::string, Tensor> arrays_;
};

/// Writes the files of one set to `folder`, and returns their names there.
std::vector<fs::path> write_test_set(const fs::path& folder, const Signature& signature,
                                     const Tensors& feed, const Tensors& outputs);

/// Test sets in a hidden folder inside `folder`. On commit() they replace all that are there, since
/// old and new would be read as one.
class PendingTestSets {
 public:
  /// Refuses a folder where they would replace one of `inputs`, or a file that must stay.
  PendingTestSets(const fs::path& folder, size_t count, std::span<const fs::path> inputs,
                  bool overwrite);

  void add(const Signature& signature, const Tensors& feed, const Tensors& outputs);
  void commit();

 private:
  Ledger ledger_;
  bool several_;
  size_t added_ = 0;
  std::vector<fs::path> earlier_;
  std::vector<fs::path> written_;
  std::unique_ptr<TempFolder> staging_;
};

}  // namespace onnxtune
