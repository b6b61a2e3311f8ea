#include "data/dataset.h"

#include <unordered_set>
#include <utility>

#include "base/hash.h"

namespace onnxtune::data {
namespace {

/// Of running text. They hold some 30,000 tokens, which give a KL divergence to a few percent.
constexpr size_t kUsualWindows = 128;

constexpr size_t kNamedSkips = 10;

void report_skipped(const std::vector<std::string>& failures, size_t total,
                    const DataSource& source, exec::Warnings& warnings) {
  if (failures.size() * 2 > total) {
    if (total == 1) throw input_error("{}", failures.front());
    throw input_error("{} ({} of the {} samples cannot be used)", failures.front(), failures.size(),
                      total);
  }
  for (size_t i = 0; i < std::min(failures.size(), kNamedSkips); ++i)
    warnings.warn(text("skipped {}", failures[i]));
  if (failures.size() > kNamedSkips)
    warnings.warn(
        text("skipped {} more in {}", failures.size() - kNamedSkips, source_name(source)));
}

exec::Record digest_record(const SampleDigest& digest) {
  const SampleSketch& sketch = digest.sketch;
  exec::Record record{Json::array({digest.hashes, Json::array()})};
  if (sketch.rows() > 0) record.tensors = {sketch.cells, sketch.exact, sketch.tokens};
  for (const SampleSketch::Part& part : sketch.parts)
    record.fields[1].push_back({part.cells, part.is_table, part.image_side});
  return record;
}

SampleDigest digest_from(const exec::Record& record) {
  SampleDigest digest{record.fields[0].get<std::vector<uint64_t>>()};
  const Tensors& tensors = record.tensors;
  if (!tensors.empty()) digest.sketch = {{}, tensors.at(0), tensors.at(1), tensors.at(2)};
  for (const Json& part : record.fields[1])
    digest.sketch.parts.push_back({part[0], part[1], part[2]});
  return digest;
}

/// Each listing numbers its own tags, and a Dataset has one list of them, which this adds to.
void renumber_tags(Truth& truth, std::span<const Category> own, std::vector<Category>& all) {
  std::vector<int64_t> tags(std::from_range, field_of<int64_t>(truth, kTagsField));
  if (tags.empty()) return;
  for (int64_t& tag : tags) {
    const Category& category = own[tag];
    tag = std::ranges::find(all, category.name, &Category::name) - all.begin();
    if (tag == std::ssize(all)) all.push_back(category);
  }
  truth[kTagsField] = vector_tensor(std::move(tags));
}

}  // namespace

uint64_t hash_annotations(const Example& example, uint64_t seed) {
  const auto add = [&](std::string_view name, const Tensor& tensor) {
    seed =
        hash_bytes(tensor.bytes(), hash_bytes(to_string(tensor.shape()), hash_bytes(name, seed)));
  };
  for (const auto& [name, tensor] : example.truth) {
    if (name != kClassesField) add(name, tensor);
  }
  if (example.read_mask) add("mask", example.read_mask());
  return seed;
}

uint64_t hash_categories(std::span<const Category> categories, uint64_t seed) {
  for (const Category& category : categories)
    seed = hash_bytes(text("{} {}", category.id.value_or(-1), category.name), seed);
  return seed;
}

Dataset::Dataset(std::vector<Listing> listings, const DataOptions& options, uint64_t seed,
                 exec::Warnings& warnings) {
  const ClassIndex classes = assign_labels(listings, options, warnings);
  labels_found_beside_ = std::ranges::any_of(listings, &Listing::labels_found_beside);
  named_classes_ = classes.named_classes();
  categories_ = listings.front().categories;
  is_running_text_ = listings.front().is_running_text;
  std::optional<size_t> count = options.samples;
  if (!count && is_running_text_) count = kUsualWindows;
  for (size_t i = 0; i < listings.size(); ++i) {
    if (!listings[i].open_row && !listings[i].open_batches) continue;
    RowChoice choice = choose_rows(listings[i], i == 0 ? count : std::nullopt, seed, warnings);
    add(listings[i], i, choice, classes);
    if (i == 0) choice_ = std::move(choice);
  }
  if (!options.labels.empty()) files_.push_back(options.labels);
}

Dataset::Dataset(const Listing& listing, const Dataset& first)
    : choice_(same_rows(listing, first.choice_)) {
  add(listing, 0, choice_, ClassIndex({}));
}

void Dataset::add(const Listing& listing, size_t number, const RowChoice& choice,
                  const ClassIndex& classes) {
  std::vector<Entry> entries = open_rows(listing, choice.rows, files_);
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto rows = std::span(choice.rows).subspan(i * choice.batch, choice.batch);
    Example example{.name = std::exchange(entries[i].name, {}),
                    .index = rows.front() / choice.batch,
                    .from_holdout = number == 1,
                    .truth = class_truth(classes.of(listing, rows))};
    if (listing.describe) listing.describe(rows.front(), example);
    if (listing.describe_batch) listing.describe_batch(rows, example);
    renumber_tags(example.truth, listing.categories, categories_);
    samples_.push_back({std::move(example), std::move(entries[i]), listing.processor, number});
  }
  files_.append_range(listing.files);
}

uint64_t Dataset::hash_of(size_t sample, const Tensors& fields) const {
  uint64_t hash = is_processed(sample) ? samples_[sample].processor->hash() : 0;
  for (const Tensor& tensor : fields)
    hash = hash_bytes(tensor.bytes(), hash_bytes(to_string(tensor.shape()), hash));
  return hash;
}

Tensors Dataset::fields(size_t sample) const {
  const Sample& known = samples_.at(sample);
  if (!cache_) return known.entry.read();
  if (!cache_->has(sample)) {
    const Tensors read = known.entry.read();
    if (hash_of(sample, read) != known.hash)
      throw input_error(
          "{}: is not the same on every rank; give every rank the same command and files",
          known.example.name);
    cache_->put(sample, read);
  }
  return cache_->get(sample);
}

Tensors Dataset::feed(size_t sample) const {
  Tensors all = to_feed(sample, fields(sample));
  if (recorded_->has(sample)) all.append_range(recorded_->get(sample));
  return all;
}

Tensors Dataset::to_feed(size_t sample, const Tensors& fields) const {
  return is_processed(sample) ? samples_[sample].processor->to_feed(fields) : fields;
}

std::optional<Image> Dataset::picture(size_t sample) const {
  return is_processed(sample) ? samples_[sample].processor->picture(fields(sample)) : std::nullopt;
}

std::vector<SampleDigest> Dataset::scan(Samples& samples, const Scan& how, exec::Executor& executor,
                                        exec::Warnings& warnings) const {
  const auto read = [&](size_t i) -> exec::Record {
    Tensors own;
    SampleDigest digest;
    try {
      own = samples_[samples[i]].entry.read();
      if (!is_processed(samples[i]))
        about(example(samples[i]).name,
              [&] { check_missing_values(own, how.inputs, how.reference); });
      digest = how.digest(samples[i], own);
    } catch (const InputError& error) {
      return {error.what()};
    }
    if (cache_) cache_->put(samples[i], own);
    return digest_record(digest);
  };
  std::vector<std::string> failures(samples.size());
  std::vector<SampleDigest> digests(samples.size());
  const auto take = [&](size_t i, const exec::Record& record) {
    if (record.fields.is_string()) {
      failures[i] = record.fields;
    } else {
      digests[i] = digest_from(record);
    }
  };
  executor.map({how.name, samples, read, take});

  const Samples all = std::exchange(samples, {});
  for (size_t i = 0; i < all.size(); ++i) {
    if (failures[i].empty()) samples.push_back(all[i]);
  }
  std::erase(failures, "");
  report_skipped(failures, all.size(), how.source, warnings);
  return digests;
}

void Dataset::keep_only(const Samples& samples) {
  ensure(!cache_, "samples that are not cached by their numbers");
  std::vector<Sample> all = std::exchange(samples_, {});
  for (const size_t sample : samples) samples_.push_back(std::move(all[sample]));
}

void Dataset::mark_near_copies(const Samples& samples, const RowGroups& groups,
                               exec::Warnings& warnings) {
  std::unordered_set<size_t> seen;
  size_t rows = 0;
  for (const size_t sample : samples) {
    samples_[sample].example.new_rows = first_of_groups(groups[sample], seen);
    rows += groups[sample].size();
  }
  if (seen.size() == rows) return;
  warnings.warn(text("{} of the {} are copies or near-copies, so the intervals rest on {}",
                     rows - seen.size(), counted(rows, rows > samples.size() ? "row" : "sample"),
                     seen.size()));
}

}  // namespace onnxtune::data
