#pragma once

#include <span>

#include "base/ledger.h"
#include "base/value_info.h"
#include "data/listing.h"

// Inputs and expected outputs, as ONNX's test data lays them out: input_N.pb and output_N.pb in a
// folder, or in several folders named test_data_set_N. Everything here throws InputError.

namespace onnxtune::data {

/// One sample, from an .npz whose arrays are keyed by the values' names, or as input_N and
/// output_N. As with kTestSetReader, the stored outputs are its truth.
Listing list_test_archive(const fs::path& path, std::span<const ValueInfo> inputs);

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

}  // namespace onnxtune::data
