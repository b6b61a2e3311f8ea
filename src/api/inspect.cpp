#include "api/command.h"
#include "api/results/model.h"
#include "api/source_model.h"
#include "data/random_feed.h"
#include "data/text/text_processor.h"
#include "formats/half_nodes.h"
#include "onnxtune/onnxtune.h"
#include "quant/table_products.h"
#include "quant/tied_weights.h"
#include "report/summary.h"
#include "tasks/infer.h"

namespace onnxtune {
namespace {

/// From a run on made-up values. Many models only take inputs that make sense, and for those the
/// outputs are made up too, so that their names and shapes decide.
tasks::Task task_of(const api::SourceModel& source, const TaskOptions& options) {
  const std::vector<Tensors> feeds = source.made_up_feeds();
  Tensors outputs;
  tasks::TaskEvidence evidence{.signature = {source.inputs(), source.tidied().graph.outputs},
                               .graph = &source.tidied().graph,
                               .hints = {options, data::read_model_config(source.config_file())},
                               .samples = 1,
                               .reference = [&](size_t /*sample*/) { return outputs; }};
  if (feeds.empty()) {
    evidence.feed = data::random_feed(evidence.signature.inputs, 0, data::kMadeUpSize);
    outputs = data::random_feed(evidence.signature.outputs, 0, data::kMadeUpSize);
  } else {
    const std::unique_ptr<engine::Session> session = source.load(*engine::stock_engine(), 1);
    evidence.feed = feeds.front();
    outputs = session->run(evidence.feed);
  }
  return infer_task(evidence);
}

/// A model that cannot be judged can still be described, unless an option is at fault.
std::optional<results::Scoring> roles_of(const api::SourceModel& source,
                                         const TaskOptions& options) {
  try {
    return api::scoring_result(about(source.name(), [&] { return task_of(source, options); }));
  } catch (const InputError&) {
    if (!options.roles.empty() || options.detector || options.pooling) throw;
    return std::nullopt;
  }
}

}  // namespace

InspectResult inspect(const InspectOptions& options) {
  return api::carry_out(options.common, {}, [&](exec::Context& context) {
    const api::SourceModel source(options.model, {}, context);
    graph::Model model = source.normalized();
    about(source.name(), [&] { widen(model.graph); });
    if (source.has_graph_files() ||
        data::predicts_tokens(source.inputs(), data::read_model_config(source.config_file())))
      quant::join_table_products(model);
    formats::Analysis found = formats::analyse(std::move(model));
    if (std::optional<graph::Model> tied = quant::with_tied_weights(found.network, {}))
      found = formats::analyse(std::move(*tied));
    choose_half_nodes(found.network, found.space, nullptr, *engine::stock_engine(),
                      context.executor);
    InspectResult result = api::inspect_result(source.file(), found);
    result.model.folder = source.folder().value_or(api::ModelFolder()).path;
    result.scoring = roles_of(source, options.task);
    api::finish_result(result, context);
    result.summary = reporting::inspect_summary(result);
    return result;
  });
}

}  // namespace onnxtune
