#pragma once

#include <memory>
#include <span>

#include "base/tensor_store.h"
#include "data/example.h"
#include "data/source.h"
#include "data/splits.h"
#include "exec/executor.h"
#include "exec/warnings.h"

namespace onnxtune {

/// Every sample of a command, decoded once and split. Reading from it is thread-safe. Each of
/// several ranks decodes its share, and any other sample when it needs it.
class Dataset {
 public:
  /// A sample that cannot be used is named in a warning and skipped. Throws InputError if that
  /// holds for most of a source.
  Dataset(const DataOptions& options, std::span<const ValueInfo> inputs, uint64_t seed,
          Executor& executor, Warnings& warnings);

  const Splits& splits() const { return splits_; }
  Tensors feed(size_t sample) const;
  Example example(size_t sample) const {
    return {name(sample), index(sample), from_holdout(sample),
            class_truth(samples_.at(sample).labels), new_rows(sample)};
  }
  /// The first image of a sample, as the model gets it but for scaling; nothing for arrays.
  std::optional<Image> picture(size_t sample) const;
  const std::string& name(size_t sample) const { return samples_.at(sample).name; }
  /// Its place in its source.
  size_t index(size_t sample) const { return samples_.at(sample).index; }
  bool from_holdout(size_t sample) const { return samples_.at(sample).from_holdout; }
  /// Which rows of a search or held-out sample have no near-copy before them; empty if all.
  std::vector<bool> new_rows(size_t sample) const;
  /// One class per row of the sample's batch, or none.
  std::span<const int64_t> labels(size_t sample) const { return samples_.at(sample).labels; }
  /// See ClassIndex.
  size_t named_classes() const { return named_classes_; }

  /// Of the samples' values and labels, not of their file names.
  const std::string& hash() const { return hash_; }
  const std::vector<fs::path>& files() const { return files_; }

 private:
  struct Sample {
    std::string name;
    std::vector<int64_t> labels;
    std::shared_ptr<const Preprocessor> preprocessor;
    size_t index = 0;
    bool from_holdout = false;
    uint64_t hash = 0;
    std::function<Tensors()> read;  ///< Only kept where another rank may have decoded it.
  };

  Samples decode(const Source& source, const DataSource& given, Executor& executor,
                 Warnings& warnings);
  Tensors stored(size_t sample) const;
  void drop_repeats(Splits& given, Warnings& warnings) const;
  void split_near_copies(Splits given, uint64_t seed, Executor& executor, Warnings& warnings);

  std::vector<Sample> samples_;
  std::unique_ptr<TensorStore> store_;
  Splits splits_;
  std::map<size_t, std::vector<bool>> new_rows_;
  size_t named_classes_ = 0;
  std::string hash_;
  std::vector<fs::path> files_;
};

}  // namespace onnxtune
