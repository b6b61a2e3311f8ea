#include "tune/time_model.h"

#include <Eigen/Dense>
#include <numeric>
#include <ranges>

#include "eval/layer_times.h"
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
constexpr double kProfiledBorderPenalty = 0.002;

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

/// A stretch's gain differs from the mean gain by about this share of its own time.
constexpr double kGainSpread = 0.2;
/// Two sessions of one model differ by this much, however long they are timed.
constexpr double kSessionNoise = 0.01;

struct Stretch {
  size_t cut = 0;
  double share = 0;  ///< Of the float model's work.
  double saved = 0;  ///< By int8 in this stretch and those after it, as timed.
  double error = 0;  ///< The standard error of that.
};

/// What each stretch saves; the last in the graph comes first. The difference of two timings is
/// often smaller than their noise, so this is a ridge regression towards gains that follow work.
Eigen::VectorXd stretch_gains(std::span<const Stretch> stretches) {
  const auto count = static_cast<Eigen::Index>(stretches.size());
  // The unknowns are each stretch's gain for its share, and then the mean of those.
  Eigen::MatrixXd terms = Eigen::MatrixXd::Zero(2 * count, count + 1);
  Eigen::VectorXd seen = Eigen::VectorXd::Zero(2 * count);
  Eigen::VectorXd shares = Eigen::VectorXd::Zero(count);
  for (Eigen::Index i = 0; i < count; ++i) {
    const Stretch& stretch = stretches[static_cast<size_t>(i)];
    shares[i] = stretch.share;
    terms.row(i).head(count) = shares / stretch.error;
    seen[i] = stretch.saved / stretch.error;
    terms(count + i, i) = 1 / kGainSpread;
    terms(count + i, count) = -1 / kGainSpread;
  }
  const Eigen::VectorXd rates = (terms.transpose() * terms).ldlt().solve(terms.transpose() * seen);
  return rates.head(count).cwiseProduct(shares);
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

TimeModel::TimeModel(const formats::Prepared& model, const eval::Evaluator& evaluator,
                     const eval::Timer& timer, Format format)
    : model_(&model), gains_(model.network.layers.size()) {
  std::vector<double> work = work_by_layer(model);
  total_work_ = std::accumulate(work.begin(), work.end(), 0.0);
  cuts_ = choose_cuts(work, total_work_);
  if (!timer.can_time()) {
    costs_.emplace(model.network);
  } else if (!read_profiles(evaluator, timer, format)) {
    time_stretches(std::move(work), timer, evaluator.executor(), format);
  }
}

bool TimeModel::read_profiles(const eval::Evaluator& evaluator, const eval::Timer& timer,
                              Format format) {
  const formats::Prepared& model = *model_;
  const engine::Engine& engine = *evaluator.engines().deployed;
  if (!engine.traits().stock) return false;
  evaluator.executor().begin_stage(text("profiling {}", to_string(format)), 3);
  const auto profile = [&](const quant::Plan& plan) {
    eval::LayerTimes times =
        eval::layer_times(model.network, model.build(plan), timer.feed(), engine, timer.threads(),
                          evaluator.executor(), /*on_all_ranks=*/true);
    evaluator.executor().step();
    return times;
  };
  const auto sum = [](const std::vector<double>& all) {
    return std::reduce(all.begin(), all.end());
  };
  const quant::Plan whole = model.space.uniform_plan(format);
  quant::Plan striped = whole;
  for (size_t i = 0; i + 1 < cuts_.size(); i += 2)
    std::ranges::fill(std::span(striped).first(cuts_[i + 1]).subspan(cuts_[i]), Format::kFp32);
  if (!quant::computes_in_integers(striped)) striped = whole;
  const eval::LayerTimes in_float = profile(model.network.float_plan());
  const eval::LayerTimes in_int8 = profile(whole);
  const eval::LayerTimes mixed = profile(striped);
  if (in_float.computing.empty() || in_int8.computing.empty() || sum(mixed.computing) == 0)
    return false;

  // The machine's speed drifts between profiles, so a timing gives their scale.
  const double ratio = timer.time(model.build_trial(whole)).ratio;
  double computing = 0;
  for (size_t i = 0; i < whole.size(); ++i) {
    if (whole[i] == format) gains_[i] = in_float.computing[i] - ratio * in_int8.computing[i];
    computing += in_float.computing[i] - (striped[i] == format ? gains_[i] : 0);
  }
  const double converting =
      computing * sum(mixed.converting) / sum(mixed.computing) - sum(in_float.converting);
  each_value_ = std::max(converting, 0.0) / std::max(sum(border_values(striped)), 1.0);
  each_border_ = kProfiledBorderPenalty;
  // What is left of the timing, such as changes of layout that int8 spares, goes by share.
  const double unexplained = predict(whole) - ratio;
  double converted = 0;
  for (size_t i = 0; i < whole.size(); ++i)
    converted += whole[i] == format ? in_float.computing[i] : 0;
  for (size_t i = 0; i < whole.size(); ++i) {
    if (whole[i] == format)
      gains_[i] += unexplained * in_float.computing[i] / std::max(converted, 1e-9);
  }
  return true;
}

void TimeModel::time_stretches(std::vector<double> work, const eval::Timer& timer,
                               exec::Executor& executor, Format format) {
  const formats::Prepared& model = *model_;
  timed_cuts_ = true;
  each_border_ = kBorderPenalty;
  each_value_ = kConversionCost / total_work_;
  for (size_t layer = 0; layer < work.size(); ++layer) {
    if (!model.space.allows(layer, format)) work[layer] = 0;
  }

  executor.begin_stage(text("timing {}", to_string(format)), cuts_.size() - 1);
  std::vector<Stretch> stretches;
  for (size_t i = cuts_.size() - 1; i-- > 0; executor.step()) {
    const auto own = std::span(work).subspan(cuts_[i], cuts_[i + 1] - cuts_[i]);
    const double share = std::accumulate(own.begin(), own.end(), 0.0) / total_work_;
    if (share == 0) continue;
    const quant::Plan plan = window_plan(model.space, format, cuts_[i], work.size());
    const eval::Latency latency = timer.time(model.build_trial(plan));
    stretches.push_back({i, share, 1 - latency.ratio + border_time(plan),
                         std::hypot(latency.doubt() / 1.645, kSessionNoise)});
  }
  const Eigen::VectorXd gains = stretch_gains(stretches);
  for (const auto& [stretch, gain] : std::views::zip(stretches, gains)) {
    for (size_t layer = cuts_[stretch.cut]; layer < cuts_[stretch.cut + 1]; ++layer)
      gains_[layer] = gain * work[layer] / total_work_ / stretch.share;
  }
}

std::vector<double> TimeModel::border_values(const quant::Plan& plan) const {
  const quant::Network& network = model_->network;
  std::vector<double> values;
  for (const std::string& tensor : border_tensors(network, find_regions(network, plan)))
    values.push_back(model_->encodings.workload.values.at(tensor));
  return values;
}

double TimeModel::border_time(const quant::Plan& plan) const {
  double time = 0;
  for (const double values : border_values(plan)) time += each_border_ + each_value_ * values;
  return time;
}

double TimeModel::predict(const quant::Plan& plan) const {
  if (costs_) return costs_->ratio(plan);
  double time = 1 + border_time(plan);
  for (size_t layer = 0; layer < plan.size(); ++layer) {
    if (quant::is_static(plan[layer])) time -= gains_[layer];
  }
  return time;
}

}  // namespace onnxtune::tuning
