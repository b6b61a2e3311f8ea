#include "api/result_folder.h"
#include "api/subject.h"
#include "graph/pending_model.h"
#include "onnxtune/onnxtune.h"
#include "report/compat_record.h"

namespace onnxtune {
namespace {

/// Netron shows a node's doc_string as its description.
Model annotated(Model model, const ShapedModel& checked, const Partition& placed) {
  std::unordered_map<std::string, std::string> verdicts;
  for (size_t i = 0; i < placed.placements.size(); ++i) {
    const Placement& place = placed.placements[i];
    if (!checked.computes(i)) continue;
    verdicts[checked.nodes()[i].name] =
        place.segment ? text("On the device, in segment {}.", *place.segment + 1)
                      : text("Left behind: {}.", place.reason);
  }
  for (Node& node : model.graph.nodes)
    node.doc = verdicts.contains(node.name) ? as_stored(verdicts[node.name])
                                            : "Folded away before the check.";
  return model;
}

}  // namespace

Result compat(const CompatOptions& options) {
  const Target target = open_target(options.target);
  Context context(options.run);
  const Subject subject(options.model, options.interface, context, stock_engine());
  subject.require_float();
  const Model normalized = subject.normalized();
  const ShapedModel model = about(
      options.model.string(), [&] { return with_shapes_folded(normalized, subject.evaluate()); });
  const Partition placed = partition(model, target);
  Json record = compat_json(subject.file(), model, target, placed, context);
  Result result;
  if (!options.output.empty()) {
    std::vector<fs::path> inputs = subject.file().paths;
    inputs.push_back(target.file);
    ResultFolder folder({options.output,
                         kCompatFile,
                         kCompatFormat,
                         kCompatVersion,
                         {{"models", Json::array({subject.file().hash})}},
                         std::move(inputs),
                         options.overwrite},
                        context);
    constexpr const char* kAnnotated = "annotated.onnx";
    PendingModel(annotated(subject.tidied(), model, placed), folder.staging() / kAnnotated,
                 /*external_data=*/false)
        .commit();
    folder.commit(record, draw_compat(Json::parse(to_text(record))));
    result.models = {options.output / kAnnotated};
  }
  result.json = to_text(record);
  result.summary = compat_summary(record, options.output);
  return result;
}

}  // namespace onnxtune
