#include "data/dataset.h"

#include <array>
#include <ranges>
#include <unordered_set>

#include "base/hash.h"
#include "data/labels.h"
#include "data/sample_options.h"
#include "exec/executor.h"
#include "exec/warnings.h"

namespace onnxtune {
namespace {

constexpr size_t kMemoryLimit = size_t{256} << 20U;

void check_options(const DataOptions& options, std::span<const ValueInfo> inputs) {
  if (options.random &&
      !(options.source.empty() && options.calibration_data.empty() && options.holdout_data.empty()))
    throw input_error("give --data or --random-data, not both");
  check_sample_options(options);
  if (inputs.empty()) throw input_error("the model has no inputs to feed samples to");
  for (const ValueInfo& input : inputs) {
    if (element_size(input.type) == 0) {
      throw input_error("input '{}' is {}, and only numeric tensors can be fed", input.name,
                        describe(input));
    }
  }
}

Listing random_source(std::span<const ValueInfo> inputs, uint64_t seed) {
  for (const ValueInfo& input : inputs) {
    if (input.dims && std::ranges::all_of(std::views::drop(*input.dims, 1), &Dim::fixed)) continue;
    throw input_error("--random-data needs the size of input '{}', which is {}; give --shape",
                      input.name, describe(input));
  }
  return made_up_samples(inputs, 64, seed, 1);
}

uint64_t hash_of(const Tensors& stored, const Preprocessor* preprocessor) {
  uint64_t hash = preprocessor ? preprocessor->hash() : 0;
  for (const Tensor& tensor : stored)
    hash = hash_bytes(tensor.bytes(), hash_bytes(to_string(tensor.shape()), hash));
  return hash;
}

}  // namespace

Dataset::Dataset(const DataOptions& options, std::span<const ValueInfo> inputs, uint64_t seed,
                 Executor& executor, Warnings& warnings)
    : store_(std::make_unique<TensorStore>(kMemoryLimit)) {
  check_options(options, inputs);
  Splits given;
  const std::array origins{&options.source, &options.holdout_data, &options.calibration_data};
  constexpr std::array kKinds{"sample", "held-out sample", "calibration sample"};
  const std::array roles{&given.search, &given.held_out, &given.calibration};
  std::array<Listing, 3> listings;
  if (options.random) listings[0] = random_source(inputs, seed);
  for (size_t i = 0; i < listings.size(); ++i) {
    if (!origins[i]->empty())
      listings[i] = list_samples(*origins[i], inputs, options.images, warnings, kKinds[i]);
  }
  // Calibration needs no labels.
  const ClassIndex classes = assign_labels(std::span(listings).first(2), options, warnings);
  named_classes_ = classes.named_classes();

  std::array<Source, 3> sources;
  size_t count = 0;
  for (size_t i = 0; i < sources.size(); ++i) {
    sources[i] = take_samples(listings[i], i == 0 ? options.samples : std::nullopt, seed, warnings);
    files_.append_range(sources[i].files);
    count += sources[i].entries.size();
  }
  if (!options.labels.empty()) files_.push_back(options.labels);
  executor.begin_stage("reading samples", count);
  uint64_t hash = 0;
  for (size_t i = 0; i < sources.size(); ++i) {
    for (const Entry& entry : sources[i].entries) {
      samples_.push_back({entry.name, classes.of(entry), sources[i].preprocessor, entry.index,
                          origins[i] == &options.holdout_data});
      if (executor.processes() > 1) samples_.back().read = entry.read;
    }
    *roles[i] = decode(sources[i], *origins[i], executor, warnings);
    for (const size_t sample : *roles[i]) {
      const Sample& known = samples_[sample];
      hash = hash_bytes(text("{} {} {}", i, known.hash, to_string(known.labels)), hash);
    }
  }
  hash_ = hash_name(hash);
  drop_repeats(given, warnings);
  if (options.independent || options.random) {
    splits_ = split(std::move(given), seed);
  } else {
    split_near_copies(std::move(given), seed, executor, warnings);
  }
}

/// Fills in the last samples, which are the source's. Returns those that can be used.
Samples Dataset::decode(const Source& source, const DataSource& given, Executor& executor,
                        Warnings& warnings) {
  const size_t count = source.entries.size();
  const size_t first = samples_.size() - count;
  std::vector<std::string> failures(count);
  const auto read = [&](size_t i) -> Record {
    Tensors stored;
    try {
      stored = source.entries[i].read();
    } catch (const InputError& error) {
      return {error.what()};
    }
    store_->put(first + i, stored);
    return {hash_of(stored, source.preprocessor.get())};
  };
  const auto take = [&](size_t i, const Record& record) {
    if (record.fields.is_string()) {
      failures[i] = record.fields;
    } else {
      samples_[first + i].hash = record.fields;
    }
  };
  const Samples all(std::from_range, std::views::iota(first, first + count));
  executor.map({text("reading {}", hash_of({}, source.preprocessor.get())), all, read, take});

  Samples usable;
  for (size_t i = 0; i < count; ++i) {
    if (failures[i].empty()) usable.push_back(first + i);
  }
  std::erase(failures, "");
  report_skipped(failures, count, given, warnings);
  return usable;
}

/// A copy of a held-out sample would let the search see it, and copies among the held-out
/// samples would make the intervals too narrow.
void Dataset::drop_repeats(Splits& given, Warnings& warnings) const {
  std::unordered_set<uint64_t> seen;
  std::vector<std::string> repeats;
  const auto drop_from = [&](Samples& samples) {
    Samples kept;
    for (const size_t sample : samples) {
      if (seen.insert(samples_[sample].hash).second) {
        kept.push_back(sample);
      } else {
        repeats.push_back(name(sample));
      }
    }
    samples = std::move(kept);
  };
  // A sample that keeps coming back, such as a blank frame, must keep its weight.
  RowGroups by_hash;
  for (const Sample& sample : samples_) by_hash.push_back({sample.hash});
  const Samples recurring = take_recurring(given.search, by_hash);
  for (Samples* samples : {&given.held_out, &given.calibration, &given.search}) drop_from(*samples);
  given.search.append_range(recurring);
  if (!repeats.empty()) {
    warnings.warn(text("skipped {} that repeat others: {}", counted(repeats.size(), "sample"),
                       join_some(repeats, 3)));
  }
}

void Dataset::split_near_copies(Splits given, uint64_t seed, Executor& executor,
                                Warnings& warnings) {
  Samples all = given.search;
  all.append_range(given.held_out);
  all.append_range(given.calibration);
  std::vector<SampleSketch> sketches(samples_.size());
  executor.map(
      {.name = "sketching " + hash_,
       .items = all,
       .compute = [&](size_t i) { return to_record(sketch_of(stored(all[i]))); },
       .take = [&](size_t i, const Record& record) { sketches[all[i]] = sketch_from(record); },
       .counts_steps = false});
  // A few of all the samples may be all of those that are held out.
  const RowGroups groups =
      group_near_copies(sketches, given.held_out.empty() ? kNegligibleCopies : 0);
  GroupedSplits found = split_groups(std::move(given), groups, seed);
  splits_ = std::move(found.splits);
  new_rows_ = std::move(found.new_rows);
  if (!found.near_copies.empty()) {
    warnings.warn(text(
        "{} of the {} are near-copies of others, such as {}, and each group counts once towards a "
        "certificate; if they were drawn independently, give --independent-samples",
        found.near_copies.size(), counted(all.size(), "sample"), name(found.near_copies.front())));
  } else if (!new_rows_.empty()) {
    warnings.warn(
        "rows inside the batches repeat others, and each counts once towards a certificate");
  }
}

std::vector<bool> Dataset::new_rows(size_t sample) const {
  const auto found = new_rows_.find(sample);
  return found == new_rows_.end() ? std::vector<bool>() : found->second;
}

Tensors Dataset::stored(size_t sample) const {
  if (store_->has(sample)) return store_->get(sample);
  const Sample& known = samples_.at(sample);
  const Tensors tensors = known.read();
  if (hash_of(tensors, known.preprocessor.get()) != known.hash)
    throw input_error("{}: is not the same on every rank", known.name);
  store_->put(sample, tensors);
  return store_->get(sample);
}

std::optional<Image> Dataset::picture(size_t sample) const {
  if (!samples_.at(sample).preprocessor) return std::nullopt;
  return first_image(stored(sample).front());
}

Tensors Dataset::feed(size_t sample) const {
  Tensors tensors = stored(sample);
  const auto& preprocessor = samples_.at(sample).preprocessor;
  return preprocessor ? preprocessor->to_feed(tensors.front()) : tensors;
}

}  // namespace onnxtune
