#include "support/rig.h"

#include "base/indices.h"
#include "support/files.h"

namespace onnxtune::test {
namespace {

DataOptions saved(const Tensor& samples, const TempFolder& folder) {
  write_atomically(folder.path() / "x.npy", npy_bytes(samples));
  return {.source = {folder.path() / "x.npy"}};
}

Samples every_sample(const Splits& splits) {
  return indices(splits.calibration.size() + splits.search.size() + splits.held_out.size());
}

}  // namespace

Rig::Rig(const Model& model, const Tensor& samples, const KeepFloat& keep)
    : context({.should_stop = [this] { return should_stop && should_stop(); }}),
      network(analyse(normalized(model), nodes_to_keep(model.graph, keep, context))),
      data(saved(samples, folder), network.model.graph.inputs, context.seed(), context.executor,
           context.warnings),
      float_session([model] { return engine().load(model, 1); }),
      evaluator(float_session, model.graph.outputs, data, every_sample(data.splits()), context),
      encodings(encode(network, calibrate(network, data, engine(), context), context)),
      bench{network, encodings, evaluator, engine(), engine(), float_session, context} {}

double Rig::sqnr(const Plan& plan) const {
  return to_db(tally(bench.score(plan, data.splits().held_out)).worst_noise);
}

Plan Rig::plan(const std::map<std::string, Format>& formats) const {
  Plan chosen = network.uniform_plan(Format::kFp32);
  for (const auto& [name, format] : formats) {
    chosen.at(std::ranges::find(network.layers, name, &Layer::id) - network.layers.begin()) =
        format;
  }
  return chosen;
}

}  // namespace onnxtune::test
