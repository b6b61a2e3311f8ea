#pragma once

#include "data/example.h"
#include "data/near_copies.h"
#include "data/source.h"
#include "diff/input_bridge.h"
#include "exec/executor.h"
#include "exec/warnings.h"

namespace onnxtune {

/// The same samples for several models, each in that model's form. They are read again whenever
/// they are needed, so memory does not grow with their number. Reading is thread-safe.
class BridgedDataset {
 public:
  /// With no path, samples are made up. One that any model cannot use is skipped, with a warning.
  /// `models` must outlive it, and at least one must have a signature. Throws InputError if
  /// there are others, and none of them can be fed.
  BridgedDataset(const DataOptions& options, std::span<const DiffModel> models, uint64_t seed,
                 Executor& executor, Warnings& warnings);

  size_t size() const { return examples_.size(); }
  const Example& example(size_t sample) const { return examples_[sample]; }
  size_t named_classes() const { return named_classes_; }
  Tensors feed(size_t model, size_t sample) const;
  /// Nothing for arrays.
  std::optional<Image> picture(size_t sample) const;

  /// Of the values that a model gets.
  const std::string& hash(size_t model) const { return suppliers_[model].hash; }
  /// Of the first model's, and the labels.
  std::string hash() const;
  bool has_one_shape(size_t model) const { return suppliers_[model].one_shape; }
  const std::vector<fs::path>& files() const { return files_; }
  /// Why a model cannot be fed; empty if it can.
  const std::string& problem(size_t model) const { return suppliers_[model].problem; }
  /// How each model's feed differs from the first one's.
  const std::vector<std::string>& notes(size_t model) const { return suppliers_[model].notes; }

 private:
  /// A model's own source, or else a bridge from the anchor's.
  struct Supplier {
    Source source;
    std::optional<InputBridge> bridge;
    std::vector<std::string> notes;
    std::string problem;
    std::string hash;
    bool one_shape = true;
  };

  void supply(size_t model, std::span<const DiffModel> models, const Tensors& example,
              const DataOptions& options, Warnings& warnings);
  Tensors read(size_t model, size_t entry) const;
  Tensors any_usable() const;
  /// Returns a sketch of each entry, as the first model gets it.
  std::vector<SampleSketch> keep_usable(std::span<const DiffModel> models, const DataSource& given,
                                        uint64_t example, Executor& executor, Warnings& warnings);
  void count_rows(std::span<const SampleSketch> sketches, bool independent, Warnings& warnings);

  size_t anchor_ = 0;  ///< The first model that has a signature.
  std::vector<Supplier> suppliers_;
  std::vector<Example> examples_;
  std::vector<size_t> entries_;  ///< Of the samples.

  size_t named_classes_ = 0;
  std::vector<fs::path> files_;
};

}  // namespace onnxtune
