#include "report/json_views.h"

#include "report/budget_text.h"
#include "report/compat_page.h"
#include "report/diff_page.h"
#include "report/json/fields.h"
#include "report/json/result_json.h"
#include "report/summary.h"

namespace onnxtune {

std::string run_summary(const Json& run, const fs::path& folder) {
  return run_summary(result_from<TuneResult>(run), folder);
}
std::string diff_summary(const Json& record, const fs::path& folder) {
  return diff_summary(result_from<DiffResult>(record), folder);
}
std::string quantize_summary(const Json& record) {
  return quantize_summary(result_from<QuantizeResult>(record));
}
std::string inspect_summary(const Json& record) {
  return inspect_summary(result_from<InspectResult>(record));
}
std::string inference_summary(const Json& record, bool with_signature) {
  return inference_summary(result_from<RunResult>(record), with_signature);
}
std::string budget_text(const Json& budget) {
  results::Budget typed;
  Codec::decode(budget, typed);
  return budget_text(typed);
}
Files draw_diff(const Json& record) { return draw_diff(result_from<DiffResult>(record)); }
Files draw_compat(const Json& record) { return draw_compat(result_from<CompatResult>(record)); }

}  // namespace onnxtune
