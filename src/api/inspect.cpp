#include "api/command.h"
#include "api/results/model.h"
#include "api/source_model.h"
#include "formats/half_nodes.h"
#include "onnxtune/onnxtune.h"
#include "report/summary.h"

namespace onnxtune {

InspectResult inspect(const InspectOptions& options) {
  return carry_out(options.common, {}, [&](Context& context) {
    const SourceModel source(options.model, {}, context);
    Analysis found = analyse(source.normalized());
    choose_half_nodes(found.network, found.space, nullptr, *stock_engine(), context.executor);
    InspectResult result = inspect_result(source.file(), found);
    finish_result(result, context);
    result.summary = inspect_summary(result);
    return result;
  });
}

}  // namespace onnxtune
