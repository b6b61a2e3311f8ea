#include "diff/input_bridge.h"

#include "base/indices.h"
#include "diff/layout.h"

namespace onnxtune {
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

}  // namespace

InputBridge::InputBridge(std::span<const ValueInfo> from, const Tensors& example,
                         std::span<const ValueInfo> to, const std::vector<std::string>& order)
    : from_(from), to_(to) {
  std::vector<std::string> names;
  for (const ValueInfo& input : from) names.push_back(input.name);
  std::vector<std::string> own;
  for (const ValueInfo& input : to) own.push_back(input.name);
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

}  // namespace onnxtune
