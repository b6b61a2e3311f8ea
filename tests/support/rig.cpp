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

data::Samples every_sample(const data::Splits& splits) {
  return indices(splits.calibration.size() + splits.search.size() + splits.held_out.size());
}

graph::ModelFile saved(const graph::Model& model, const TempFolder& folder) {
  write_atomically(folder.path() / "model.onnx", serialize(model));
  return graph::load_model(folder.path() / "model.onnx");
}

}  // namespace

Rig::Rig(const graph::Model& graph, const Tensor& samples, const KeepFloat& keep)
    : context({.should_stop = [this] { return should_stop && should_stop(); }}),
      source(saved(graph, folder), {}, context.warnings),
      data(saved(samples, folder), source.inputs(), context.seed(), context.executor,
           context.warnings),
      evaluator({source, data}, *source.load(engine(), 1), every_sample(data.splits()),
                context.executor, context.warnings),
      model(tuning::prepare(source,
                            {.keep =
                                 [&](const graph::Graph& whole) {
                                   return quant::nodes_to_keep(whole, keep, context.warnings);
                                 },
                             .data = &data,
                             .checks_kernels = false},
                            {}, context.executor, context.warnings)) {}

double Rig::sqnr(const quant::Plan& plan) const {
  return stats::to_db(
      noise_of(evaluator.score(evaluator.candidate(lowered(plan)), data.splits().held_out)).worst);
}

quant::Plan Rig::plan(const std::map<std::string, Format>& formats) const {
  quant::Plan chosen = network.float_plan();
  for (const auto& [name, format] : formats) {
    chosen.at(std::ranges::find(network.layers, name, &quant::Layer::id) - network.layers.begin()) =
        format;
  }
  return chosen;
}

}  // namespace onnxtune::test
