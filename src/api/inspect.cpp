#include "api/command.h"
#include "api/results/model.h"
#include "api/source_model.h"
#include "formats/half_nodes.h"
#include "onnxtune/onnxtune.h"
#include "quant/tied_weights.h"
#include "report/summary.h"

namespace onnxtune {

InspectResult inspect(const InspectOptions& options) {
  return api::carry_out(options.common, {}, [&](exec::Context& context) {
    const api::SourceModel source(options.model, {}, context);
    graph::Model model = source.normalized();
    about(source.name(), [&] { widen(model.graph); });
    formats::Analysis found = formats::analyse(std::move(model));
    if (std::optional<graph::Model> tied = quant::with_tied_weights(found.network, {}))
      found = formats::analyse(std::move(*tied));
    choose_half_nodes(found.network, found.space, nullptr, *engine::stock_engine(),
                      context.executor);
    InspectResult result = api::inspect_result(source.file(), found);
    result.model.folder = source.folder().value_or(api::ModelFolder()).path;
    api::finish_result(result, context);
    result.summary = reporting::inspect_summary(result);
    return result;
  });
}

}  // namespace onnxtune
