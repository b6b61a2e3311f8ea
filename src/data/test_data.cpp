#include "data/test_data.h"

#include <map>
#include <ranges>

#include "base/option_id.h"
#include "base/stored_array.h"
#include "base/tensor_proto.h"
#include "data/image/pixel_arrays.h"
#include "data/readers.h"

namespace onnxtune::data {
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

/// By name where the files name exactly the model's values, and otherwise by number. A value that
/// is no tensor stays undefined.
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

/// The input_N.pb and output_N.pb that are in a folder.
std::vector<fs::path> test_files(const fs::path& set) {
  std::vector<fs::path> files;
  for (const char* prefix : {"input_", "output_"})
    files.append_range(std::views::values(numbered(set, prefix, ".pb")));
  return files;
}

/// The folder itself if it holds such files, or else its test_data_set_N in order; or none.
std::vector<fs::path> find_test_sets(const fs::path& folder) {
  if (!test_files(folder).empty()) return {folder};
  std::vector<fs::path> sets;
  for (const auto& [number, set] : numbered(folder, kSetPrefix, "")) {
    if (!test_files(set).empty()) sets.push_back(set);
  }
  return sets;
}

std::optional<Listing> list_test_sets(const SourceRequest& request) {
  const std::vector<fs::path> sets = find_test_sets(request.path);
  if (sets.empty()) return std::nullopt;
  refuse_preprocessing(request);
  Listing listing{.rows = sets.size(),
                  .row_name = [sets](size_t row) { return sets[row].string(); },
                  .has_file_names = true};
  listing.open_row = [sets, inputs = request.inputs](size_t row) {
    const auto read = [set = sets[row], inputs] {
      Tensors feed = read_role(set, "input", inputs);
      for (size_t i = 0; i < feed.size(); ++i) check_fit(feed[i], inputs[i], set);
      return feed;
    };
    return Entry{.name = sets[row],
                 .read = read,
                 .read_truth = std::bind_front(read_role, sets[row], "output")};
  };
  for (const fs::path& set : sets) listing.files.append_range(test_files(set));
  return listing;
}

struct TestArchive {
  fs::path path;
  std::map<std::string, Tensor> arrays;  ///< Undefined for pickled objects.
};

/// An input may also be arr_N, as numpy.savez names them.
Tensor find_array(const TestArchive& archive, std::string_view role, size_t index,
                  const ValueInfo& value) {
  const auto& [path, arrays] = archive;
  std::vector keys{value.name, text("{}_{}", role, index)};
  // Keras names its inputs from input_1, so only an array numbered 0 shows that numbers are places.
  if (arrays.contains(text("{}_0", role))) std::ranges::reverse(keys);
  if (role == "input") keys.push_back(text("arr_{}", index));
  for (const std::string& key : keys) {
    const auto found = arrays.find(key);
    if (found == arrays.end()) continue;
    if (found->second.defined()) return found->second;
    throw input_error("{}: array '{}' holds pickled objects, which are never loaded", path.string(),
                      key);
  }
  throw input_error("{}: has no array '{}' or '{}_{}', only {}", path.string(), value.name, role,
                    index, join_some({std::from_range, std::views::keys(arrays)}));
}

/// As read_role(), but inputs are converted to their types.
Tensors read_archive(const TestArchive& archive, std::string_view role,
                     std::span<const ValueInfo> values) {
  const std::string file = archive.path.string();
  const std::string surplus = text("{}_{}", role, values.size());
  if (archive.arrays.contains(text("{}_0", role)) && archive.arrays.contains(surplus))
    throw input_error("{}: has '{}', and the model has only {}", file, surplus,
                      counted(values.size(), role));
  Tensors tensors(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].type == DataType::kUndefined) continue;
    tensors[i] = find_array(archive, role, i, values[i]);
    if (role != "input") continue;
    tensors[i] = about(text("{}: input '{}'", file, values[i].name),
                       [&] { return convert(tensors[i], values[i].type); });
    check_fit(tensors[i], values[i], file);
  }
  return tensors;
}

}  // namespace

const SampleReader kTestSetReader{.list_path = list_test_sets};

Listing list_test_archive(const fs::path& path, std::span<const ValueInfo> inputs) {
  if (!looks_like_npz(read_file(path).view)) {
    throw input_error(
        "{}: is not an .npz file, and scripts are never run; save the arrays with numpy.savez, as "
        "input_N and output_N",
        path.string());
  }
  TestArchive archive{path};
  for (const auto& [name, array] : open_arrays(path))
    archive.arrays[name] = array.type() == DataType::kUndefined ? Tensor() : array.read();
  const Entry entry{path, std::bind_front(read_archive, archive, "input", inputs), path,
                    std::bind_front(read_archive, archive, "output")};
  return {.rows = 1, .open_row = [entry](size_t) { return Entry(entry); }};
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
    : ledger_(folder, Ledger::Storage::kInCache, overwrite, OptionId("save-ref")),
      several_(count > 1) {
  std::vector<fs::path> files = test_files(folder);
  for (const auto& [number, set] : numbered(folder, kSetPrefix, ""))
    files.append_range(test_files(set));
  for (const fs::path& file : files) {
    check_writable(file, inputs, OptionId("save-ref"));
    earlier_.push_back(file.lexically_relative(folder));
  }
  check_writable(folder / "input_0.pb", inputs, OptionId("save-ref"));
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

}  // namespace onnxtune::data
