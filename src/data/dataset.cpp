#include "data/dataset.h"

#include <array>
#include <ranges>
#include <unordered_set>

#include "base/hash.h"
#include "base/shared_loop.h"
#include "data/labels.h"
#include "data/sample_options.h"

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

Source random_source(std::span<const ValueInfo> inputs, uint64_t seed) {
  for (const ValueInfo& input : inputs) {
    if (input.dims && std::ranges::all_of(std::views::drop(*input.dims, 1), &Dim::fixed)) continue;
    throw input_error("--random-data needs the size of input '{}', which is {}; give --shape",
                      input.name, describe(input));
  }
  return made_up_source(inputs, 64, seed, 1);
}

uint64_t hash_of(const Tensors& stored, const Preprocessor* preprocessor) {
  uint64_t hash = preprocessor ? preprocessor->hash() : 0;
  for (const Tensor& tensor : stored)
    hash = hash_bytes(tensor.bytes(), hash_bytes(to_string(tensor.shape()), hash));
  return hash;
}

std::vector<Entry*> entries_of(std::span<Source> sources) {
  std::vector<Entry*> entries;
  for (Source& source : sources) {
    for (Entry& entry : source.entries) entries.push_back(&entry);
  }
  return entries;
}

}  // namespace

Dataset::Dataset(const DataOptions& options, std::span<const ValueInfo> inputs, Context& context)
    : store_(std::make_unique<TensorStore>(kMemoryLimit)) {
  check_options(options, inputs);
  Splits given;
  const std::array origins{&options.source, &options.holdout_data, &options.calibration_data};
  constexpr std::array kKinds{"sample", "held-out sample", "calibration sample"};
  const std::array roles{&given.search, &given.held_out, &given.calibration};
  std::array<Source, 3> sources;
  if (options.random) sources[0] = random_source(inputs, context.seed());
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!origins[i]->empty())
      sources[i] = open_source(*origins[i], inputs, options.images, context, kKinds[i]);
    files_.insert(files_.end(), sources[i].files.begin(), sources[i].files.end());
  }

  // Calibration needs no labels.
  const std::vector<Entry*> scored = entries_of(std::span(sources).first(2));
  for (Entry& entry : sources[2].entries) entry.labels.clear();
  if (!options.labels.empty() && !scored.empty()) {
    apply_label_file(options.labels, scored);
    files_.push_back(options.labels);
  }
  const ClassIndex classes(scored);
  named_classes_ = classes.named_classes();

  const uint64_t seed = context.seed();
  if (options.samples) keep_subset(sources[0].entries, *options.samples, seed);
  context.begin_stage("reading samples", entries_of(sources).size());
  uint64_t hash = 0;
  for (size_t i = 0; i < sources.size(); ++i) {
    for (const Entry& entry : sources[i].entries) {
      samples_.push_back({entry.name, classes.of(entry), sources[i].preprocessor, entry.index,
                          origins[i] == &options.holdout_data});
      if (context.team().size() > 1) samples_.back().read = entry.read;
    }
    *roles[i] = decode(sources[i], *origins[i], context);
    for (const size_t sample : *roles[i]) {
      const Sample& known = samples_[sample];
      hash = hash_bytes(text("{} {} {}", i, known.hash, to_string(known.labels)), hash);
    }
  }
  hash_ = hash_name(hash);
  drop_repeats(given, context);
  splits_ = split(std::move(given), seed);
}

/// Fills in the last samples, which are the source's. Returns those that can be used.
Samples Dataset::decode(const Source& source, const DataSource& given, Context& context) {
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
  share_out({text("reading {}", hash_of({}, source.preprocessor.get())), all, read, take}, context);

  Samples usable;
  for (size_t i = 0; i < count; ++i) {
    if (failures[i].empty()) usable.push_back(first + i);
  }
  std::erase(failures, "");
  report_skipped(failures, count, given, context);
  return usable;
}

/// A copy of a held-out sample would let the search see it, and copies among the held-out
/// samples would make the intervals too narrow.
void Dataset::drop_repeats(Splits& given, Context& context) const {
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
  for (Samples* samples : {&given.held_out, &given.calibration, &given.search}) drop_from(*samples);
  if (!repeats.empty()) {
    context.warn(text("skipped {} that repeat others: {}", counted(repeats.size(), "sample"),
                      join_some(repeats, 3)));
  }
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
