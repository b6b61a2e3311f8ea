#include "pipeline/driver.h"

namespace onnxtune::pipeline {
namespace {

class SingleGraphDriver final : public Driver {
  Tensors run(Sessions sessions, const Tensors& inputs) const override {
    ensure(sessions.size() == 1, "one graph");
    return sessions.front()->run(inputs);
  }
};

}  // namespace

const Driver& single_graph_driver() {
  static const SingleGraphDriver driver;
  return driver;
}

}  // namespace onnxtune::pipeline
