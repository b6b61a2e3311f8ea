#include "support/rig.h"

#include "base/indices.h"
#include "graph/save.h"
#include "support/files.h"
#include "tasks/signals.h"

namespace onnxtune::test {
namespace {

DataOptions saved(const Tensor& samples, const TempFolder& folder) {
  write_atomically(folder.path() / "x.npy", npy_bytes(samples));
  return {.source = {folder.path() / "x.npy"}};
}

Samples every_sample(const Splits& splits) {
  return indices(splits.calibration.size() + splits.search.size() + splits.held_out.size());
}

ModelFile saved(const Model& model, const TempFolder& folder) {
  write_atomically(folder.path() / "model.onnx", serialize(model));
  return load_model(folder.path() / "model.onnx");
}

}  // namespace

Rig::Rig(const Model& graph, const Tensor& samples, const KeepFloat& keep)
    : context({.should_stop = [this] { return should_stop && should_stop(); }}),
      source(saved(graph, folder), {}, context.warnings),
      data(saved(samples, folder), source.inputs(), context.seed(), context.executor,
           context.warnings),
      evaluator({source, data}, *source.load(engine(), 1), every_sample(data.splits()),
                context.executor, context.warnings),
      model(prepare(
          source,
          {.keep = [&](const Graph& whole) { return nodes_to_keep(whole, keep, context.warnings); },
           .data = &data,
           .checks_kernels = false},
          {}, context.executor, context.warnings)) {}

double Rig::sqnr(const Plan& plan) const {
  return to_db(
      noise_of(evaluator.score(evaluator.candidate(lowered(plan)), data.splits().held_out)).worst);
}

Plan Rig::plan(const std::map<std::string, Format>& formats) const {
  Plan chosen = network.float_plan();
  for (const auto& [name, format] : formats) {
    chosen.at(std::ranges::find(network.layers, name, &Layer::id) - network.layers.begin()) =
        format;
  }
  return chosen;
}

}  // namespace onnxtune::test
