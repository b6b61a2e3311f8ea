#include "diff/windows.h"

#include <bit>

#include "diff/layout.h"
#include "diff/operator_groups.h"

namespace onnxtune::diffing {
namespace {

struct PartRun {
  Part part;
  Tensors feed;
  Tensors results;
};

PartRun run_part(const LinkedModels& models, const PartRequest& request) {
  PartRun run{cut_out(models, request)};
  run.feed = run.part.feed(models.first_trace, models.second_trace);
  const engine::Engine& engine = (request.of_second ? models.second : models.first).engine();
  for (const Tensor& result : engine.load(run.part.model, 1)->run(run.feed))
    run.results.push_back(result.detached());
  return run;
}

struct Window {
  PartRun first;
  PartRun second;

  tasks::Difference difference(size_t output) const {
    const Tensor& reference = first.results[output];
    return tasks::difference_of(reference, fit_to(second.results[output], reference.shape()));
  }
};

Window run_window(const LinkedModels& models, size_t start, const std::vector<size_t>& outputs,
                  exec::Executor& executor) {
  executor.deadline().throw_if_stopped();
  Window window{run_part(models, {false, start, outputs}),
                run_part(models, {true, start, outputs})};
  executor.step();
  return window;
}

/// Runs the links up to `last`. Only `last`, the model's outputs and what later links read are
/// exposed.
Onset try_prefix(const LinkedModels& models, size_t last, exec::Executor& executor) {
  std::vector<std::optional<size_t>> last_reader(models.links.size());
  for (size_t link = 0; link < models.links.size(); ++link) {
    for (const size_t source : models.links[link].sources) last_reader[source] = link;
  }
  std::vector<size_t> outputs;
  for (size_t link = 0; link <= last; ++link) {
    if (last_reader[link].value_or(SIZE_MAX) > last || link == last) outputs.push_back(link);
  }
  const Window window = run_window(models, 0, outputs, executor);
  Onset onset{last, last};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const tasks::Difference difference = window.difference(i);
    if (difference.ratio() > onset.difference.ratio()) onset = {last, outputs[i], difference};
  }
  return onset;
}

graph::Model with_shapes(const PartRun& run) {
  graph::Model model = run.part.model;
  for (size_t i = 0; i < run.feed.size(); ++i)
    model.graph.inputs[i].dims = fixed_dims(run.feed[i].shape());
  model.graph.outputs[0].dims = fixed_dims(run.results[0].shape());
  return model;
}

}  // namespace

std::optional<Onset> bisect_prefixes(const LinkedModels& models, double bound,
                                     exec::Executor& executor) {
  executor.begin_stage("bisecting", std::bit_width(models.links.size()) + 1);
  Onset onset = try_prefix(models, models.links.size() - 1, executor);
  if (onset.difference.ratio() <= bound) return std::nullopt;
  double noise_before = 0;
  for (size_t agreeing = 0; agreeing < onset.last;) {
    const Onset middle = try_prefix(models, (agreeing + onset.last) / 2, executor);
    if (middle.difference.ratio() > bound) {
      onset = middle;
    } else {
      agreeing = middle.last + 1;
      noise_before = middle.difference.ratio();
    }
  }
  onset.noise_before = noise_before;
  return onset;
}

std::optional<Reduction> reduce_to(const LinkedModels& models, size_t link, double bound,
                                   exec::Executor& executor) {
  executor.begin_stage("reducing", 2 * std::bit_width(link) + 1);
  // Lengths double until one disagrees, and are then bisected.
  std::optional<Window> best;
  size_t too_short = 0;
  size_t enough = link + 2;
  while (too_short + 1 < enough) {
    const size_t length =
        best ? (too_short + enough) / 2 : std::clamp<size_t>(2 * too_short, 1, link + 1);
    Window window = run_window(models, link + 1 - length, {link}, executor);
    if (window.difference(0).ratio() > bound) {
      best = std::move(window);
      enough = length;
    } else {
      too_short = length;
    }
  }
  if (!best) return std::nullopt;
  Reduction reduction{with_shapes(best->first),
                      with_shapes(best->second),
                      {},
                      {in_form_of(best->first.results[0], best->second.results[0])},
                      best->second.results};
  for (const Tensor& input : best->second.feed) reduction.feed.push_back(input.detached());
  const graph::Flow flow(reduction.first.graph);
  for (const graph::Node& node : reduction.first.graph.nodes) {
    if (!is_transparent(node) && flow.of(node) == graph::Dependence::kSamples)
      reduction.operations.push_back(node.name);
  }
  return reduction;
}

}  // namespace onnxtune::diffing
