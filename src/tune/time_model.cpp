#include "tune/time_model.h"

#include <numeric>

#include "quant/regions.h"

namespace onnxtune::tuning {
namespace {

constexpr size_t kStretches = 16;
// In float multiplications, from ONNX Runtime's profiles on AVX2: reading a value, and converting
// it with the changes of layout on both sides. They only order the plans that are then timed.
constexpr double kReadCost = 15;
constexpr double kConversionCost = 50;
/// Every border also costs this share of the time. Without it, the plan that is predicted best
/// would be the one that hops in and out of int8 wherever noise fell in the timings.
constexpr double kBorderPenalty = 0.01;

std::vector<double> work_by_layer(const formats::Prepared& model) {
  const quant::Workload& workload = model.encodings.workload;
  std::vector<double> work;
  for (size_t i = 0; i < model.network.layers.size(); ++i) {
    const quant::Layer& layer = model.network.layers[i];
    work.push_back(1 + workload.multiplies[i]);
    if (!layer.observable) continue;
    const graph::Node& node = model.network.model.graph.nodes[layer.nodes.front()];
    work.back() += kReadCost * workload.values.at(node.input(0));
  }
  return work;
}

/// The starts of stretches that hold about equal work, and the end.
std::vector<size_t> choose_cuts(std::span<const double> work, double total) {
  std::vector<size_t> cuts;
  double since_cut = total;
  for (size_t layer = 0; layer < work.size(); ++layer) {
    // The first layer, with its few input channels, is unlike the rest.
    if (work.size() <= kStretches || layer == 1 || since_cut >= total / kStretches) {
      cuts.push_back(layer);
      since_cut = 0;
    }
    since_cut += work[layer];
  }
  cuts.push_back(work.size());
  return cuts;
}

}  // namespace

quant::Plan window_plan(const formats::SearchSpace& space, Format format, size_t first,
                        size_t end) {
  quant::Plan plan = space.uniform_plan(format);
  for (size_t layer = 0; layer < plan.size(); ++layer) {
    if (layer < first || layer >= end) plan[layer] = Format::kFp32;
  }
  return plan;
}

TimeModel::TimeModel(const formats::Prepared& model, const eval::Timer& timer,
                     exec::Executor& executor, Format format)
    : model_(&model), gains_(model.network.layers.size()) {
  std::vector<double> work = work_by_layer(model);
  total_work_ = std::accumulate(work.begin(), work.end(), 0.0);
  cuts_ = choose_cuts(work, total_work_);
  for (size_t layer = 0; layer < work.size(); ++layer) {
    if (!model.space.allows(layer, format)) work[layer] = 0;
  }

  executor.begin_stage(text("timing {}", to_string(format)), cuts_.size() - 1);
  double later = 1;
  for (size_t i = cuts_.size() - 1; i-- > 0; executor.step()) {
    const auto stretch = std::span(work).subspan(cuts_[i], cuts_[i + 1] - cuts_[i]);
    const double stretch_work = std::accumulate(stretch.begin(), stretch.end(), 0.0);
    if (stretch_work == 0) continue;
    const quant::Plan plan = window_plan(model.space, format, cuts_[i], work.size());
    const double time = timer.time(model.build(plan)).ratio - border_time(plan);
    for (size_t k = 0; k < stretch.size(); ++k) {
      gains_[cuts_[i] + k] = (later - time) * stretch[k] / stretch_work;
    }
    later = time;
  }
}

double TimeModel::border_time(const quant::Plan& plan) const {
  const quant::Network& network = model_->network;
  double time = 0;
  for (const std::string& tensor : border_tensors(network, find_regions(network, plan))) {
    time += kBorderPenalty +
            kConversionCost * model_->encodings.workload.values.at(tensor) / total_work_;
  }
  return time;
}

double TimeModel::predict(const quant::Plan& plan) const {
  double time = 1 + border_time(plan);
  for (size_t layer = 0; layer < plan.size(); ++layer) {
    if (quant::is_static(plan[layer])) time -= gains_[layer];
  }
  return time;
}

}  // namespace onnxtune::tuning
