#include "api/command.h"
#include "api/source_model.h"
#include "onnxtune/onnxtune.h"
#include "quant/half_nodes.h"
#include "report/records.h"
#include "report/summary.h"

namespace onnxtune {

Result inspect(const InspectOptions& options) {
  return carry_out(options.common, {}, [&](Context& context) -> Result {
    const SourceModel subject(options.model, {}, context);
    Network network = analyse(subject.normalized());
    choose_half_nodes(network, nullptr, subject.analyser(), context);
    const Json record = inspect_json(subject.file(), network, context);
    return {to_text(record), inspect_summary(record), ""};
  });
}

}  // namespace onnxtune
