#include "diff/links.h"

#include <cmath>
#include <ranges>

#include "diff/gains.h"
#include "diff/layout.h"
#include "quant/equalisation.h"

namespace onnxtune::diffing {
namespace {

constexpr size_t kLongestTail = 6;

/// `step`, and the chain of unpaired steps after it, up to the next branch.
std::vector<size_t> tail_of(const Outline& outline, size_t step, const std::vector<bool>& taken) {
  std::vector<size_t> tail{step};
  while (tail.size() <= kLongestTail) {
    const std::vector<size_t>& readers = outline.steps[tail.back()].readers;
    if (readers.empty() || taken[readers.front()] || readers.front() != readers.back()) break;
    tail.push_back(readers.front());
  }
  return tail;
}

bool are_comparable(const Tensor& a, const Tensor& b) {
  return a.defined() && b.defined() &&
         (a.type() == b.type() || (is_floating(a.type()) && is_floating(b.type())));
}

/// Of two such chains, the latest pair of steps that agrees about as well as the best. After a
/// large fault none agrees, and the latest pair that fits is taken.
std::optional<StepPair> best_ends(const LinkedModels& models, std::span<const size_t> first,
                                  std::span<const size_t> second) {
  std::optional<StepPair> best;
  double least = INFINITY;
  for (const auto [a, b] : std::views::cartesian_product(first, second)) {
    if (!models.fits({a, b})) continue;
    const double noise = first.size() + second.size() == 2 ? 0 : models.difference({a, b}).ratio();
    if (noise <= 1.2 * least || least > 0.5) best = {a, b};
    least = std::min(least, noise);
  }
  // Another size, as from another stride, is a fault to report.
  for (const StepPair ends :
       {StepPair{first.back(), second.back()}, {first.front(), second.front()}}) {
    const Tensor& a = models.first_trace.steps[ends.first];
    const Tensor& b = models.second_trace.steps[ends.second];
    if (!best && are_comparable(a, b) && a.rank() == b.rank()) best = ends;
  }
  return best;
}

std::vector<StepPair> with_tails(const LinkedModels& models, const std::vector<StepPair>& aligned) {
  std::vector<bool> first_taken(models.first_trace.steps.size());
  std::vector<bool> second_taken(models.second_trace.steps.size());
  for (const StepPair& pair : aligned) first_taken[pair.first] = second_taken[pair.second] = true;
  std::vector<StepPair> pairs;
  for (const StepPair& pair : aligned) {
    const auto ends = best_ends(models, tail_of(models.first.outline(), pair.first, first_taken),
                                tail_of(models.second.outline(), pair.second, second_taken));
    if (!ends) continue;
    first_taken[ends->first] = second_taken[ends->second] = true;
    pairs.push_back(*ends);
  }
  return pairs;
}

/// Outputs that are compared as they are must be links, whatever lies before them. Those that the
/// bridge changes cannot be.
void link_outputs(const LinkedModels& models, const OutputBridge& bridge,
                  std::vector<StepPair>& pairs) {
  const auto step = [](const WatchedModel& model, size_t output) {
    return model.outline().step_of(model.outline().model.graph.outputs[output].name);
  };
  for (const OutputPair& output : bridge.pairs()) {
    const auto a = step(models.first, output.first);
    const auto b = step(models.second, output.second);
    if (!a || !b) continue;
    if (output.first_view.changes_values() || output.second_view.changes_values()) {
      std::erase_if(pairs,
                    [&](const StepPair& pair) { return pair.first == *a && pair.second == *b; });
    } else if (models.first_trace.steps[*a].defined() && models.second_trace.steps[*b].defined()) {
      std::erase_if(pairs,
                    [&](const StepPair& pair) { return pair.first == *a || pair.second == *b; });
      pairs.push_back({*a, *b});
    }
  }
}

/// Drops each link that differs grossly although later ones agree again on every path. The models
/// only represent it differently: scaled by one number, say, or masked by another number.
void drop_transient(LinkedModels& models) {
  const size_t count = models.links.size();
  std::vector<std::optional<double>> passed_on(count);
  std::vector<bool> transient(count);
  for (size_t i = count; i-- > 0;) {
    const double noise = models.difference(models.links[i].steps).ratio();
    const double surviving = std::min(noise, passed_on[i].value_or(noise));
    transient[i] = noise > kGrossNoise && surviving < kFloatNoise / 100;
    for (const size_t source : models.links[i].sources)
      passed_on[source] = std::max(passed_on[source].value_or(0), surviving);
  }
  models.drop_links(transient);
}

Trace watch_or_throw(const WatchedModel& model, size_t sample) {
  std::optional<Trace> trace = model.watch(sample);
  if (!trace) throw engine_error("it takes other branches from one run to the next");
  return std::move(*trace);
}

}  // namespace

Trace LinkedModels::without_gains(Trace trace) const {
  for (const auto& [step, gains] : equalisation.gains)
    trace.steps[step] = quant::with_gains(trace.steps[step], quant::inverse_gains(gains));
  return trace;
}

tasks::Difference LinkedModels::difference(const StepPair& steps) const {
  const Tensor& reference = first_trace.steps[steps.first];
  return tasks::difference_of(reference,
                              fit_to(second_trace.steps[steps.second], reference.shape()));
}

bool LinkedModels::fits(const StepPair& steps) const {
  const Tensor& a = first_trace.steps[steps.first];
  const Tensor& b = second_trace.steps[steps.second];
  return are_comparable(a, b) && can_fit(b.shape(), a.shape());
}

void LinkedModels::drop_links(const std::vector<bool>& unwanted) {
  std::vector<StepPair> kept;
  for (size_t i = 0; i < links.size(); ++i) {
    if (!unwanted[i]) kept.push_back(links[i].steps);
  }
  set_links(std::move(kept));
}

void LinkedModels::set_links(std::vector<StepPair> pairs) {
  const Outline& outline = first.outline();
  std::ranges::stable_sort(pairs, {},
                           [&](const StepPair& pair) { return outline.steps[pair.first].node; });
  std::vector<bool> first_cut(first_trace.steps.size());
  std::vector<bool> second_cut(second_trace.steps.size());
  std::vector<size_t> first_link(first_cut.size());
  std::vector<size_t> second_link(second_cut.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    first_cut[pairs[i].first] = second_cut[pairs[i].second] = true;
    first_link[pairs[i].first] = second_link[pairs[i].second] = i;
  }
  links.clear();
  for (const StepPair& pair : pairs) {
    Link& link = links.emplace_back(pair, segment_of(outline, pair.first, first_cut),
                                    segment_of(second.outline(), pair.second, second_cut));
    for (size_t& source : link.first.sources) link.sources.push_back(source = first_link[source]);
    for (size_t& source : link.second.sources) link.sources.push_back(source = second_link[source]);
  }
}

LinkedModels link_models(const WatchedModel& first, const WatchedModel& second, size_t sample,
                         const OutputBridge& bridge) {
  LinkedModels models{first, second, sample, watch_or_throw(first, sample),
                      watch_or_throw(second, sample)};
  std::vector<StepPair> pairs = align_steps(first, models.first_trace, second, models.second_trace);
  // The Mul that ends an int8 region stands just where the other model has its Relu.
  std::erase_if(pairs, [&](const StepPair& pair) {
    const graph::Node& a = first.outline().node_of(pair.first);
    const graph::Node& b = second.outline().node_of(pair.second);
    return (a.is("Relu") && !gains_applied(second, models.second_trace, b).empty()) ||
           (b.is("Relu") && !gains_applied(first, models.first_trace, a).empty());
  });
  pairs = with_tails(models, pairs);
  link_outputs(models, bridge, pairs);
  models.set_links(std::move(pairs));
  models.equalisation = find_equalisation(models);
  models.second_trace = models.without_gains(std::move(models.second_trace));
  drop_transient(models);
  return models;
}

}  // namespace onnxtune::diffing
