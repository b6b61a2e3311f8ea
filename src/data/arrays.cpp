#include "data/arrays.h"

#include <cmath>
#include <ranges>

namespace onnxtune::data {
namespace {

std::optional<std::string> label_key(const ArrayTypes& types, std::span<const ValueInfo> inputs) {
  for (const char* key : {"labels", "label", "y"}) {
    if (types.size() > 1 && types.contains(key) &&
        !std::ranges::contains(inputs, key, &ValueInfo::name))
      return key;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> keys_of_inputs(ArrayTypes types, std::span<const ValueInfo> inputs) {
  std::vector<std::string> present;
  for (const std::string& name : std::views::keys(types)) present.push_back("'" + name + "'");
  if (const auto labels = label_key(types, inputs)) types.erase(*labels);
  std::vector<std::string> keys;
  for (const ValueInfo& input : inputs) {
    const auto found =
        inputs.size() == 1 && types.size() == 1 ? types.begin() : types.find(input.name);
    if (found == types.end()) {
      throw input_error("has no array for input '{}', only {}; key the arrays by input name",
                        input.name, join_some(present));
    }
    if (input.type == DataType::kString && found->second != input.type) {
      throw input_error(
          "input '{}' takes text, but array '{}' holds numbers or pickled objects; "
          "save it with dtype=str",
          input.name, found->first);
    }
    if (element_size(found->second) == 0 && found->second != input.type) {
      throw input_error("array '{}' holds text or pickled objects; save a numeric array",
                        found->first);
    }
    keys.push_back(found->first);
  }
  return keys;
}

MatchedArrays match_arrays(const fs::path& path, std::span<const ValueInfo> inputs) {
  const std::map<std::string, StoredArray> arrays = open_arrays(path);
  ArrayTypes types;
  for (const auto& [name, array] : arrays) types[name] = array.type();
  MatchedArrays matched;
  for (const auto& key : about(path.string(), [&] { return keys_of_inputs(types, inputs); }))
    matched.for_inputs.push_back(arrays.at(key));
  if (const auto key = label_key(types, inputs); key && types[*key] != DataType::kUndefined) {
    // An array with more axes is a mask or a picture.
    const Shape& shape = arrays.at(*key).shape();
    if (std::ranges::all_of(std::views::drop(shape, 2), [](int64_t size) { return size == 1; }))
      matched.labels = arrays.at(*key);
  }
  return matched;
}

bool may_be_classes(const Tensor& array, size_t samples) {
  constexpr size_t kMostAnswers = 4096;
  if (array.type() == DataType::kString) return true;
  const std::vector<long double> values = numbers_of(array);
  if (values.size() > kMostAnswers * samples) {  // Only one-hot rows are that long.
    const auto rows = std::ssize(values) / array.shape().back();
    return std::ranges::count(values, 1) == rows &&
           std::ranges::count(values, 0) == std::ssize(values) - rows;
  }
  return std::ranges::all_of(
      values, [](long double value) { return std::isnan(value) || value == std::trunc(value); });
}

InputError wrong_shape(const ValueInfo& input, const Shape& shape) {
  return input_error("the array has shape {}, but input '{}' is {}", to_string(shape), input.name,
                     describe(input));
}

Tensor as_input(Tensor array, const ValueInfo& input) {
  if (!input.allows(array.shape())) {
    Shape shape = array.shape();
    shape.insert(shape.begin(), 1);
    if (!input.allows(shape) && array.size() == 1) shape.clear();
    if (!input.allows(shape)) throw wrong_shape(input, array.shape());
    array = array.reshaped(shape);
  }
  return about(text("input '{}'", input.name),
               [&] { return convert(quantized_for(input, array), input.type); });
}

}  // namespace onnxtune::data
