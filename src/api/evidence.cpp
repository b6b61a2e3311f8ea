#include "api/evidence.h"

#include <set>

#include "base/own_arrays.h"
#include "base/random.h"
#include "data/random_feed.h"
#include "tasks/budget.h"
#include "tasks/label_check.h"
#include "tasks/signals.h"

namespace onnxtune::api {
namespace {

constexpr size_t kMadeUpForEach = 24;

data::Samples or_calibration(const data::Samples& samples, const data::Splits& splits) {
  if (splits.calibration.empty())
    throw input_error("every sample is held out, so none is left to calibrate on");
  return samples.empty() ? splits.calibration : samples;
}

/// How many rows the smallest table has that an input picks from; 0 if it picks from none.
size_t table_rows(const std::string& input, const graph::Graph& graph) {
  size_t rows = 0;
  for (const graph::Node& node : graph.nodes) {
    if (!node.is("Gather") || node.input(1) != input || node.attribute<int64_t>("axis", 0) != 0)
      continue;
    const Tensor* table = graph.constant(node.input(0));
    if (table && table->rank() > 0)
      rows = rows == 0 ? table->dim(0) : std::min(rows, table->dim(0));
  }
  return rows;
}

DataSource lifelike_samples(const graph::Graph& graph, size_t first, size_t count) {
  const auto read = [&graph, first](size_t index) {
    Tensors feed = data::lifelike_feed(graph.inputs, first + index);
    Random random(first + index);
    for (size_t i = 0; i < feed.size(); ++i) {
      const size_t rows = table_rows(graph.inputs[i].name, graph);
      if (rows == 0) continue;
      std::vector<int64_t> ids(feed[i].size());
      for (int64_t& id : ids) id = static_cast<int64_t>(random.below(rows));
      feed[i] = Tensor(feed[i].shape(), std::move(ids));
    }
    return to_arrays(graph.inputs, feed);
  };
  return {.size = count, .read = read};
}

}  // namespace

Evidence::Evidence(const DataOptions& options, const TaskOptions& task, const SourceModel& source,
                   const pipeline::Engines& engines, const engine::Session& float_session,
                   exec::Context& context, exec::Warnings& warnings, const Budget& budget)
    : data(options, source.inputs(), context.seed(), context.executor, warnings,
           pipeline::runner(float_session)),
      for_fallbacks(or_calibration(data.splits().search, data.splits())),
      for_result(or_calibration(data.splits().held_out, data.splits())),
      evaluator({source, data, engines, tasks::task_hints(task, options, budget)}, float_session,
                scored(), context.executor, warnings) {
  warn_of_labels(evaluator.task(), warnings);
}

data::Samples Evidence::scored() const {
  std::set<size_t> all(for_fallbacks.begin(), for_fallbacks.end());
  all.insert(for_result.begin(), for_result.end());
  return {all.begin(), all.end()};
}

std::unique_ptr<Evidence> made_up_evidence(const TaskOptions& task, const SourceModel& source,
                                           const pipeline::Engines& engines,
                                           const engine::Session& float_session,
                                           exec::Context& context) {
  if (source.driver()) return nullptr;  // Made-up tokens show nothing of a language.
  const graph::Graph& graph = source.tidied().graph;
  const DataOptions options{.source = lifelike_samples(graph, 1, kMadeUpForEach),
                            .calibration_data = lifelike_samples(graph, 0, 1),
                            .holdout_data = lifelike_samples(graph, 1000, kMadeUpForEach),
                            .independent = true};
  // What is wrong with these samples is nothing that the user can mend.

  exec::Warnings unheard;
  try {
    auto evidence =
        std::make_unique<Evidence>(options, task, source, engines, float_session, context, unheard);
    const auto few = std::span(evidence->for_result).first(1);
    if (!evidence->evaluator.task().signals.empty() &&
        stats::to_db(noise_of(evidence->evaluator.score(float_session, few)).worst) >=
            tasks::kDefaultSqnr)
      return evidence;
  } catch (const Error&) {
    return nullptr;  // Many models only take inputs that make sense.
  }
  return nullptr;
}

}  // namespace onnxtune::api
