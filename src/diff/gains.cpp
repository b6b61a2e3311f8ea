#include "diff/gains.h"

#include <cmath>
#include <numeric>
#include <ranges>

#include "diff/definitions.h"

namespace onnxtune::diffing {
namespace {

/// Gains that are fitted to rounded weights are this near to the true ones.
constexpr float kGainTolerance = 0.03F;
/// The weights must fit this many times better with their input's gains than without.
constexpr double kBetterFit = 4;

using Gains = std::vector<float>;  ///< Empty for none.

bool are_ones(const Gains& gains) {
  return std::ranges::all_of(gains, [](float gain) { return std::abs(gain - 1) < kGainTolerance; });
}

/// A Conv's weight and bias.
struct Conv {
  size_t node = 0;
  Shape shape;
  size_t groups = 1;
  std::vector<std::vector<float>> rows;  ///< Each ends in its bias.
};

/// The first in the segment, with its BatchNormalization folded in.
std::optional<Conv> conv_of(const WatchedModel& model, const Segment& segment) {
  const auto first = std::ranges::find_if(segment.operations,
                                          [&](size_t one) { return model.node(one).is("Conv"); });
  if (first == segment.operations.end()) return std::nullopt;
  const size_t index = *first;
  const graph::Node& node = model.node(index);
  Tensors weights = model.weights().of(node);
  for (const size_t other : segment.operations) {
    if (const graph::Node& norm = model.node(other);
        norm.is("BatchNormalization") && norm.input(0) == node.outputs.at(0))
      weights = model.weights().folded(node, norm);
  }
  const auto is_float = [](const Tensor& one) { return one.type() == DataType::kFloat; };
  if (weights.empty() || weights[0].rank() < 3 || weights[0].size() == 0 ||
      !std::ranges::all_of(weights, is_float))
    return std::nullopt;
  const size_t channels = weights[0].dim(0);
  const size_t columns = weights[0].size() / channels;
  Conv conv{index, weights[0].shape(), static_cast<size_t>(node.attribute<int64_t>("group", 1))};
  for (size_t channel = 0; channel < channels; ++channel) {
    std::vector<float>& row = conv.rows.emplace_back(
        std::from_range, weights[0].values<float>().subspan(channel * columns, columns));
    row.push_back(weights.size() > 1 ? weights[1].values<float>()[channel] : 0);
  }
  return conv;
}

/// What one model's segment makes of the gains of its sources.
struct Passage {
  Gains result;
  const Conv* conv = nullptr;
  Gains conv_input;
  tasks::Difference misfit;  ///< Of that Conv's weights to those of the other model.
  bool multiplies = false;   ///< It has a Mul that applies gains.
  bool is_understood = true;
};

/// A row of the passage's Conv, as it acts on an input without gains.
std::vector<float> row_of(const Passage& passage, size_t channel) {
  const Conv& conv = *passage.conv;
  std::vector<float> row = conv.rows[channel];
  const size_t columns = row.size() - 1;
  const auto inputs = static_cast<size_t>(conv.shape[1]);
  const size_t first_input = channel * conv.groups / conv.rows.size() * inputs;
  for (size_t i = 0; i < columns && !passage.conv_input.empty(); ++i)
    row[i] *= passage.conv_input[first_input + i * inputs / columns];
  return row;
}

/// Finds the gain that brings each row of the passage's Conv nearest to that of `reference`.
void fit_rows(Passage& passage, const Passage& reference) {
  for (size_t channel = 0; channel < passage.conv->rows.size(); ++channel) {
    std::vector<float> row = row_of(passage, channel);
    const std::vector<float> wanted = row_of(reference, channel);
    const auto times_wanted = [&](const std::vector<float>& values) {
      return std::inner_product(values.begin(), values.end(), wanted.begin(), 0.0);
    };
    const auto fitted = static_cast<float>(times_wanted(row) / times_wanted(wanted));
    const float gain =
        passage.result.emplace_back(std::isfinite(fitted) && fitted > 0 ? fitted : 1);
    for (float& value : row) value /= gain;
    passage.misfit += tasks::difference_of(vector_tensor(wanted), vector_tensor(row));
  }
}

/// `gains` go by step. `conv`, which is the segment's and must outlive the result, gives those that
/// make it the Conv of `reference`, or none if that has none.
Passage pass_through(const WatchedModel& model, const Trace& trace, const Segment& segment,
                     const std::optional<Conv>& conv, std::map<size_t, Gains> gains,
                     const Passage& reference) {
  const Outline& outline = model.outline();
  const auto gains_at = [&](const std::string& value) {
    const std::optional<size_t> step = outline.step_of(value);
    return step ? gains[*step] : Gains();
  };
  const auto shape_at = [&](const std::string& value) {
    const std::optional<size_t> step = outline.step_of(value);
    return step ? trace.steps[*step].shape() : Shape();
  };
  Passage passage;
  for (const size_t index : segment.operations) {
    const graph::Node& node = model.node(index);
    // A node that runs as one with the Relu after it has no step of its own.
    if (outline.step_of(node.input(0)) || !passage.conv) passage.result = gains_at(node.input(0));
    const Gains factors = gains_applied(model, trace, node);
    if (node.is("Conv") && !passage.conv) {
      const Gains& input = passage.conv_input = std::exchange(passage.result, {});
      if (!conv || (reference.conv && reference.conv->shape != conv->shape) ||
          (!input.empty() && input.size() != conv->groups * conv->shape[1]))
        return {.is_understood = false};
      passage.conv = &*conv;
      if (reference.conv) fit_rows(passage, reference);
    } else if (node.is("Concat") && node.attribute<int64_t>("axis", 0) == 1) {
      passage.result.clear();
      for (const std::string& input : node.inputs) {
        Gains own = gains_at(input);
        if (shape_at(input).size() < 3) return {.is_understood = false};
        own.resize(shape_at(input)[1], 1);
        passage.result.append_range(own);
      }
    } else if (!factors.empty() &&
               (passage.result.empty() || passage.result.size() == factors.size())) {
      passage.multiplies = true;
      passage.result.resize(factors.size(), 1);
      std::ranges::transform(passage.result, factors, passage.result.begin(), std::multiplies());
    } else if (!node.named({"Relu", "MaxPool", "AveragePool", "GlobalAveragePool"}) &&
               !(node.is("BatchNormalization") && passage.conv)) {
      // The Conv before it may still have taken the gains off.
      if (!passage.conv || !are_ones(passage.result)) return {.is_understood = false};
      passage.result.clear();
    }
    if (const std::optional<size_t> step = outline.step_of(node.outputs.at(0)))
      gains[*step] = passage.result;
  }
  return passage;
}

struct LinkGains {
  Gains gains;
  std::map<size_t, tasks::Difference> weights;  ///< Of its Conv, if gains are in them.
  bool takes_gains = false;                     ///< It can be explained with those of its sources.
  bool confirms_gains = false;                  ///< It cannot be without them.
};

LinkGains gains_of_link(const LinkedModels& models, const Link& link,
                        const std::map<size_t, Gains>& sources) {
  const std::optional<Conv> first_conv = conv_of(models.first, link.first);
  const std::optional<Conv> second_conv = conv_of(models.second, link.second);
  const Passage first =
      pass_through(models.first, models.first_trace, link.first, first_conv, {}, {});
  const auto second = [&](const std::map<size_t, Gains>& gains) {
    return pass_through(models.second, models.second_trace, link.second, second_conv, gains, first);
  };
  Passage with = second(sources);
  const Passage without = sources.empty() ? with : second({});
  LinkGains found{.takes_gains =
                      with.is_understood &&
                      (!without.is_understood ||
                       with.misfit.ratio() <=
                           std::max(kBetterFit * without.misfit.ratio(), kFloatNoise / 100))};
  found.confirms_gains =
      found.takes_gains && with.conv != nullptr &&
      (!without.is_understood || kBetterFit * with.misfit.ratio() < without.misfit.ratio());
  // A depthwise Conv without a bias fits either way.
  const bool may_tie = with.conv == nullptr || with.conv->shape[1] == 1;
  if (!found.confirms_gains && !may_tie) found.takes_gains = false;
  if (!found.takes_gains) with = without;
  if (!first.is_understood || !with.is_understood ||
      (first.conv == nullptr) != (with.conv == nullptr))
    return {};

  const Tensor& value = models.second_trace.steps[link.steps.second];
  found.gains = std::move(with.result);
  found.gains.resize(std::max(found.gains.size(), first.result.size()), 1);
  for (const auto& [gain, own] : std::views::zip(found.gains, first.result)) gain /= own;
  if (are_ones(found.gains)) found.gains.clear();
  if (!found.gains.empty() &&
      (value.type() != DataType::kFloat || value.rank() < 3 || value.dim(1) != found.gains.size()))
    return {};
  if (with.conv &&
      (!found.gains.empty() || found.confirms_gains || first.multiplies || with.multiplies))
    found.weights[with.conv->node] = with.misfit;
  return found;
}

}  // namespace

std::vector<float> gains_applied(const WatchedModel& model, const Trace& trace,
                                 const graph::Node& node) {
  if (!node.is("Mul")) return {};
  const Tensor* factors = model.weights().find(node.input(1));
  const std::optional<size_t> step = model.outline().step_of(node.outputs.at(0));
  if (!factors || !step || factors->type() != DataType::kFloat || factors->rank() < 2 ||
      factors->rank() + 1 != trace.steps[*step].rank() || factors->size() != factors->dim(0) ||
      !std::ranges::all_of(factors->values<float>(), [](float one) { return one > 0; }))
    return {};
  return {std::from_range, factors->values<float>()};
}

Equalisation find_equalisation(const LinkedModels& models) {
  const std::vector<Link>& links = models.links;
  std::vector<LinkGains> found(links.size());
  for (size_t i = 0; i < links.size(); ++i) {
    std::map<size_t, Gains> sources;
    for (const size_t source : links[i].second.sources) {
      if (!found[source].gains.empty()) sources[links[source].steps.second] = found[source].gains;
    }
    found[i] = gains_of_link(models, links[i], sources);
  }

  // Gains count only if every reader takes them off, or hands them on to one that does.
  std::vector<std::optional<bool>> undone(links.size());
  Equalisation equalisation;
  for (size_t i = links.size(); i-- > 0;) {
    auto& [gains, weights, takes_gains, confirms_gains] = found[i];
    const bool holds = gains.empty() || undone[i].value_or(false);
    for (const size_t source : links[i].sources)
      undone[source] = undone[source].value_or(true) && takes_gains && (holds || confirms_gains);
    if (holds) equalisation.weights.merge(weights);
    if (!holds || gains.empty()) continue;
    Shape shape(models.second_trace.steps[links[i].steps.second].rank() - 1, 1);
    shape.front() = std::ssize(gains);
    equalisation.gains[links[i].steps.second] = Tensor(shape, std::move(gains));
  }
  return equalisation;
}

std::set<size_t> givers_of_gains(const LinkedModels& models, size_t link) {
  std::set<size_t> givers;
  for (const size_t source : models.links[link].sources) {
    const Link& own = models.links[source];
    if (!models.equalisation.gains.contains(own.steps.second)) continue;
    const Tensor weight =
        main_weight(models.first.weights().of(principal_of(models.first, own.first)));
    if (weight.rank() > 2) givers.insert(source);
    // A depthwise Conv hands on whatever gains it gets.
    if (weight.rank() < 3 || weight.dim(1) == 1) givers.merge(givers_of_gains(models, source));
  }
  return givers;
}

}  // namespace onnxtune::diffing
