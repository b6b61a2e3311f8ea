#include "diff/bridged_dataset.h"

#include <ranges>
#include <utility>

#include "base/hash.h"
#include "base/indices.h"
#include "base/random.h"
#include "data/labels.h"
#include "data/random_feed.h"
#include "data/sample_options.h"

namespace onnxtune {
namespace {

constexpr size_t kMadeUpSamples = 16;
constexpr size_t kMostMadeUp = 1'000'000;

std::span<const ValueInfo> inputs_of(const DiffModel& model) {
  return model.signature ? std::span(model.signature->inputs) : std::span<const ValueInfo>();
}

Listing in_place_of_data(std::span<const ValueInfo> inputs, const DataOptions& options,
                         uint64_t seed, Warnings& warnings) {
  warnings.warn("the samples are random, and may miss what real ones show; give --data");
  return made_up_samples(inputs, std::min(options.samples.value_or(kMadeUpSamples), kMostMadeUp),
                         seed, kMadeUpSize);
}

bool prepares_alike(const ImageOptions& first, const ImageOptions& second) {
  const auto fields = [](const ImageOptions& images) {
    return std::tie(images.preprocess, images.mean, images.deviation, images.bgr, images.resize,
                    images.config, images.crop_share, images.interpolation);
  };
  return fields(first) == fields(second);
}

}  // namespace

BridgedDataset::BridgedDataset(const DataOptions& options, std::span<const DiffModel> models,
                               uint64_t seed, Executor& executor, Warnings& warnings)
    : suppliers_(models.size()) {
  while (!models[anchor_].signature) ++anchor_;
  const DiffModel& first = models[anchor_];
  const DataSource& given = first.options.data.empty() ? options.source : first.options.data;
  if (given.empty())
    refuse_without_samples({.labels = options.labels, .images = first.options.images});
  check_sample_options({.samples = options.samples, .images = first.options.images});
  Listing listing = given.empty()
                        ? in_place_of_data(inputs_of(first), options, seed, warnings)
                        : list_samples(given, inputs_of(first), first.options.images, warnings);
  const ClassIndex classes = assign_labels({&listing, 1}, options, warnings);
  named_classes_ = classes.named_classes();
  Source& source = suppliers_[anchor_].source;
  source = take_samples(listing, options.samples, seed, warnings);
  files_ = source.files;
  if (!options.labels.empty()) files_.push_back(options.labels);

  const Tensors example = any_usable();
  size_t unfed = 0;
  for (size_t model = anchor_ + 1; model < models.size(); ++model) {
    try {
      if (models[model].signature) supply(model, models, example, {.source = given}, warnings);
    } catch (const InputError& error) {
      if (++unfed + 1 == models.size())
        throw input_error("{}: {}", models[model].name, error.what());
      suppliers_[model].problem = error.what();
    }
  }
  const std::vector<SampleSketch> sketches = keep_usable(
      models, given, example.empty() ? 0 : hash_bytes(example.front().bytes()), executor, warnings);
  for (const size_t entry : entries_) {
    const Entry& taken = source.entries[entry];
    examples_.push_back({taken.name, taken.index, false, class_truth(classes.of(taken))});
  }
  count_rows(sketches, options.independent || given.empty(), warnings);
}

Tensors BridgedDataset::any_usable() const {
  for (size_t entry = suppliers_[anchor_].source.entries.size(); entry-- > 1;) {
    try {
      return read(anchor_, entry);
    } catch (const InputError&) {
      continue;  // It is reported with the rest.
    }
  }
  return read(anchor_, 0);
}

void BridgedDataset::supply(size_t model, std::span<const DiffModel> models, const Tensors& example,
                            const DataOptions& options, Warnings& warnings) {
  const ComparedModel& own = models[model].options;
  Supplier& supplier = suppliers_[model];
  const bool alike = prepares_alike(own.images, models[anchor_].options.images);
  if (own.data.empty() && alike) {
    try {
      supplier.notes =
          supplier.bridge
              .emplace(inputs_of(models[anchor_]), example, inputs_of(models[model]), own.inputs)
              .notes();
      return;
    } catch (const InputError& error) {
      if (!suppliers_[anchor_].source.preprocessor)
        throw input_error("{}; give it its own with --for {}:data=PATH", error.what(), model + 1);
    }
  }
  const DataSource& given = own.data.empty() ? options.source : own.data;
  if (given.empty()) throw input_error("its own options about images need samples; give --data");
  check_sample_options({.images = own.images});
  supplier.source =
      take_same_samples(list_samples(given, inputs_of(models[model]), own.images, warnings),
                        suppliers_[anchor_].source);
  files_.append_range(supplier.source.files);
  supplier.notes = {own.data.empty()
                        ? text("images are prepared for it alone, as {}",
                               describe(inputs_of(models[model]).front()))
                        : text("its samples are those of {}, in order", source_name(given))};
}

Tensors BridgedDataset::read(size_t model, size_t entry) const {
  const Supplier& supplier = suppliers_[model];
  if (supplier.bridge) {
    const Tensors feed = read(anchor_, entry);
    return about(suppliers_[anchor_].source.entries[entry].name,
                 [&] { return (*supplier.bridge)(feed); });
  }
  Tensors feed = supplier.source.entries[entry].read();
  if (supplier.source.preprocessor) return supplier.source.preprocessor->to_feed(feed.front());
  for (Tensor& tensor : feed) {
    const Tensor mapped = std::exchange(tensor, tensor.detached());
    mapped.release_pages();
  }
  return feed;
}

/// `example` is a hash of one sample, by which ranks see that they read the same.
std::vector<SampleSketch> BridgedDataset::keep_usable(std::span<const DiffModel> models,
                                                      const DataSource& given, uint64_t example,
                                                      Executor& executor, Warnings& warnings) {
  using Digest = std::pair<uint64_t, uint64_t>;  // Of the shapes, and of the values.
  const size_t count = suppliers_[anchor_].source.entries.size();
  const auto digest = [&](size_t entry) -> Record {
    std::vector<Digest> by_model(models.size());
    Record sketch;
    try {
      for (size_t model = 0; model < models.size(); ++model) {
        if (!models[model].signature || !problem(model).empty()) continue;
        auto& [shapes, values] = by_model[model];
        const Tensors feed = read(model, entry);
        if (model == anchor_) sketch = to_record(sketch_of(feed));
        for (const Tensor& tensor : feed) {
          shapes = hash_bytes(to_string(tensor.shape()), shapes);
          values = hash_bytes(tensor.bytes(), values ^ shapes);
        }
      }
    } catch (const InputError& error) {
      return {error.what()};
    }
    return {Json::array({by_model, sketch.fields}), sketch.tensors};
  };
  std::vector<std::string> failures(count);
  std::vector<std::vector<Digest>> digests(count);
  std::vector<SampleSketch> sketches(count);
  const auto take = [&](size_t entry, const Record& record) {
    if (record.fields.is_string()) {
      failures[entry] = record.fields;
    } else {
      record.fields[0].get_to(digests[entry]);
      sketches[entry] = sketch_from({record.fields[1], record.tensors});
    }
  };
  entries_ = indices(count);
  executor.begin_stage("reading samples", count);
  executor.map({text("reading {}", example), entries_, digest, take});
  std::erase_if(entries_, [&](size_t entry) { return !failures[entry].empty(); });
  std::erase(failures, "");
  report_skipped(failures, count, given, warnings);

  for (size_t model = 0; model < models.size(); ++model) {
    uint64_t hash = 0;
    for (const size_t entry : entries_) {
      hash = hash_bytes(std::to_string(digests[entry][model].second), hash);
      if (digests[entry][model].first != digests[entries_.front()][model].first)
        suppliers_[model].one_shape = false;
    }
    suppliers_[model].hash = hash_name(hash);
  }
  return sketches;
}

void BridgedDataset::count_rows(std::span<const SampleSketch> sketches, bool independent,
                                Warnings& warnings) {
  const RowGroups groups = group_near_copies(sketches, independent ? 1 : kNegligibleCopies);
  std::unordered_set<size_t> seen;
  size_t rows = 0;
  for (auto [entry, example] : std::views::zip(entries_, examples_)) {
    example.new_rows = new_rows(groups[entry], seen);
    rows += groups[entry].size();
  }
  if (seen.size() == rows) return;
  warnings.warn(text("{} of the {} are copies or near-copies, so the intervals rest on {}",
                     rows - seen.size(), counted(rows, rows > entries_.size() ? "row" : "sample"),
                     seen.size()));
}

Tensors BridgedDataset::feed(size_t model, size_t sample) const {
  return read(model, entries_[sample]);
}

std::optional<Image> BridgedDataset::picture(size_t sample) const {
  const Source& source = suppliers_[anchor_].source;
  if (!source.preprocessor) return std::nullopt;
  return first_image(source.entries[entries_[sample]].read().front());
}

std::string BridgedDataset::hash() const {
  uint64_t hash = hash_bytes(suppliers_[anchor_].hash);
  for (const Example& example : examples_)
    hash = hash_bytes(to_string(Shape(std::from_range, classes_of(example.truth))), hash);
  return hash_name(hash);
}

}  // namespace onnxtune
