#include "api/subject.h"
#include "onnxtune/onnxtune.h"
#include "report/records.h"
#include "report/summary.h"

namespace onnxtune {

Result inspect(const InspectOptions& options) {
  Context context(options.run);
  const Subject subject(options.model, context);
  const Json record = inspect_json(subject.file(), analyse(subject.normalized()), context);
  return {to_text(record), inspect_summary(record), ""};
}

}  // namespace onnxtune
