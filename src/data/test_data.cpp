#include "data/test_data.h"

#include <ranges>

#include "base/stored_array.h"
#include "base/tensor_proto.h"

namespace onnxtune {
namespace {

constexpr std::string_view kSetPrefix = "test_data_set_";

/// The entries of a folder that are named PREFIX, a number, SUFFIX.
std::map<size_t, fs::path> numbered(const fs::path& folder, std::string_view prefix,
                                    std::string_view suffix) {
  std::map<size_t, fs::path> found;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    const std::string name = it->path().filename();
    if (!name.starts_with(prefix) || !name.ends_with(suffix)) continue;
    const auto number = parse_number<size_t>(
        name.substr(prefix.size(), name.size() - prefix.size() - suffix.size()));
    if (number) found[*number] = it->path();
  }
  return found;
}

Tensors read_role(const fs::path& set, std::string_view role, std::span<const ValueInfo> values) {
  const std::map<size_t, fs::path> files = numbered(set, text("{}_", role), ".pb");
  if (!files.empty() && files.rbegin()->first >= values.size()) {
    throw input_error("{}: the model has only {}", files.rbegin()->second.string(),
                      counted(values.size(), role));
  }
  Tensors in_order(values.size());
  std::map<std::string, Tensor> by_name;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].type == DataType::kUndefined) continue;
    if (!files.contains(i))
      throw input_error("{}: has no {}_{}.pb, for '{}'", set.string(), role, i, values[i].name);
    const Bytes file = read_file(files.at(i));
    NamedTensor read = about(files.at(i).string(), [&] { return parse_tensor_proto(file.view); });
    in_order[i] = by_name[read.name] = std::move(read.tensor);
  }
  const auto is_named = [&](const ValueInfo& value) { return by_name.contains(value.name); };
  if (std::ranges::all_of(values, is_named)) {
    for (size_t i = 0; i < values.size(); ++i) in_order[i] = by_name[values[i].name];
  }
  return in_order;
}

void check_fit(const Tensor& tensor, const ValueInfo& input, const fs::path& source) {
  if (tensor.type() == input.type && input.allows(tensor.shape())) return;
  throw input_error("{}: has {} {} for input '{}', which is {}", source.string(),
                    to_string(tensor.type()), to_string(tensor.shape()), input.name,
                    describe(input));
}

}  // namespace

std::vector<fs::path> test_files(const fs::path& set) {
  std::vector<fs::path> files;
  for (const char* prefix : {"input_", "output_"}) {
    for (const auto& [number, file] : numbered(set, prefix, ".pb")) files.push_back(file);
  }
  return files;
}

std::vector<fs::path> find_test_sets(const fs::path& folder) {
  if (!test_files(folder).empty()) return {folder};
  std::vector<fs::path> sets;
  for (const auto& [number, set] : numbered(folder, kSetPrefix, "")) {
    if (!test_files(set).empty()) sets.push_back(set);
  }
  return sets;
}

Tensors read_test_inputs(const fs::path& set, std::span<const ValueInfo> inputs) {
  Tensors feed = read_role(set, "input", inputs);
  for (size_t i = 0; i < feed.size(); ++i) check_fit(feed[i], inputs[i], set);
  return feed;
}

Tensors read_test_outputs(const fs::path& set, std::span<const ValueInfo> outputs) {
  return read_role(set, "output", outputs);
}

TestArchive::TestArchive(fs::path path) : path_(std::move(path)) {
  const Bytes file = read_file(path_);
  if (!looks_like_npz(file.view)) {
    throw input_error(
        "{}: is not an .npz file, and scripts are never run; save the arrays with numpy.savez, as "
        "input_N and output_N",
        path_.string());
  }
  for (const auto& [name, array] : open_arrays(path_))
    arrays_[name] = array.type() == DataType::kUndefined ? Tensor() : array.read();
}

Tensor TestArchive::array(std::string_view role, size_t index, const ValueInfo& value) const {
  std::vector keys{value.name, text("{}_{}", role, index)};
  // Keras numbers its inputs from 1, so a name can be another input's place. 0 settles which.
  if (arrays_.contains(text("{}_0", role))) std::ranges::reverse(keys);
  if (role == "input") keys.push_back(text("arr_{}", index));
  for (const std::string& key : keys) {
    const auto found = arrays_.find(key);
    if (found == arrays_.end()) continue;
    if (found->second.defined()) return found->second;
    throw input_error("{}: array '{}' holds pickled objects, which are never loaded",
                      path_.string(), key);
  }
  const auto present = std::views::keys(arrays_);
  throw input_error("{}: has no array '{}' or '{}_{}', only {}", path_.string(), value.name, role,
                    index, join_some({present.begin(), present.end()}));
}

void TestArchive::refuse_surplus(std::string_view role, std::span<const ValueInfo> values) const {
  const std::string key = text("{}_{}", role, values.size());
  if (!arrays_.contains(text("{}_0", role)) || !arrays_.contains(key)) return;
  throw input_error("{}: has '{}', and the model has only {}", path_.string(), key,
                    counted(values.size(), role));
}

Tensors TestArchive::inputs(std::span<const ValueInfo> inputs) const {
  refuse_surplus("input", inputs);
  Tensors feed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor stored = array("input", i, inputs[i]);
    feed.push_back(about(text("{}: input '{}'", path_.string(), inputs[i].name),
                         [&] { return convert(stored, inputs[i].type); }));
    check_fit(feed.back(), inputs[i], path_);
  }
  return feed;
}

Tensors TestArchive::outputs(std::span<const ValueInfo> outputs) const {
  refuse_surplus("output", outputs);
  Tensors expected(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].type != DataType::kUndefined) expected[i] = array("output", i, outputs[i]);
  }
  return expected;
}

std::vector<fs::path> write_test_set(const fs::path& folder, const Signature& signature,
                                     const Tensors& feed, const Tensors& outputs) {
  std::vector<fs::path> names;
  const auto write = [&](std::string_view role, const auto& values, const Tensors& tensors) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!tensors[i].defined()) continue;
      write_atomically(folder / names.emplace_back(text("{}_{}.pb", role, i)),
                       to_tensor_proto(values[i].name, tensors[i]));
    }
  };
  write("input", signature.inputs, feed);
  write("output", signature.outputs, outputs);
  return names;
}

PendingTestSets::PendingTestSets(const fs::path& folder, size_t count,
                                 std::span<const fs::path> inputs, bool overwrite)
    : ledger_(folder, Ledger::Storage::kInCache, overwrite, "--save-ref"), several_(count > 1) {
  std::vector<fs::path> files = test_files(folder);
  for (const auto& [number, set] : numbered(folder, kSetPrefix, ""))
    files.append_range(test_files(set));
  for (const fs::path& file : files) {
    check_writable(file, inputs, "--save-ref");
    earlier_.push_back(file.lexically_relative(folder));
  }
  check_writable(folder / "input_0.pb", inputs, "--save-ref");
  staging_ = std::make_unique<TempFolder>(folder);
}

void PendingTestSets::add(const Signature& signature, const Tensors& feed, const Tensors& outputs) {
  const fs::path set = several_ ? text("{}{}", kSetPrefix, added_++) : "";
  for (const fs::path& name : write_test_set(staging_->path() / set, signature, feed, outputs))
    written_.push_back(set / name);
}

void PendingTestSets::commit() {
  // All the old ones go first: a set that lacks files is refused when it is read, and a mixed one
  // is not.
  ledger_.install(staging_->path(), written_, earlier_);
}

}  // namespace onnxtune
