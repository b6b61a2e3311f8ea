#pragma once

#include <functional>
#include <memory>
#include <span>

#include "base/tensor_store.h"
#include "data/example.h"
#include "data/labels.h"
#include "data/missing_values.h"
#include "data/readers.h"
#include "data/splits.h"
#include "exec/executor.h"
#include "exec/warnings.h"

namespace onnxtune::data {

/// Of all that is known of a sample but its classes; `seed` if nothing is. It reads the mask.
uint64_t hash_annotations(const Example& example, uint64_t seed);
/// `seed` if there are none.
uint64_t hash_categories(std::span<const Category> categories, uint64_t seed);

/// The samples of a command: an Example for each, and its feed on demand. Reading is thread-safe.
class Dataset {
 public:
  /// For a command that calibrates: reads every sample once, caches its fields, and splits the
  /// samples. Each of several ranks reads its share, and any other sample when it needs it. Samples
  /// that cannot be used are skipped as in scan(), and are in no split. For `reference`, see
  /// check_missing_values().
  Dataset(const DataOptions& options, std::span<const ValueInfo> inputs, uint64_t seed,
          exec::Executor& executor, exec::Warnings& warnings, const RunReference& reference = {});

  /// Chooses and labels samples, but reads none. It caches nothing, so memory does not grow with
  /// their size, and it has no splits and no hash. After the first listing may come the held-out
  /// samples and those for calibration.
  Dataset(std::vector<Listing> listings, const DataOptions& options, uint64_t seed,
          exec::Warnings& warnings);
  /// Likewise, with the samples that `first` chose from its own listing, and without labels.
  Dataset(const Listing& listing, const Dataset& first);

  size_t size() const { return samples_.size(); }
  const Example& example(size_t sample) const { return samples_.at(sample).example; }
  /// Throws InputError, naming the sample, as do the two below.
  Tensors feed(size_t sample) const;
  /// Adds to the end of a sample's feed what the float model made of it, such as its transcript.
  void record(size_t sample, const Tensors& more) const { recorded_->put(sample, more); }
  /// The first image of a sample, as the model gets it but for scaling; nothing for arrays.
  std::optional<Image> picture(size_t sample) const;
  /// Truth that is too large to keep in the Example, such as stored outputs: a tensor for each of
  /// `wanted`, but those of undefined type are not read. The sample's reader must have such truth.
  Tensors read_truth(size_t sample, std::span<const ValueInfo> wanted) const {
    return samples_.at(sample).entry.read_truth(wanted);
  }

  const Splits& splits() const { return splits_; }
  /// See ClassIndex.
  size_t named_classes() const { return named_classes_; }
  const std::vector<Category>& categories() const { return categories_; }
  /// Whether the boxes come from files that lie beside the images, and that no option named.
  bool labels_found_beside() const { return labels_found_beside_; }
  /// Of the samples' values and labels, not of their file names.
  const std::string& hash() const { return hash_; }
  const std::vector<fs::path>& files() const { return files_; }

  /// Whether its reader gives fields that a Processor turns into the feed.
  bool is_processed(size_t sample) const { return samples_.at(sample).processor != nullptr; }
  Tensors to_feed(size_t sample, const Tensors& fields) const;

  struct Scan {
    std::string name;  ///< See Loop.
    const DataSource& source;
    std::span<const ValueInfo> inputs;
    /// Called from several threads. It throws InputError for a sample that cannot be used.
    std::function<SampleDigest(size_t sample, const Tensors& fields)> digest;
    RunReference reference;  ///< See check_missing_values().
  };
  /// Reads `samples` on all threads and ranks, and returns a digest for each. One that cannot be
  /// used gets an empty digest, is named in a warning, and is taken out of `samples`. Throws
  /// InputError if that holds for most.
  std::vector<SampleDigest> scan(Samples& samples, const Scan& how, exec::Executor& executor,
                                 exec::Warnings& warnings) const;
  /// Drops all other samples, and numbers these anew.
  void keep_only(const Samples& samples);
  /// Sets Example::new_rows for samples that are not split, and warns if any row is not new.
  void mark_near_copies(const Samples& samples, const RowGroups& groups, exec::Warnings& warnings);

 private:
  struct Sample {
    Example example;
    Entry entry;
    std::shared_ptr<const Processor> processor;
    size_t listing = 0;
    uint64_t hash = 0;  ///< Only if it is cached.
  };

  void add(const Listing& listing, size_t number, const RowChoice& choice,
           const ClassIndex& classes);
  uint64_t hash_of(size_t sample, const Tensors& fields) const;
  Tensors fields(size_t sample) const;
  void split_near_copies(Splits given, std::span<const SampleDigest> digests, uint64_t seed,
                         exec::Warnings& warnings);

  std::vector<Sample> samples_;
  RowChoice choice_;                    ///< From the first listing.
  std::unique_ptr<TensorStore> cache_;  ///< May be null.
  std::unique_ptr<TensorStore> recorded_ = std::make_unique<TensorStore>(SIZE_MAX);
  bool is_running_text_ = false;
  Splits splits_;
  size_t named_classes_ = 0;
  std::vector<Category> categories_;
  bool labels_found_beside_ = false;
  std::string hash_;
  std::vector<fs::path> files_;
};

}  // namespace onnxtune::data
