#include "diff/bridged_dataset.h"

#include "base/hash.h"
#include "base/indices.h"
#include "data/random_feed.h"
#include "data/sample_options.h"
#include "diff/layout.h"

namespace onnxtune::diffing {
namespace {

/// `tensor` is a value of `source`.
bool takes(const ValueInfo& input, const ValueInfo& source, const Tensor& tensor) {
  const auto is_real = [](const ValueInfo& value) {
    return is_floating(value.type) || value.quantization;
  };
  const bool same_kind =
      is_floating(input.type) == is_floating(tensor.type()) || (is_real(input) && is_real(source));
  return same_kind && (!input.dims || find_relayout(tensor.shape(), *input.dims));
}

/// For each of `to`, its place in `names`; empty if one has none.
std::vector<size_t> places_in(const std::vector<std::string>& names,
                              std::span<const ValueInfo> to) {
  std::vector<size_t> places;
  for (const ValueInfo& input : to) {
    const auto found = std::ranges::find(names, input.name);
    if (found == names.end()) return {};
    places.push_back(found - names.begin());
  }
  return places;
}

/// Empty unless each input takes exactly one tensor.
std::vector<size_t> places_by_shape(std::span<const ValueInfo> from, const Tensors& example,
                                    std::span<const ValueInfo> to) {
  std::vector<size_t> places;
  for (const ValueInfo& input : to) {
    std::vector<size_t> fitting = indices(example.size());
    std::erase_if(fitting, [&](size_t i) { return !takes(input, from[i], example[i]); });
    if (fitting.size() != 1 || std::ranges::contains(places, fitting[0])) return {};
    places.push_back(fitting[0]);
  }
  return places;
}

constexpr size_t kMadeUpSamples = 16;
constexpr size_t kMostMadeUp = 1'000'000;

std::span<const ValueInfo> inputs_of(const DiffModel& model) {
  return model.signature ? std::span(model.signature->inputs) : std::span<const ValueInfo>();
}

DataSource source_for(const DiffModel& model, const DataSource& shared) {
  return model.options.data.empty() ? shared : model.options.data;
}

data::Listing list_for(const DiffModel& model, const DataOptions& options, uint64_t seed,
                       exec::Warnings& warnings) {
  const DataSource given = source_for(model, options.source);
  const ImageOptions& images = model.options.images;
  if (given.empty()) data::refuse_without_samples({.labels = options.labels, .images = images});
  data::check_sample_options({.samples = options.samples, .images = images});
  if (!given.empty())
    return data::list_samples(given, inputs_of(model), images, warnings, model.text);
  warnings.warn(text("the samples are random, and may miss what real ones show; give @data"));
  return data::made_up_samples(inputs_of(model),
                               std::min(options.samples.value_or(kMadeUpSamples), kMostMadeUp),
                               seed, data::kMadeUpSize);
}

Tensors any_readable_feed(const data::Dataset& data) {
  for (size_t sample = data.size(); sample-- > 1;) {
    try {
      return data.feed(sample);
    } catch (const InputError&) {
      continue;  // It is reported with the rest.
    }
  }
  return data.feed(0);
}

bool prepares_alike(const ImageOptions& first, const ImageOptions& second) {
  const auto fields = [](const ImageOptions& images) {
    return std::tie(images.preprocess, images.mean, images.deviation, images.bgr, images.resize,
                    images.config, images.crop_share, images.interpolation);
  };
  return fields(first) == fields(second);
}

bool tokenizes_alike(const TextOptions& first, const TextOptions& second) {
  return first.tokenizer == second.tokenizer ||
         read_file(first.tokenizer).view == read_file(second.tokenizer).view;
}

}  // namespace

InputBridge::InputBridge(std::span<const ValueInfo> from, const Tensors& example,
                         std::span<const ValueInfo> to, const std::vector<std::string>& order)
    : from_(from), to_(to) {
  const std::vector<std::string> names = value_names(from);
  const std::vector<std::string> own = value_names(to);
  sources_ = places_in(order.empty() ? names : order, to);
  if (!order.empty() && (sources_.empty() || order.size() > from.size()))
    throw input_error("inputs= must list {} in the order of {}", join_some(own), join_some(names));
  if (sources_.size() != to.size()) {
    sources_ = places_by_shape(from, example, to);
    const bool by_shape = !sources_.empty();
    if (!by_shape && from.size() != to.size())
      throw input_error("takes {}, and the samples hold {}", join_some(own), join_some(names));
    if (!by_shape) sources_ = indices(to.size());
    if (to.size() > 1) {
      notes_.emplace_back(by_shape
                              ? "its inputs are paired by type and shape"
                              : "its inputs are paired by position; inputs= gives another order");
    }
  }
  for (size_t i = 0; i < to.size(); ++i) {
    const Tensor& tensor = example[sources_[i]];
    if (!takes(to[i], from[sources_[i]], tensor)) {
      throw input_error("input '{}' is {}, and the samples hold {} {}", to[i].name, describe(to[i]),
                        to_string(tensor.type()), to_string(tensor.shape()));
    }
    const auto how = find_relayout(tensor.shape(), to[i].dims.value_or(fixed_dims(tensor.shape())));
    if (how == Relayout::kChannelsLast || how == Relayout::kChannelsFirst) {
      notes_.push_back(text("input '{}' is fed with its channels {}", to[i].name,
                            how == Relayout::kChannelsLast ? "last (NHWC)" : "first (NCHW)"));
    }
    const Tensor values = source_of(i, example);
    if (values.type() == to[i].type && tensor.type() == to[i].type) continue;
    const bool by_scale =
        values.type() != tensor.type() || (to[i].quantization && is_floating(tensor.type()));
    notes_.push_back(text("input '{}' is converted to {}{}", to[i].name, to_string(to[i].type),
                          by_scale ? ", by the scale and zero point" : ""));
  }
}

Tensor InputBridge::source_of(size_t index, const Tensors& feed) const {
  const ValueInfo& input = to_[index];
  const std::optional<Quantization>& given = from_[sources_[index]].quantization;
  const Tensor& tensor = feed[sources_[index]];
  const bool rescaled =
      is_floating(input.type) ||
      (input.quantization && (input.quantization != given || input.type != tensor.type()));
  return rescaled ? dequantized(tensor, given) : tensor;
}

Tensors InputBridge::operator()(const Tensors& feed) const {
  Tensors bridged;
  for (size_t i = 0; i < to_.size(); ++i) {
    const ValueInfo& input = to_[i];
    const Tensor values = source_of(i, feed);
    const Tensor tensor = input.dims ? fit_to(values, *input.dims) : values;
    if (!input.allows(tensor.shape())) {
      throw input_error("has shape {}, but input '{}' is {}", to_string(tensor.shape()), input.name,
                        describe(input));
    }
    bridged.push_back(convert(quantized_for(input, tensor), input.type));
  }
  return bridged;
}

BridgedDataset::BridgedDataset(const DataOptions& options, std::span<const DiffModel> models,
                               uint64_t seed, exec::Executor& executor, exec::Warnings& warnings)
    : first_(std::ranges::find_if(models, [](auto& model) { return model.signature.has_value(); }) -
             models.begin()),
      data_({list_for(models[first_], options, seed, warnings)}, options, seed, warnings),
      feeds_(models.size()),
      files_(data_.files()) {
  const DataSource given = source_for(models[first_], options.source);
  const Tensors example = any_readable_feed(data_);
  size_t unfed = 0;
  for (size_t model = first_ + 1; model < models.size(); ++model) {
    try {
      if (models[model].signature) connect(model, models, example, given, warnings);
    } catch (const InputError& error) {
      if (++unfed + 1 == models.size()) throw input_error("{}: {}", models[model].name, error);
      feeds_[model].problem = error.what();
    }
  }

  const DiffModel& first = models[first_];
  const engine::DeferredSession session([&] { return first.load(*engine::stock_engine(), 1); });
  data::RunReference reference;
  if (first.model) reference = std::bind_front(&engine::Session::run, &session);
  // The hash in its name lets ranks see that they read the same samples.
  const data::Dataset::Scan how{
      text("reading {}", example.empty() ? 0 : hash_bytes(example.front().bytes())), given,
      inputs_of(first), std::bind_front(&BridgedDataset::digest, this), reference};
  data::Samples usable = indices(data_.size());
  executor.begin_stage("reading samples", usable.size());
  const std::vector<data::SampleDigest> digests = data_.scan(usable, how, executor, warnings);
  hash_feeds(digests, usable);
  const bool independent = options.independent || given.empty();
  data_.mark_near_copies(
      usable, group_near_copies(digests, independent ? 1 : data::kNegligibleCopies), warnings);
  data_.keep_only(usable);
  for (ModelFeed& feed : feeds_) {
    if (feed.own) feed.own->keep_only(usable);
  }
}

void BridgedDataset::connect(size_t model, std::span<const DiffModel> models,
                             const Tensors& example, const DataSource& shared,
                             exec::Warnings& warnings) {
  const ComparedModel& options = models[model].options;
  const std::span<const ValueInfo> inputs = inputs_of(models[model]);
  ModelFeed& feed = feeds_[model];
  const bool own_tokens = !tokenizes_alike(models[model].text.options, models[first_].text.options);
  if (options.data.empty() && !own_tokens &&
      prepares_alike(options.images, models[first_].options.images)) {
    try {
      feed.notes =
          feed.bridge.emplace(inputs_of(models[first_]), example, inputs, options.inputs).notes();
      return;
    } catch (const InputError& error) {
      if (!data_.is_processed(0))
        throw input_error("{}; give it its own with @for {}:data=PATH", error, model + 1);
    }
  }
  const DataSource given = source_for(models[model], shared);
  if (given.empty()) throw input_error("its own options about images need samples; give @data");
  data::check_sample_options({.images = options.images});
  files_.append_range(
      feed.own
          .emplace(data::list_samples(given, inputs, options.images, warnings, models[model].text),
                   data_)
          .files());
  feed.notes = {!options.data.empty()
                    ? text("its samples are those of {}, in order", data::source_name(given))
                : own_tokens
                    ? text("text goes through its own tokenizer")
                    : text("images are prepared for it alone, as {}", describe(inputs.front()))};
}

/// Empty for a model that cannot be fed.
Tensors BridgedDataset::bridged(size_t model, size_t sample, const Tensors& first_feed) const {
  const ModelFeed& feed = feeds_[model];
  if (feed.own) return feed.own->feed(sample);
  if (!feed.bridge) return model == first_ ? first_feed : Tensors();
  return about(example(sample).name, std::bind_front(std::cref(*feed.bridge), first_feed));
}

data::Example BridgedDataset::example(size_t model, size_t sample) const {
  data::Example example = data_.example(sample);
  if (const std::optional<data::Dataset>& own = feeds_[model].own) {
    for (const char* name : {data::kFrameField, data::kTokenMaskField, data::kWordStartsField}) {
      const data::Truth& truth = own->example(sample).truth;
      if (truth.contains(name)) example.truth[name] = truth.at(name);
    }
  }
  return example;
}

Tensors BridgedDataset::feed(size_t model, size_t sample) const {
  return bridged(model, sample, feeds_[model].own ? Tensors() : data_.feed(sample));
}

/// Two hashes for each model: of its feed's shapes, and of the values.
data::SampleDigest BridgedDataset::digest(size_t sample, const Tensors& fields) const {
  const Tensors first_feed = data_.to_feed(sample, fields);
  const data::Truth& truth = data_.example(sample).truth;
  data::SampleDigest result{.sketch = truth.contains(data::kClipSecondsField)
                                          ? data::sketch_of(fields, truth)
                                          : data::sketch_of(first_feed)};
  for (size_t model = 0; model < feeds_.size(); ++model) {
    uint64_t shapes = 0;
    uint64_t values = 0;
    for (const Tensor& tensor : bridged(model, sample, first_feed)) {
      shapes = hash_bytes(to_string(tensor.shape()), shapes);
      values = hash_bytes(tensor.bytes(), values ^ shapes);
    }
    result.hashes.insert(result.hashes.end(), {shapes, values});
  }
  return result;
}

void BridgedDataset::hash_feeds(std::span<const data::SampleDigest> digests,
                                const data::Samples& usable) {
  for (size_t model = 0; model < feeds_.size(); ++model) {
    uint64_t hash = 0;
    for (const size_t sample : usable) {
      const std::vector<uint64_t>& own = digests[sample].hashes;
      hash = hash_bytes(std::to_string(own[2 * model + 1]), hash);
      if (own[2 * model] != digests[usable.front()].hashes[2 * model])
        feeds_[model].one_shape = false;
    }
    feeds_[model].hash = hash_name(hash);
  }
}

std::string BridgedDataset::hash() const {
  uint64_t hash = hash_bytes(feeds_[first_].hash);
  for (size_t sample = 0; sample < size(); ++sample)
    hash = hash_bytes(to_string(Shape(std::from_range, data::classes_of(example(sample).truth))),
                      hash);
  return hash_name(hash);
}

}  // namespace onnxtune::diffing
