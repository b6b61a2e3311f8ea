#pragma once

#include "data/dataset.h"
#include "diff/diff_model.h"
#include "exec/executor.h"
#include "exec/warnings.h"
#include "tasks/infer.h"

namespace onnxtune::diffing {

/// Turns a feed of one model into one of another: the order, the layout and the type.
class InputBridge {
 public:
  /// `example` is a feed of `from`. Throws InputError if an input has no counterpart.
  InputBridge(std::span<const ValueInfo> from, const Tensors& example,
              std::span<const ValueInfo> to, const std::vector<std::string>& order);

  /// Throws InputError for a sample that does not fit.
  Tensors operator()(const Tensors& feed) const;
  /// What it does that the names do not say.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  /// The values for the input `index`: floats if the two models have other scales.
  Tensor source_of(size_t index, const Tensors& feed) const;

  std::span<const ValueInfo> from_;
  std::span<const ValueInfo> to_;
  std::vector<size_t> sources_;
  std::vector<std::string> notes_;
};

/// One Dataset, bridged to the inputs of several models. Samples are read again whenever they are
/// needed, so memory does not grow with their size. Reading is thread-safe.
class BridgedDataset {
 public:
  /// With no path, samples are made up. One that any model cannot use is skipped, with a warning.
  /// `models` must outlive it, and at least one must have a signature. Throws InputError if
  /// there are others, and none of them can be fed.
  BridgedDataset(const DataOptions& options, std::span<const DiffModel> models, uint64_t seed,
                 exec::Executor& executor, exec::Warnings& warnings);

  size_t size() const { return data_.size(); }
  const data::Example& example(size_t sample) const { return data_.example(sample); }
  /// With what belongs to that model's own feed, such as where the image lies in it.
  data::Example example(size_t model, size_t sample) const;
  tasks::LabelSet labels() const {
    return {data_.named_classes(), data_.categories(), data_.labels_found_beside()};
  }
  std::optional<data::Image> picture(size_t sample) const { return data_.picture(sample); }
  Tensors feed(size_t model, size_t sample) const;

  /// Of the values that a model gets.
  const std::string& hash(size_t model) const { return feeds_[model].hash; }
  /// Of the first model's, and the labels.
  std::string hash() const;
  bool has_one_shape(size_t model) const { return feeds_[model].one_shape; }
  const std::vector<fs::path>& files() const { return files_; }
  /// Why a model cannot be fed; empty if it can.
  const std::string& problem(size_t model) const { return feeds_[model].problem; }
  /// How each model's feed differs from the first one's.
  const std::vector<std::string>& notes(size_t model) const { return feeds_[model].notes; }

 private:
  /// A later model gets the first one's feed through a bridge, or reads the samples for itself.
  struct ModelFeed {
    std::optional<InputBridge> bridge;
    std::optional<data::Dataset> own;
    std::vector<std::string> notes;
    std::string problem;
    std::string hash;
    bool one_shape = true;
  };

  void connect(size_t model, std::span<const DiffModel> models, const Tensors& example,
               const DataSource& shared, exec::Warnings& warnings);
  Tensors bridged(size_t model, size_t sample, const Tensors& first_feed) const;
  data::SampleDigest digest(size_t sample, const Tensors& fields) const;
  void hash_feeds(std::span<const data::SampleDigest> digests, const data::Samples& usable);

  size_t first_;  ///< The first model that has a signature. The Dataset is read for it.
  data::Dataset data_;
  std::vector<ModelFeed> feeds_;
  std::vector<fs::path> files_;
};

}  // namespace onnxtune::diffing
