#include "data/run_feeds.h"

#include <set>

#include "data/random_feed.h"
#include "data/sample_options.h"
#include "data/test_data.h"

namespace onnxtune::data {
namespace {

ValueInfo& input_called(std::vector<ValueInfo>& inputs, const std::string& key) {
  const auto number = parse_number<size_t>(key.empty() && inputs.size() == 1 ? "0" : key);
  if (number && *number < inputs.size()) return inputs[*number];
  const auto named = std::ranges::find(inputs, key, &ValueInfo::name);
  if (named != inputs.end()) return *named;
  std::vector<std::string> choices;
  for (size_t i = 0; i < inputs.size(); ++i) choices.push_back(text("{} ({})", i, inputs[i].name));
  throw input_error("@shape-info: there is no input '{}', only {}", key,
                    inputs.empty() ? "constants" : join_some(choices));
}

/// A first axis that the model leaves open is the batch, and so is any other of the same name.
void assume_batch_of_one(std::vector<ValueInfo>& inputs, exec::Warnings& warnings) {
  std::set<std::string> batch_symbols;
  for (const ValueInfo& input : inputs) {
    if (input.dims && !input.dims->empty() && !input.dims->front().symbol.empty())
      batch_symbols.insert(input.dims->front().symbol);
  }
  std::vector<std::string> changed;
  for (ValueInfo& input : inputs) {
    std::vector<Dim> dims = input.dims.value_or(std::vector<Dim>());
    bool any = false;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].fixed() || (axis > 0 && !batch_symbols.contains(dims[axis].symbol))) continue;
      dims[axis].size = 1;
      any = true;
    }
    if (!any) continue;
    input.dims = std::move(dims);
    changed.push_back(text("'{}'", input.name));
  }
  if (changed.empty() || !std::ranges::all_of(inputs, &ValueInfo::is_fixed)) return;
  warnings.warn(text("the batch size of {} is open, and is taken as 1; @shape-info sets another",
                     join_some(changed)));
}

Listing list_feeds(const FeedOptions& options, std::span<const ValueInfo> inputs, uint64_t seed,
                   exec::Warnings& warnings) {
  if (const fs::path& folder = options.load_ref; !folder.empty()) {
    if (auto sets = kTestSetReader.list_path({folder, inputs, {}, warnings}))
      return std::move(*sets);
    throw input_error("{}: {}; @load-ref takes a folder of input_N.pb and output_N.pb",
                      folder.string(), is_folder(folder) ? "has no such files" : "is not a folder");
  }
  if (!options.load_npz.empty()) return list_test_archive(options.load_npz, inputs);
  if (!options.data.source.empty()) {
    check_sample_options(options.data);  // Not earlier: the model may bring a config.
    check_text_options(options.data, inputs);
    TextRequest request = text_request(options.data);
    request.no_labels = true;
    return list_samples(options.data.source, inputs, options.data.images, warnings, request);
  }
  std::vector<ValueInfo> fixed(std::from_range, inputs);
  assume_batch_of_one(fixed, warnings);
  const Tensors feed = bounded_feed(fixed, {options.lower_bounds, options.upper_bounds}, seed);
  return {.rows = 1, .open_row = [feed, seed](size_t) {
            return Entry{text("random inputs of seed {}", seed), [feed] { return Tensors(feed); }};
          }};
}

}  // namespace

void check_feed_options(const FeedOptions& options) {
  const DataOptions& data = options.data;
  const auto sources = std::ranges::count(
      std::array{options.load_ref.empty(), options.load_npz.empty(), data.source.empty()}, false);
  if (sources > 1) throw input_error("give one of @load-ref, @load-ref-from-numpy and @data");
  if (sources > 0 && !(options.lower_bounds.empty() && options.upper_bounds.empty()))
    throw input_error("@lower-bound and @upper-bound are for random inputs; leave them out");
  refuse_unread_samples(data, SampleUse::kRunning);
  if (data.source.empty()) refuse_without_samples(data);
}

std::vector<ValueInfo> inputs_to_feed(const FeedOptions& options, std::vector<ValueInfo> inputs) {
  for (const ValueInfo& input : inputs) {
    if (element_bits(input.type) > 0 || input.type == DataType::kString) continue;
    throw input_error("input '{}' is {}, and only tensors of real numbers or text can be fed",
                      input.name, describe(input));
  }
  for (const auto& [key, shape] : options.shapes) {
    ValueInfo& input = input_called(inputs, key);
    if (!input.allows(shape) || std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
      throw input_error("@shape-info: {} does not fit input '{}', which is {}", to_string(shape),
                        input.name, describe(input));
    }
    input.dims = fixed_dims(shape);
  }
  return inputs;
}

Dataset open_feeds(const FeedOptions& options, std::span<const ValueInfo> inputs, uint64_t seed,
                   exec::Warnings& warnings) {
  return {{list_feeds(options, inputs, seed, warnings)},
          {.samples = options.data.samples, .no_labels = true},
          seed,
          warnings};
}

}  // namespace onnxtune::data
