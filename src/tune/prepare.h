#pragma once

#include "data/dataset.h"
#include "formats/prepared.h"
#include "pipeline/engines.h"
#include "pipeline/float_model.h"
#include "quant/tied_weights.h"
#include "tasks/task.h"

namespace onnxtune::tuning {

/// The samples that a result will be judged on. A layer that they cannot vouch for stays in float.
struct Judging {
  const tasks::Task* task = nullptr;
  data::Samples searched;
  data::Samples tested;
  bool ranks_formats = false;  ///< A search will choose between formats by them.
};

struct Preparation {
  target::Target target = target::open_target({});
  bool needs_segments = false;  ///< Even of a target that runs any graph.
  /// Gives the scoped paths of the nodes to leave alone.
  std::function<std::set<std::string>(const graph::Graph&)> keep;
  quant::Tying tying;
  bool has_blocks = false;  ///< A block format may be used.
  /// Forbids the formats that will not be needed, since every other is rounded.
  std::function<void(const quant::Network&, formats::SearchSpace&)> restrict;

  const data::Dataset* data = nullptr;  ///< To calibrate on. Weight-only formats do without.
  std::optional<Judging> judging;
  Calibration method = Calibration::kMse;
  bool all_ranges = false;        ///< Measure activations' ranges even if no format needs them.
  bool interface_ranges = false;  ///< Also those of the float inputs and outputs.
  bool checks_kernels = true;     ///< Forbid integers where the engine would compute in float.
  /// Those of each graph; or else they are chosen, by timings with that many threads.
  std::optional<std::vector<graph::Fusions>> fusions;
  int threads = 1;
};

/// Whether block formats are the ones that suit a model: it generates text, or the memory to load
/// it counts; and the engine and the target have their kernels.
bool stays_packed(const pipeline::FloatModel& source, const target::Target& target,
                  const engine::Engine& deployed);

/// Normalises a model, finds its layers and what each may become, calibrates, and rounds. Throws
/// InputError if it has no layer.
formats::Prepared prepare(const pipeline::FloatModel& source, const Preparation& request,
                          const pipeline::Engines& engines, exec::Executor& executor,
                          exec::Warnings& warnings);

}  // namespace onnxtune::tuning
