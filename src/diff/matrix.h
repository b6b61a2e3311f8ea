#pragma once

#include "base/tensor_store.h"
#include "diff/bridged_dataset.h"
#include "exec/executor.h"
#include "exec/warnings.h"

namespace onnxtune::diffing {

/// How the runs of one sample differed from its first.
struct Repeatability {
  size_t varying_samples = 0;
  double largest = 0;
};

/// One model on one engine.
struct MatrixCell {
  const DiffModel* model = nullptr;
  size_t feed = 0;  ///< Which model of the samples it is.
  const DiffEngine* engine = nullptr;
  std::string skipped;          ///< Why the engine is not for such a model.
  std::string error;            ///< Why it failed.
  bool engine_is_down = false;  ///< It gave no answer, so the model may not be the cause.
  /// By sample, through as_numbers(). Null unless it ran.
  std::unique_ptr<TensorStore> outputs;
  std::unique_ptr<engine::DeferredSession> session;
  Repeatability repeatability;
  std::vector<double> seconds;  ///< In each round of timing.

  bool ran() const { return outputs != nullptr; }
  std::string name() const { return text("{} on {}", model->name, engine->name); }
  /// Of all that its results depend on.
  std::string key(const BridgedDataset& samples) const;
};

/// A string becomes a hash of itself, and a narrow type float32.
Tensors as_numbers(Tensors outputs);

/// Runs each sample `repeat` times. What goes wrong with the engine is kept in the cell.
MatrixCell run_cell(const DiffModel& model, size_t feed, const DiffEngine& engine,
                    const BridgedDataset& samples, size_t repeat, exec::Executor& executor);

/// Times the cells that ran in turn, round after round, so that a machine that speeds up or slows
/// down affects all alike. Frees their sessions.
void time_cells(std::span<MatrixCell> cells, const BridgedDataset& samples,
                exec::Executor& executor, exec::Warnings& warnings);

}  // namespace onnxtune::diffing
