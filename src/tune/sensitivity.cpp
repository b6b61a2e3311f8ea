#include "tune/sensitivity.h"

#include <cmath>
#include <ranges>

#include "base/indices.h"
#include "eval/probes.h"
#include "formats/defaults.h"
#include "formats/lower.h"
#include "quant/regions.h"
#include "tasks/budget.h"

namespace onnxtune::tuning {
namespace {

/// Sites, with the earliest in the graph first.
using Group = std::vector<size_t>;

std::vector<Group> group_neighbours(const std::vector<ProbeSite>& sites, size_t size) {
  std::vector<size_t> order = indices(sites.size());
  std::ranges::stable_sort(order, {}, [&](size_t i) { return sites[i].position; });
  std::vector<Group> groups;
  for (const size_t i : order) {
    if (groups.empty() || groups.back().size() == size || sites[i].in_branch ||
        sites[groups.back().front()].in_branch)
      groups.emplace_back();
    groups.back().push_back(i);
  }
  return groups;
}

void probe_groups(const quant::Network& network, const eval::Evaluator& evaluator,
                  const ProbeRequest& request, const std::vector<Group>& groups,
                  std::vector<double>& errors) {
  if (groups.empty()) return;
  std::vector<eval::Probe> probes;
  for (const Group& group : groups) {
    probes.push_back({request.sites[group.front()].position,
                      [&request, &group] { return request.build(group); }});
    std::vector<size_t>& changed = probes.back().changed;
    for (const size_t site : group) {
      const std::vector<size_t>& own = request.sites[site].changed;
      changed.insert(changed.end(), own.begin(), own.end());
    }
    if (std::ranges::any_of(group,
                            [&](size_t site) { return request.sites[site].changed.empty(); }))
      changed.clear();
  }
  evaluator.executor().begin_stage(request.stage, probes.size());
  std::vector<eval::ProbeResult> results =
      run_probes(network, probes, request.samples, *request.metric, evaluator);
  const data::Samples& all = evaluator.splits().search;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (request.sites[groups[i].front()].in_branch && results[i].total_noise <= 1e-12 &&
        request.samples.size() < all.size() && !network.generates) {
      evaluator.executor().begin_stage("probing a rare branch", all.size());
      results[i] = eval::summarise(evaluator.score(evaluator.candidate(probes[i].build()), all),
                                   *request.metric);
    }
    for (const size_t site : groups[i])
      errors[site] = results[i].error / static_cast<double>(groups[i].size());
  }
}

/// Each close call shows how far a probe moves the scores that matter, so few are needed.
constexpr size_t kProbedCloseCalls = 16;

constexpr size_t kMostSegmentProbes = 256;
constexpr size_t kInputProbes = 36;

using LayerFormats = std::vector<std::pair<size_t, Format>>;

data::Samples probe_samples(const formats::Prepared& model, const eval::Evaluator& evaluator,
                            const tasks::Metric& metric) {
  const std::span<const size_t> affordable = affordable_samples(model, evaluator.splits().search);
  const std::optional<data::Samples> ranked = search_by_margin(model.network, evaluator, metric);
  if (!ranked) return {affordable.begin(), affordable.end()};
  // The very closest may all be of one kind, such as blank frames, so these thin out over the
  // closer half.
  const size_t count = std::min(kProbedCloseCalls, affordable.size());
  data::Samples samples;
  for (size_t i = 0; i < count; ++i)
    samples.push_back(ranked->at(i + (ranked->size() - count) * i * i / (2 * count * count)));
  return samples;
}

/// Activations that are rounded matter only in int8, so a weight is probed without that.
std::optional<Format> probe_format(const formats::Encodings& encodings, size_t layer) {
  for (const Format format : formats::kProbeFormats) {
    if (encodings.layers[layer][format]) return format;
  }
  return std::nullopt;
}

/// The squared error that a format leaves in the layer's own output.
double local_cost(const formats::EncodedLayer& encoded, Format format) {
  return encoded.weight.cost +
         (info_of(format).arithmetic == Arithmetic::kBlockInteger ? encoded.input_cost : 0);
}

std::vector<double> probe_layers(const formats::Prepared& model, const eval::Evaluator& evaluator,
                                 ProbeRequest request, const LayerFormats& layers) {
  const quant::Network& network = model.network;
  for (const auto& [layer, format] : layers) {
    request.sites.push_back({network.first_change(layer, format), network.layers[layer].in_body,
                             changed_nodes(network, layer, format)});
  }
  request.build = [&](std::span<const size_t> sites) {
    quant::Plan plan = network.float_plan();
    for (const size_t i : sites) model.space.assign(plan, layers[i].first, layers[i].second);
    return model.build(plan);
  };
  return probe_sites(network, evaluator, request);
}

std::vector<formats::ByFormat<double>> probe_weights(const formats::Prepared& model,
                                                     const eval::Evaluator& evaluator,
                                                     ProbeRequest request) {
  const std::vector<quant::Layer>& layers = model.network.layers;
  LayerFormats probed;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    // Storing learnt codes changes no result.
    if (layers[layer].learnt.defined()) continue;
    if (const auto format = probe_format(model.encodings, layer))
      probed.emplace_back(layer, *format);
  }
  request.stage = "probing weights";
  // Neighbours in a transformer differ tenfold, and a probe by segment is cheap.
  if (model.network.generates) request.max_probes = kMostSegmentProbes;
  const std::vector<double> measured_errors =
      probe_layers(model, evaluator, std::move(request), probed);

  std::vector<formats::ByFormat<double>> errors(layers.size());
  for (size_t i = 0; i < probed.size(); ++i) {
    const auto [layer, measured] = probed[i];
    const double cost = local_cost(model.encodings.of(layer, measured), measured);
    // That a probe changed no id does not show that fewer bits change none.
    const double error = std::max(measured_errors[i], evaluator.task().ranks_by_ids ? 1e-8 : 0);
    for (const Format format : quantized_formats()) {
      const std::optional<formats::EncodedLayer>& encoded = model.encodings.layers[layer][format];
      if (!encoded || cost == 0) continue;
      errors[layer][format] = error * local_cost(*encoded, format) / cost;
    }
  }
  return errors;
}

/// A range for each row takes time, so it is only worth a probe where one range for all does worst.
/// Elsewhere it counts as no better.
void keep_worst_layers(LayerFormats& layers, const formats::SearchSpace& space, Format shared,
                       std::vector<formats::ByFormat<double>>& errors) {
  const auto harm = [&](const auto& entry) {
    return space.allows(entry.first, shared) ? errors[entry.first][shared] : HUGE_VAL;
  };
  std::ranges::stable_sort(layers, std::greater(), harm);
  for (const size_t kept = (layers.size() + 3) / 4;
       layers.size() > kept && space.allows(layers.back().first, shared); layers.pop_back())
    errors[layers.back().first][layers.back().second] = harm(layers.back());
}

/// These layers round their own input, so each is probed as it is.
void probe_dynamic(const formats::Prepared& model, const eval::Evaluator& evaluator,
                   ProbeRequest request, Format format,
                   std::vector<formats::ByFormat<double>>& errors) {
  const formats::SearchSpace& space = model.space;
  LayerFormats probed;
  for (size_t i = 0; i < space.size(); ++i) {
    if (space.allows(i, format) && space.partner(i) >= i) probed.emplace_back(i, format);
  }
  if (!quant::mixes_rows(format))
    keep_worst_layers(probed, space, formats::kIntegerFormats.back(), errors);
  const std::string stage = text("probing {}", to_string(format));
  request.stage = stage;
  const std::vector<double> measured = probe_layers(model, evaluator, std::move(request), probed);
  for (size_t i = 0; i < probed.size(); ++i) {
    const size_t layer = probed[i].first;
    errors[layer][format] = errors[space.partner(layer)][format] =
        measured[i] / (space.partner(layer) == layer ? 1 : 2);
  }
}

/// A block kernel also rounds its input, which a few layers cannot bear. In 8 bits that is nearly
/// all of the error, so this corrects what the statistics promised for it.
void probe_block_inputs(const formats::Prepared& model, const eval::Evaluator& evaluator,
                        ProbeRequest request, std::vector<formats::ByFormat<double>>& errors) {
  LayerFormats probed;
  for (size_t i = 0; i < model.space.size(); ++i) {
    const auto* const format = std::ranges::find_if(
        formats::kInputProbeFormats, [&](Format one) { return model.space.allows(i, one); });
    if (format != formats::kInputProbeFormats.end() &&
        model.encodings.of(i, *format).input_cost > 0)
      probed.emplace_back(i, *format);
  }
  request.stage = "probing block inputs";
  request.max_probes = kInputProbes;
  const std::vector<double> measured = probe_layers(model, evaluator, std::move(request), probed);
  for (size_t i = 0; i < probed.size(); ++i) {
    const auto [layer, format] = probed[i];
    const double more = std::max(0.0, measured[i] - errors[layer][format]) /
                        model.encodings.of(layer, format).input_cost;
    for (const Format other : model.space.choices(layer)) {
      if (info_of(other).arithmetic == Arithmetic::kBlockInteger)
        errors[layer][other] += more * model.encodings.of(layer, other).input_cost;
    }
  }
}

std::map<std::string, double> probe_activations(const formats::Prepared& model,
                                                const eval::Evaluator& evaluator,
                                                ProbeRequest request) {
  const quant::Network& network = model.network;
  std::vector<std::string> tensors;
  for (const std::string& tensor : quantizable_tensors(network, model.space.widest_static_plan())) {
    const std::span<const size_t> readers = network.wiring.readers(tensor);
    const bool ends_here = readers.empty() || network.wiring.is_output(tensor);
    tensors.push_back(tensor);
    request.sites.push_back(
        {ends_here ? network.wiring.producer(tensor).value_or(0) : readers.front()});
    if (!ends_here) request.sites.back().changed.assign_range(readers);
  }
  request.stage = "probing activations";
  request.build = [&](std::span<const size_t> sites) {
    graph::Model rounded = network.model;
    for (const size_t i : sites)
      formats::round_activation(rounded.graph, tensors[i], model.encodings.params.at(tensors[i]));
    return rounded;
  };
  const std::vector<double> measured_errors = probe_sites(network, evaluator, request);
  std::map<std::string, double> errors;
  for (size_t i = 0; i < tensors.size(); ++i) errors[tensors[i]] = measured_errors[i];
  return errors;
}

}  // namespace

std::vector<size_t> changed_nodes(const quant::Network& network, size_t layer, Format format) {
  const bool spreads = quant::is_static(format) || info_of(format).arithmetic == Arithmetic::kHalf;
  return spreads ? std::vector<size_t>() : network.layers[layer].readers;
}

std::span<const size_t> affordable_samples(const formats::Prepared& model,
                                           std::span<const size_t> samples) {
  constexpr double kMultiplies = 3e11;
  constexpr double kTextMultiplies = 1e13;
  double per_sample = 1;
  for (const double multiplies : model.encodings.workload.multiplies) per_sample += multiplies;
  const double all_probes = per_sample * static_cast<double>(model.space.size());
  // Each token is an answer of its own, so a few texts do.
  const double affordable = model.network.generates
                                ? std::clamp(kTextMultiplies / all_probes, 2.0, 16.0)
                                : std::clamp(kMultiplies / all_probes, 16.0, 96.0);
  return samples.first(std::min(samples.size(), static_cast<size_t>(affordable)));
}

std::optional<data::Samples> search_by_margin(const quant::Network& network,
                                              const eval::Evaluator& evaluator,
                                              const tasks::Metric& metric) {
  if (network.has_branches()) return std::nullopt;
  data::Samples samples = evaluator.splits().search;
  const auto margin_of = [&](const tasks::Score& score) {
    return metric.margin(score.stats.find(metric.statistic())->second);
  };
  // One sample shows whether the metric has margins at all.
  if (samples.empty() || !margin_of(evaluator.float_scores({samples.data(), 1}).front()))
    return std::nullopt;
  std::map<size_t, float> margins;
  for (const auto& [sample, score] : std::views::zip(samples, evaluator.float_scores(samples))) {
    const std::optional<float> margin = margin_of(score);
    if (!margin) return std::nullopt;
    margins[sample] = *margin;
  }
  std::ranges::stable_sort(samples, {}, [&](size_t sample) { return margins.at(sample); });
  return samples;
}

std::vector<double> probe_sites(const quant::Network& network, const eval::Evaluator& evaluator,
                                const ProbeRequest& request) {
  const size_t count = request.sites.size();
  const size_t first_round = request.max_probes * 2 / 3;
  const size_t size = count <= request.max_probes ? 1 : (count + first_round - 1) / first_round;
  std::vector<Group> groups = group_neighbours(request.sites, size);
  std::vector<double> errors(count);
  probe_groups(network, evaluator, request, groups, errors);

  std::ranges::stable_sort(groups, std::greater(),
                           [&](const Group& group) { return errors[group.front()]; });
  std::vector<Group> singles;
  for (const Group& group : groups) {
    if (group.size() == 1) continue;
    if (singles.size() + first_round >= request.max_probes) break;
    for (const size_t site : group) singles.push_back({site});
  }
  probe_groups(network, evaluator, request, singles, errors);
  return errors;
}

std::vector<double> layer_errors(const formats::Prepared& model, const eval::Evaluator& evaluator,
                                 const tasks::Metric& metric, const quant::Plan& plan,
                                 std::span<const size_t> samples) {
  constexpr size_t kQuickProbes = 48;
  LayerFormats probed;
  for (size_t i = 0; i < plan.size(); ++i) {
    if (plan[i] != Format::kFp32) probed.emplace_back(i, plan[i]);
  }
  const std::vector<double> measured = probe_layers(model, evaluator,
                                                    {.stage = "probing layers",
                                                     .samples = samples,
                                                     .metric = &metric,
                                                     .max_probes = kQuickProbes},
                                                    probed);
  std::vector<double> errors(plan.size());
  for (size_t i = 0; i < probed.size(); ++i) errors[probed[i].first] = measured[i];
  return errors;
}

double Sensitivity::predict(const quant::Network& network, const quant::Plan& plan) const {
  double error = 0;
  for (size_t layer = 0; layer < plan.size(); ++layer) error += weights[layer][plan[layer]];
  if (!quant::has_arithmetic(plan, Arithmetic::kStaticInteger)) return error;
  for (const std::string& tensor : rounded_tensors(network, find_regions(network, plan))) {
    if (const auto found = activations.find(tensor); found != activations.end()) {
      error += found->second;
    }
  }
  return error;
}

Sensitivity measure_sensitivity(const formats::Prepared& model, const eval::Evaluator& evaluator,
                                const tasks::Metric& metric) {
  const data::Samples samples = probe_samples(model, evaluator, metric);
  const ProbeRequest request{.samples = samples, .metric = &metric};
  Sensitivity sensitivity{.weights = probe_weights(model, evaluator, request),
                          .activations = probe_activations(model, evaluator, request),
                          .samples = samples.size()};
  for (const Format format : model.space.formats_with(Arithmetic::kDynamicInteger))
    probe_dynamic(model, evaluator, request, format, sensitivity.weights);
  probe_block_inputs(model, evaluator, request, sensitivity.weights);
  sensitivity.shared = std::max(sensitivity.weights.size(), sensitivity.activations.size()) >
                       (model.network.generates ? kMostSegmentProbes : request.max_probes);
  return sensitivity;
}

}  // namespace onnxtune::tuning
