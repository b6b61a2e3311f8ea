#include "api/shape_info.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/option_id.h"

namespace onnxtune::api {
namespace {

struct KeyedInputs {
  size_t begin = 0;
  size_t end = 0;
  bool is_shorthand = false;
};

/// Nothing for a key that stands for no input.
std::optional<KeyedInputs> inputs_of_key(const std::string& key,
                                         std::span<const ValueInfo> inputs) {
  const auto number = parse_number<size_t>(key.empty() && inputs.size() == 1 ? "0" : key);
  if (number && *number < inputs.size()) return KeyedInputs{*number, *number + 1};
  const size_t named = std::ranges::find(inputs, key, &ValueInfo::name) - inputs.begin();
  if (named < inputs.size()) return KeyedInputs{named, named + 1};
  if (key == "-1") return KeyedInputs{0, inputs.size(), true};
  const size_t dash = key.find('-');
  if (dash == std::string::npos) return std::nullopt;
  const auto first = parse_number<size_t>(key.substr(0, dash));
  const auto last = parse_number<size_t>(key.substr(dash + 1));
  if (!first || !last) return std::nullopt;
  if (*first > *last || *last >= inputs.size()) {
    throw input_error("@shape-info: {} is not a range of the model's {}", key,
                      counted(inputs.size(), "input"));
  }
  return KeyedInputs{*first, *last + 1, true};
}

Shape with_own_sizes(Shape shape, const ValueInfo& input, bool fits_rank) {
  if (!input.dims) return shape;
  const std::vector<Dim>& dims = *input.dims;
  if (fits_rank) shape.resize(dims.size(), -1);
  for (size_t axis = 0; axis < std::min(shape.size(), dims.size()); ++axis) {
    if (shape[axis] != -1) continue;
    if (!dims[axis].fixed()) {
      throw input_error("@shape-info: input '{}' is {}, so its axis {} needs a size", input.name,
                        describe(input), axis);
    }
    shape[axis] = dims[axis].size;
  }
  return shape;
}

}  // namespace

FeedOptions with_plain_shapes(FeedOptions options, std::span<const ValueInfo> inputs) {
  // The last word about an input holds, so that `-1:1x384,2:1x8` can make an exception.
  std::map<size_t, std::pair<Shape, bool>> given;
  for (const auto& [key, shape] : std::exchange(options.shapes, {})) {
    const std::optional<KeyedInputs> keyed = inputs_of_key(key, inputs);
    if (!keyed) {
      options.shapes.emplace_back(key, shape);  // The reader refuses it, and lists the inputs.
      continue;
    }
    for (size_t i = keyed->begin; i < keyed->end; ++i) given[i] = {shape, keyed->is_shorthand};
  }
  for (const auto& [i, sizes] : given)
    options.shapes.emplace_back(std::to_string(i),
                                with_own_sizes(sizes.first, inputs[i], sizes.second));
  return options;
}

}  // namespace onnxtune::api
