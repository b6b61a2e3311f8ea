#include "quant/equalisation.h"

#include <cmath>
#include <numeric>

#include "quant/kernels.h"
#include "quant/regions.h"

namespace onnxtune::quant {
namespace {

/// A channel that was silent on these samples may not be on others.
constexpr float kQuietestShare = 1.0F / 30;
/// A border costs a Mul, so the error must fall below this share.
constexpr double kWorthwhileShare = 0.8;
/// The steps on one side of a weight that is held in pairs, and what rounding it against its
/// inputs leaves of their error.
constexpr double kWeightSteps = 90;
constexpr double kUncompensatedShare = 0.5;

/// Null unless the node is a Conv with a weight of its own, and a scale for each channel.
const Layer* plain_conv(const Network& network, size_t node) {
  const auto layer = std::ranges::find(network.layers, node, &Layer::position);
  const bool is_plain = layer != network.layers.end() && layer->observable &&
                        network.model.graph.nodes[node].is("Conv") && !layer->learnt.defined() &&
                        layer->integer_scales() == layer->layout.channels();
  return is_plain ? &*layer : nullptr;
}

bool keeps_channels(const graph::Node& node) {
  return node.outputs.size() == 1 &&
         (node.is("MaxPool") || (node.is("Concat") && node.attribute<int64_t>("axis", 0) == 1));
}

/// The Conv that gives a tensor, directly or through a Relu. A Clip would not let gains through.
const Layer* conv_behind(const Network& network, const std::string& tensor) {
  std::optional<size_t> node = network.wiring.producer(tensor);
  if (node && network.model.graph.nodes[*node].is("Relu"))
    node = network.wiring.producer(network.model.graph.nodes[*node].input(0));
  const Layer* layer = node ? plain_conv(network, *node) : nullptr;
  return layer && clamped_output(layer->uses.front().node, network) == tensor ? layer : nullptr;
}

/// Adds all that shares gains with `tensor`, by producer. False if any of it cannot have them.
bool gather_group(const Network& network, const std::string& tensor,
                  std::map<size_t, std::string>& group) {
  const std::vector<graph::Node>& nodes = network.model.graph.nodes;
  const std::optional<size_t> producer = network.wiring.producer(tensor);
  if (!producer || network.wiring.is_output(tensor)) return false;
  if (!group.emplace(*producer, tensor).second) return true;
  const auto joins = [&](const std::string& other) { return gather_group(network, other, group); };
  const auto takes_gains = [&](size_t reader) {
    if (keeps_channels(nodes[reader])) return joins(nodes[reader].outputs[0]);
    return plain_conv(network, reader) && nodes[reader].input(0) == tensor;
  };
  return (keeps_channels(nodes[*producer]) ? std::ranges::all_of(nodes[*producer].inputs, joins)
                                           : conv_behind(network, tensor) != nullptr) &&
         std::ranges::all_of(network.wiring.readers(tensor), takes_gains);
}

struct Levels {
  std::vector<float> peaks;
  std::vector<float> variances;
};

Levels merged_levels(const Tensors& by_sample) {
  const size_t channels = by_sample.front().dim(1);
  Levels all{std::vector<float>(channels), std::vector<float>(channels)};
  for (const Tensor& one : by_sample) {
    for (size_t i = 0; i < channels; ++i) {
      all.peaks[i] = std::max(all.peaks[i], one.values<float>()[i]);
      all.variances[i] += one.values<float>()[channels + i] / static_cast<float>(by_sample.size());
    }
  }
  return all;
}

/// The error in a Conv's result from rounding its input and its weight, as a share of that result.
double rounding_share(const Layer& layer, const Levels& levels, std::span<const float> gains,
                      double step) {
  const graph::WeightLayout& layout = layer.layout;
  const size_t inputs = layout.columns / layout.taps;
  double signal = 1e-30;
  double error = 0;
  for (size_t channel = 0; channel < layout.channels(); ++channel) {
    const float* weight = &layer.weight.values<float>()[channel * layout.columns];
    double largest = 0;
    double power = 0;
    for (size_t i = channel / layout.rows * inputs, end = i + inputs; i < end; ++i) {
      for (const double value :
           std::span(std::exchange(weight, weight + layout.taps), layout.taps)) {
        signal += value * value * levels.variances[i];
        error += std::pow(value * step / gains[i], 2);
        largest = std::max(largest, std::abs(value) / gains[i]);
        power += double{levels.variances[i]} * gains[i] * gains[i];
      }
    }
    error += kUncompensatedShare * power * std::pow(largest / kWeightSteps, 2);
  }
  return error / signal;
}

}  // namespace

Tensor gains_of(const ChannelGains& gains, const std::string& tensor) {
  return gains.contains(tensor) ? gains.at(tensor) : Tensor();
}

Tensor inverse_gains(const Tensor& gains) {
  if (!gains.defined()) return {};
  std::vector<float> inverses;
  for (const float gain : gains.values<float>()) inverses.push_back(1 / gain);
  return {gains.shape(), std::move(inverses)};
}

Tensor with_gains(const Tensor& values, const Tensor& gains) {
  if (!gains.defined() || values.size() == 0) return values;
  std::vector<float> scaled(std::from_range, values.values<float>());
  const size_t plane = values.size() / values.dim(0) / gains.size();
  for (size_t i = 0; i * plane < scaled.size(); ++i) {
    const float gain = gains.values<float>()[i % gains.size()];
    for (float& value : std::span(scaled).subspan(i * plane, plane)) value *= gain;
  }
  return {values.shape(), std::move(scaled)};
}

std::vector<EqualisedGroup> groups_to_equalise(const Network& network,
                                               const std::set<std::string>& quantizable) {
  if (!network.target->takes_everything() || network.target->bias_type != DataType::kInt32)
    return {};
  std::vector<EqualisedGroup> groups;
  std::set<std::string> seen;
  for (const std::string& tensor : quantizable) {
    std::map<size_t, std::string> group;
    if (seen.contains(tensor)) continue;
    const bool is_whole = gather_group(network, tensor, group);
    const EqualisedGroup tensors(std::from_range, std::views::values(group));
    seen.insert_range(tensors);
    if (is_whole &&
        std::ranges::all_of(tensors, [&](const auto& one) { return quantizable.contains(one); }))
      groups.push_back(tensors);
  }
  return groups;
}

Tensor channel_levels(const Tensor& values) {
  const size_t channels = values.dim(1);
  std::vector<float> levels(2 * channels);
  const size_t plane = values.size() == 0 ? 0 : values.size() / values.dim(0) / channels;
  for (size_t i = 0; i * plane < values.size(); ++i) {
    const std::span<const float> own = values.values<float>().subspan(i * plane, plane);
    const auto [low, high] = finite_range(own);
    const float mean = std::reduce(own.begin(), own.end()) / static_cast<float>(plane);
    const float power = std::transform_reduce(own.begin(), own.end(), own.begin(), 0.0F) /
                        static_cast<float>(plane);
    levels[i % channels] = std::max({levels[i % channels], -low, high});
    // A single position, as after a global pool, has no variance of its own.
    levels[channels + i % channels] += plane == 1 ? power : std::max(power - mean * mean, 0.0F);
  }
  return {Shape{2, static_cast<int64_t>(channels)}, std::move(levels)};
}

ChannelGains choose_gains(const Network& network, const EqualisedGroup& group,
                          const std::map<std::string, Tensors>& levels) {
  std::map<std::string, Levels> merged;
  float top = 0;
  for (const std::string& tensor : group)
    top =
        std::max(top, std::ranges::max((merged[tensor] = merged_levels(levels.at(tensor))).peaks));
  const size_t axes = conv_behind(network, group.front())->weight.rank() - 1;

  ChannelGains best;
  double to_beat = 0;
  // More would fit the peaks of these samples, and clip those of others.
  for (const float strength : {0.0F, 0.25F, 0.5F}) {
    ChannelGains tried;
    double error = 0;
    for (const std::string& tensor : group) {
      const graph::Node& producer =
          network.model.graph.nodes[network.wiring.producer(tensor).value_or(0)];
      std::vector<float> gains;
      if (keeps_channels(producer)) {
        for (const std::string& input : producer.inputs)
          gains.append_range(tried.at(input).values<float>());
      } else {
        for (const float peak : merged[tensor].peaks)
          gains.push_back(std::pow(top / std::max(peak, kQuietestShare * top), strength));
      }
      const double step = top / (known_bounds(network, group.front()).low == 0 ? 255.0 : 127.0);
      for (const size_t reader : network.wiring.readers(tensor)) {
        if (const Layer* layer = plain_conv(network, reader))
          error += rounding_share(*layer, merged[tensor], gains, step);
      }
      Shape shape(axes, 1);
      shape.front() = std::ssize(gains);
      tried[tensor] = Tensor(shape, std::move(gains));
    }
    if (strength == 0) {
      to_beat = kWorthwhileShare * error;
    } else if (error < to_beat) {
      to_beat = error;
      best = std::move(tried);
    }
  }
  return best;
}

}  // namespace onnxtune::quant
