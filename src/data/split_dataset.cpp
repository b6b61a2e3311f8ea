#include <array>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "base/hash.h"
#include "data/dataset.h"
#include "data/sample_options.h"

// The Dataset of a command that calibrates: cached, free of repeats, and split.

namespace onnxtune::data {
namespace {

constexpr size_t kSearchedWindows = 16;

constexpr size_t kMemoryLimit = size_t{256} << 20U;

void check_options(const DataOptions& options, std::span<const ValueInfo> inputs) {
  if (options.random &&
      !(options.source.empty() && options.calibration_data.empty() && options.holdout_data.empty()))
    throw input_error("give @data or @random-data, not both");
  check_sample_options(options);
  check_text_options(options, inputs);
  if (inputs.empty()) throw input_error("the model has no inputs to feed samples to");
  for (const ValueInfo& input : inputs) {
    if (element_size(input.type) == 0 && input.type != DataType::kString) {
      throw input_error("input '{}' is {}, and only tensors of numbers or text can be fed",
                        input.name, describe(input));
    }
  }
}

Listing random_source(std::span<const ValueInfo> inputs, uint64_t seed) {
  for (const ValueInfo& input : inputs) {
    if (input.dims && std::ranges::all_of(std::views::drop(*input.dims, 1), &Dim::fixed)) continue;
    throw input_error("@random-data needs the size of input '{}', which is {}; give @shape",
                      input.name, describe(input));
  }
  return made_up_samples(inputs, 64, seed, 1);
}

std::array<const DataSource*, 3> sources_in(const DataOptions& options) {
  return {&options.source, &options.holdout_data, &options.calibration_data};
}

std::vector<Listing> list_sources(const DataOptions& options, std::span<const ValueInfo> inputs,
                                  uint64_t seed, exec::Warnings& warnings,
                                  const RunReference& reference) {
  check_options(options, inputs);
  if (options.random) return {random_source(inputs, seed)};
  constexpr std::array kKinds{"sample", "held-out sample", "calibration sample"};
  std::vector<Listing> listings;
  for (const DataSource* source : sources_in(options)) {
    const char* kind = kKinds.at(listings.size());
    listings.push_back(source->empty() ? Listing()
                                       : list_samples(*source, inputs, options.images, warnings,
                                                      text_request(options), kind, reference));
  }
  return listings;
}

/// A copy of a held-out sample would let the search see it, and copies among the held-out
/// samples would make the intervals too narrow. Returns those that were dropped.
Samples drop_repeats(Splits& given, std::span<const SampleDigest> digests) {
  const RowGroups by_hash(std::from_range, std::views::transform(digests, &SampleDigest::hashes));
  // A sample that keeps coming back, such as a blank frame, must keep its weight.
  const Samples recurring = take_recurring(given.search, by_hash);
  std::unordered_set<uint64_t> seen;
  Samples repeats;
  for (Samples* samples : {&given.held_out, &given.calibration, &given.search}) {
    for (const size_t sample : std::exchange(*samples, {}))
      (seen.insert(by_hash[sample].front()).second ? *samples : repeats).push_back(sample);
  }
  given.search.append_range(recurring);
  return repeats;
}

}  // namespace

Dataset::Dataset(const DataOptions& options, std::span<const ValueInfo> inputs, uint64_t seed,
                 exec::Executor& executor, exec::Warnings& warnings, const RunReference& reference)
    : Dataset(list_sources(options, inputs, seed, warnings, reference), options, seed, warnings) {
  cache_ = std::make_unique<TensorStore>(kMemoryLimit);
  const bool independent = options.independent || options.random;
  const auto digest = [&](size_t sample, const Tensors& own) {
    return SampleDigest{{hash_of(sample, own)},
                        independent ? SampleSketch() : sketch_of(own, example(sample).truth)};
  };
  Splits given;
  const std::array roles{&given.search, &given.held_out, &given.calibration};
  for (size_t sample = 0; sample < size(); ++sample)
    roles.at(samples_[sample].listing)->push_back(sample);

  executor.begin_stage("reading samples", size());
  std::vector<SampleDigest> digests;
  uint64_t hash = 0;
  for (size_t i = 0; i < roles.size(); ++i) {
    if (roles[i]->empty()) continue;
    const Scan how{text("reading {}", hash_of(roles[i]->front(), {})), *sources_in(options)[i],
                   inputs, digest, reference};
    digests.append_range(scan(*roles[i], how, executor, warnings));
    for (const size_t sample : *roles[i]) {
      samples_[sample].hash = digests[sample].hashes.front();
      // Reading a stream runs the reference, which is gone by the time another rank would read it.
      if (example(sample).read_stream) fields(sample);
      const Shape classes(std::from_range, classes_of(example(sample).truth));
      hash = hash_bytes(text("{} {} {}", i, samples_[sample].hash, to_string(classes)), hash);
      hash = hash_annotations(example(sample), hash);
    }
  }
  hash_ = hash_name(hash_categories(categories_, hash));
  // A reader may hold an unpacked archive. Only ranks read again, what another has cached.
  if (executor.processes() == 1) {
    for (Sample& sample : samples_) sample.entry.read = nullptr;
  }

  std::vector<std::string> repeats;
  for (const size_t sample : drop_repeats(given, digests)) {
    repeats.push_back(example(sample).name);
    digests[sample] = {};
  }
  if (!repeats.empty())
    warnings.warn(text("skipped {} that {}: {}", counted(repeats.size(), "sample"),
                       repeats.size() == 1 ? "repeats another" : "repeat others",
                       join_some(repeats, 3)));
  if (independent) {
    splits_ = split(std::move(given), seed);
  } else {
    split_near_copies(std::move(given), digests, seed, warnings);
  }
  // A few windows are enough to compare plans on, while rounding gains from every token.
  const size_t searched = std::max(kSearchedWindows, splits_.search.size() / 4);
  while (is_running_text_ && options.calibration_data.empty() && splits_.search.size() > searched) {
    splits_.calibration.push_back(splits_.search.back());
    splits_.search.pop_back();
  }
}

void Dataset::split_near_copies(Splits given, std::span<const SampleDigest> digests, uint64_t seed,
                                exec::Warnings& warnings) {
  const size_t count = given.search.size() + given.held_out.size() + given.calibration.size();
  // Copies that are few among all samples may still make up the user's whole held-out set.
  const RowGroups groups =
      group_near_copies(digests, given.held_out.empty() ? kNegligibleCopies : 0);
  GroupedSplits found = split_groups(std::move(given), groups, seed);
  splits_ = std::move(found.splits);
  for (const auto& [sample, rows] : found.new_rows) samples_[sample].example.new_rows = rows;
  if (!found.near_copies.empty()) {
    warnings.warn(text(
        "{} of the {} are near-copies of others, such as {}, and each group counts once towards a "
        "certificate; if they were drawn independently, give @independent-samples",
        found.near_copies.size(), counted(count, "sample"),
        example(found.near_copies.front()).name));
  } else if (!found.new_rows.empty()) {
    warnings.warn(
        "rows inside the batches repeat others, and each counts once towards a certificate");
  }
}

}  // namespace onnxtune::data
