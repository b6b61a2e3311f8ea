#pragma once

#include "diff/diff_model.h"
#include "diff/mutants.h"

namespace onnxtune::diffing {

/// A compiled model with a fault in one kernel. Its node is the one that the faulty loop computes.
struct KernelMutant : Planted {
  Bytes compiled;  ///< The engine's own bytes.
  std::string kernel;
  std::vector<std::string> layers;  ///< All that the kernel computes, in all its calls.
};

/// An ONNX model as an engine compiles it, for faults to be put in.
class KernelMutator {
 public:
  /// Throws InputError if the engine cannot do that, and EngineError if it did not start.
  /// The arguments must outlive it.
  KernelMutator(const DiffModel& original, const DiffEngine& engine);

  /// Gives `take` up to `options.count` mutants, one at a time. The kinds take turns, and no place
  /// gets one kind twice. Throws InputError for a pattern that matches no node.
  void make_mutants(const MutateOptions& options, uint64_t seed, const exec::Deadline& deadline,
                    const std::function<void(const KernelMutant&)>& take) const;

  /// The mutant as a model to compare, which this object must outlive. Each of its runs is in a
  /// process of its own, and is stopped once it has taken far longer than the original does.
  DiffModel as_model(const KernelMutant& mutant) const;

 private:
  std::unique_ptr<engine::Session> open(const Bytes& compiled) const;
  /// In seconds. It is measured once for each set of shapes.
  double patience_for(const Tensors& feed) const;

  const DiffModel* original_;
  const DiffEngine* engine_;
  engine::Package package_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<engine::Session> without_fault_;
  mutable std::map<std::vector<Shape>, double> patience_;
};

}  // namespace onnxtune::diffing
