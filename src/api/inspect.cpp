#include "api/command.h"
#include "api/source_model.h"
#include "formats/half_nodes.h"
#include "onnxtune/onnxtune.h"
#include "report/records.h"
#include "report/summary.h"

namespace onnxtune {

Result inspect(const InspectOptions& options) {
  return carry_out(options.common, {}, [&](Context& context) -> Result {
    const SourceModel source(options.model, {}, context);
    Analysis found = analyse(source.normalized());
    choose_half_nodes(found.network, found.space, nullptr, *stock_engine(), context.executor);
    const Json record = inspect_json(source.file(), found, context);
    return {to_text(record), inspect_summary(record), ""};
  });
}

}  // namespace onnxtune
