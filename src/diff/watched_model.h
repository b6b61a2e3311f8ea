#pragma once

#include <unordered_map>

#include "diff/matrix.h"
#include "diff/weights.h"

namespace onnxtune::diffing {

/// A model whose layers all lie in its main graph, but for those of loops.
struct FlatModel {
  graph::Model model;  ///< Its outputs are the original's, then the guards.
  /// The conditions of the inlined Ifs. The model is only valid for samples that give them these
  /// values.
  std::vector<std::pair<std::string, bool>> guards;
  /// Of the nodes, by scoped path. One from a function has its caller's.
  std::unordered_map<std::string, std::string> own_names;
};

/// The tensors of one run. A step that gives no numbers is undefined.
struct Trace {
  Tensors feed;
  Tensors steps;
  Tensors outputs;
};

/// The ONNX model of a cell, loaded so that it gives every step.
class WatchedModel {
 public:
  struct Options {
    size_t sample = 0;            ///< It decides which branches are followed.
    std::vector<size_t> outputs;  ///< Those that are compared, in order.
    bool tap_integers = false;
  };

  /// `cell` and `samples` must outlive it.
  WatchedModel(const MatrixCell& cell, const BridgedDataset& samples, const Options& options);
  WatchedModel(const WatchedModel&) = delete;
  WatchedModel& operator=(const WatchedModel&) = delete;

  const Outline& outline() const { return *outline_; }
  const Weights& weights() const { return *weights_; }
  const engine::Engine& engine() const { return *engine_; }
  const graph::Node& node(size_t index) const { return outline_->model.graph.nodes[index]; }
  /// The name that the node of a scoped path has in the user's file.
  std::string own_name(const std::string& path) const;

  /// Why the cell's engine cannot watch it, so that stock ONNX Runtime does; empty if it can.
  const std::string& refusal() const { return refusal_; }
  /// Whether each step has one shape on all samples.
  bool has_one_shape() const { return one_shape_; }

  /// Nothing for a sample that takes other branches.
  std::optional<Trace> watch(size_t sample) const;

 private:
  void load(const engine::Engine& engine, const Options& options);

  const MatrixCell* cell_;
  const BridgedDataset* samples_;
  const engine::Engine* engine_;
  FlatModel flat_;
  std::unique_ptr<Outline> outline_;
  std::unique_ptr<Weights> weights_;
  std::unique_ptr<engine::Session> session_;
  std::vector<size_t> places_;  ///< Of each step among the session's outputs, or SIZE_MAX.
  std::string refusal_;
  bool one_shape_ = false;
};

}  // namespace onnxtune::diffing
