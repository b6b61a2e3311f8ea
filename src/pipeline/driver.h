#pragma once

#include <array>
#include <span>

#include "engine/engine.h"

namespace onnxtune::pipeline {

/// A loaded model: a session for each of its graphs.
using Sessions = std::span<const engine::Session* const>;

/// How an example runs through a model. It owns any loop and any state between the graphs, so what
/// scores a model needs to know of neither. It is called from several threads at once.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  /// From an example's inputs, the outputs that are judged.
  virtual Tensors run(Sessions sessions, const Tensors& inputs) const = 0;

  Tensors run(const engine::Session& only, const Tensors& inputs) const {
    return run(std::array{&only}, inputs);
  }
};

/// For a model of one graph, which runs once for each example.
const Driver& single_graph_driver();

}  // namespace onnxtune::pipeline
