#include "data/text/text_processor.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"

namespace onnxtune::data {
namespace {

using InputUse = TextProcessor::Use;

/// A decoder's cache, [rows, heads, past tokens, width], or the switch that says that it has one.
bool holds_the_past(const ValueInfo& input, std::string_view name) {
  if (!input.dims) return false;
  if (name == "use_cache_branch") return input.is_fixed();
  const std::vector<Dim>& dims = *input.dims;
  return name.starts_with("past") && dims.size() == 4 && dims[1].fixed() && !dims[2].fixed() &&
         dims[3].fixed();
}

InputUse use_of_input(const ValueInfo& input) {
  const std::string name = lower_case(input.name);
  if (holds_the_past(input, name)) return InputUse::kNoPast;
  if (element_size(input.type) == 0 || (input.dims && input.dims->size() != 2) ||
      name.contains("decoder") || name.contains("global"))
    return InputUse::kUnknown;
  if (name.contains("mask")) return InputUse::kMask;
  if (name.contains("type") || name.contains("segment")) return InputUse::kTypes;
  if (name.contains("position")) return InputUse::kPositions;
  const bool is_whole = input.type == DataType::kInt64 || input.type == DataType::kInt32;
  return is_whole || name.contains("ids") ? InputUse::kIds : InputUse::kUnknown;
}

Tensor empty_past(const ValueInfo& input, int64_t rows) {
  Shape shape = input.sizes();
  if (shape.size() == 4) {
    shape[0] = rows;
    shape[2] = 0;
  }
  const size_t bytes = checked_byte_size(shape, element_size(input.type)).value_or(0);
  return {input.type, std::move(shape), Bytes::own(std::string(bytes, '\0'))};
}

/// Padding gets the position before the first, which is the padding's own in RoBERTa.
Tensor token_positions(const Tensor& mask, int64_t first) {
  std::vector<int64_t> positions;
  int64_t next = first;
  for (const int64_t is_token : mask.values<int64_t>()) {
    if (positions.size() % mask.dim(1) == 0) next = first;
    positions.push_back(is_token != 0 ? next++ : std::max<int64_t>(first - 1, 0));
  }
  return {mask.shape(), std::move(positions)};
}

}  // namespace

bool takes_token_ids(std::span<const ValueInfo> inputs) {
  return std::ranges::contains(inputs, InputUse::kIds, use_of_input);
}

bool predicts_tokens(std::span<const ValueInfo> inputs, const ModelConfig& config) {
  return takes_token_ids(inputs) &&
         (std::ranges::contains(inputs, InputUse::kNoPast, use_of_input) ||
          config.architecture.ends_with("ForCausalLM") || config.architecture == "GPT2LMHeadModel");
}

TextProcessor::TextProcessor(std::span<const ValueInfo> inputs, int64_t first_position)
    : inputs_(std::from_range, inputs), first_position_(first_position) {
  for (const ValueInfo& input : inputs) {
    const Use use = use_of_input(input);
    if (use == Use::kUnknown || (use != Use::kNoPast && std::ranges::contains(uses_, use))) {
      throw input_error("text cannot fill the input '{}', which is {}; give the samples as arrays",
                        input.name, describe(input));
    }
    uses_.push_back(use);
  }
}

std::optional<size_t> TextProcessor::fixed_size(size_t axis) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Shape sizes = inputs_[i].sizes();
    if (uses_[i] != Use::kNoPast && !sizes.empty() && sizes[axis] > 0) return sizes[axis];
  }
  return std::nullopt;
}

Tensors TextProcessor::to_feed(const Tensors& fields) const {
  Tensors feed;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const ValueInfo& input = inputs_[i];
    if (uses_[i] == Use::kNoPast) {
      feed.push_back(empty_past(input, fields.front().shape().front()));
      continue;
    }
    const Tensor values = uses_[i] == Use::kPositions ? token_positions(fields[1], first_position_)
                                                      : fields[static_cast<size_t>(uses_[i])];
    feed.push_back(
        about(text("input '{}'", input.name), [&] { return convert(values, input.type); }));
  }
  return feed;
}

uint64_t TextProcessor::hash() const {
  uint64_t hash = hash_bytes(text("text from {}", first_position_));
  for (size_t i = 0; i < inputs_.size(); ++i)
    hash = hash_bytes(text("{} {}", static_cast<int>(uses_[i]), to_string(inputs_[i].type)), hash);
  return hash;
}

}  // namespace onnxtune::data
