#include "data/cases.h"

#include <set>

#include "data/bounded_feed.h"
#include "data/sample_options.h"
#include "data/test_data.h"

namespace onnxtune {
namespace {

ValueInfo& input_called(std::vector<ValueInfo>& inputs, const std::string& key) {
  const auto number = parse_number<size_t>(key.empty() && inputs.size() == 1 ? "0" : key);
  if (number && *number < inputs.size()) return inputs[*number];
  const auto named = std::ranges::find(inputs, key, &ValueInfo::name);
  if (named != inputs.end()) return *named;
  std::vector<std::string> choices;
  for (size_t i = 0; i < inputs.size(); ++i) choices.push_back(text("{} ({})", i, inputs[i].name));
  throw input_error("--shape-info: there is no input '{}', only {}", key,
                    inputs.empty() ? "constants" : join_some(choices));
}

void apply_shapes(const FeedOptions& options, std::vector<ValueInfo>& inputs) {
  for (const auto& [key, shape] : options.shapes) {
    ValueInfo& input = input_called(inputs, key);
    if (!input.allows(shape) || std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
      throw input_error("--shape-info: {} does not fit input '{}', which is {}", to_string(shape),
                        input.name, describe(input));
    }
    input.dims = fixed_dims(shape);
  }
}

/// A first axis that the model leaves open is the batch, and so is any other of the same name.
void assume_batch_of_one(std::vector<ValueInfo>& inputs, Warnings& warnings) {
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
  const auto is_fixed = [](const ValueInfo& input) {
    return input.dims && std::ranges::all_of(*input.dims, &Dim::fixed);
  };
  if (changed.empty() || !std::ranges::all_of(inputs, is_fixed)) return;
  warnings.warn(text("the batch size of {} is open, and is taken as 1; --shape-info sets another",
                     join_some(changed)));
}

void add_test_sets(Cases& cases, const fs::path& folder) {
  const std::vector<fs::path> sets = find_test_sets(folder);
  if (sets.empty()) {
    throw input_error("{}: {}; --load-ref takes a folder of input_N.pb and output_N.pb",
                      folder.string(), is_folder(folder) ? "has no such files" : "is not a folder");
  }
  const Signature* signature = cases.signature.get();
  for (const fs::path& set : sets) {
    cases.all.push_back({set, [=] { return read_test_inputs(set, signature->inputs); },
                         [=](auto outputs) { return read_test_outputs(set, outputs); }});
    cases.files.append_range(test_files(set));
  }
}

void add_archive(Cases& cases, const fs::path& path) {
  const TestArchive archive(path);
  const Signature* signature = cases.signature.get();
  cases.all.push_back({path, [=] { return archive.inputs(signature->inputs); },
                       [=](auto outputs) { return archive.outputs(outputs); }});
  cases.files.push_back(path);
}

void add_samples(Cases& cases, const DataOptions& options, uint64_t seed, Warnings& warnings) {
  check_sample_options(options);  // Not earlier: the model may bring a config.
  Source source =
      take_samples(list_samples(options.source, cases.signature->inputs, options.images, warnings),
                   options.samples, seed, warnings);
  for (Entry& entry : source.entries) {
    cases.all.push_back({entry.name, [read = std::move(entry.read), steps = source.preprocessor] {
                           return steps ? steps->to_feed(read().front()) : read();
                         }});
  }
  cases.files = std::move(source.files);
}

}  // namespace

void check_feed_options(const FeedOptions& options) {
  const DataOptions& data = options.data;
  const auto sources = std::ranges::count(
      std::array{options.load_ref.empty(), options.load_npz.empty(), data.source.empty()}, false);
  if (sources > 1) throw input_error("give one of --load-ref, --load-ref-from-numpy and --data");
  if (sources > 0 && !(options.lower_bounds.empty() && options.upper_bounds.empty()))
    throw input_error("--lower-bound and --upper-bound are for random inputs; leave them out");
  refuse_unread_samples(data, SampleUse::kRunning);
  if (data.source.empty()) refuse_without_samples(data);
}

Cases open_cases(const FeedOptions& options, Signature signature, uint64_t seed,
                 Warnings& warnings) {
  for (const ValueInfo& input : signature.inputs) {
    if (element_bits(input.type) > 0 || input.type == DataType::kString) continue;
    throw input_error("input '{}' is {}, and only tensors of real numbers or text can be fed",
                      input.name, describe(input));
  }
  apply_shapes(options, signature.inputs);
  Cases cases{.signature = std::make_shared<const Signature>(std::move(signature))};
  if (!options.load_ref.empty()) {
    add_test_sets(cases, options.load_ref);
  } else if (!options.load_npz.empty()) {
    add_archive(cases, options.load_npz);
  } else if (!options.data.source.empty()) {
    add_samples(cases, options.data, seed, warnings);
  } else {
    std::vector<ValueInfo> inputs = cases.signature->inputs;
    assume_batch_of_one(inputs, warnings);
    const Tensors feed = bounded_feed(inputs, {options.lower_bounds, options.upper_bounds}, seed);
    cases.all.push_back({text("random inputs of seed {}", seed), [feed] { return Tensors(feed); }});
  }
  return cases;
}

}  // namespace onnxtune
