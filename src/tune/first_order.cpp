#include "tune/first_order.h"

#include <cmath>
#include <numeric>

#include "base/hash.h"
#include "engine/part.h"
#include "graph/gradient.h"
#include "graph/rewrite/fixed_noise.h"
#include "graph/save.h"

namespace onnxtune::tuning {
namespace {

constexpr double kLeastSamples = 24;
/// A small model gets as many more as these multiplications allow.
constexpr double kCheapMultiplies = 1e9;
/// A sample's values and their gradients are all in memory at once.
constexpr size_t kSamplesAtOnce = 4;

/// The expected square of the sum of gradient x change. The terms of one channel share its weights'
/// errors, and those of one position share its input's, so only those pairs count. Leaving out the
/// others, which are 0 on average, makes a few samples enough.
template <typename Change>
double squared_effect(const Tensor& gradient, bool channels_first, const Change& change) {
  if (gradient.size() == 0) return 0;
  const std::span<const float> slopes = gradient.values<float>();
  // Either axis may be taken for the rows, so a batch of images counts as more channels.
  const size_t length = gradient.rank() == 0 ? 1
                        : channels_first && gradient.rank() > 2
                            ? gradient.size() / gradient.dim(0) / gradient.dim(1)
                            : gradient.dim(gradient.rank() - 1);
  std::vector<float> terms(length);
  std::vector<float> columns(length);
  std::vector<float> squares(length);
  double total = 0;
  for (size_t start = 0; start < slopes.size(); start += length) {
    for (size_t i = 0; i < length; ++i) terms[i] = slopes[start + i] * change(start + i);
    for (size_t i = 0; i < length; ++i) {
      columns[i] += terms[i];
      squares[i] += terms[i] * terms[i];
    }
    total += std::pow(std::reduce(terms.begin(), terms.end()), 2);
  }
  const double own = std::reduce(squares.begin(), squares.end(), 0.0);
  total += std::inner_product(columns.begin(), columns.end(), columns.begin(), 0.0) - own;
  // By chance, the pairs can more than cancel the rest.
  return std::max(total, own / 4);
}

/// The nodes of the layers side by side, each reading the float model's values.
class LayersAlone {
 public:
  LayersAlone(const quant::Network& network, const graph::SymbolicShapes& shapes,
              std::span<const size_t> layers)
      : model_(network.model) {
    graph::Graph& graph = model_.graph;
    graph::Namer namer(graph);
    graph.inputs = graph.outputs = {};
    graph.nodes.clear();
    std::map<std::string, std::string> inputs;
    for (const size_t layer : layers) {
      graph::Node& node = graph.nodes.emplace_back(network.layers[layer].uses.front().node);
      for (std::string& input : node.inputs) {
        if (input.empty() || graph.constant(input)) continue;
        std::string& own = inputs[input];
        if (own.empty()) {
          sources_.push_back(input);
          graph.inputs.push_back({own = namer.fresh("input"), shapes.of(input).type});
        }
        input = own;
      }
      graph.outputs.push_back({node.outputs.front()});
    }
    prune(graph);
  }

  const graph::Model& model() const { return model_; }
  /// For each of its inputs, the float model's value.
  const std::vector<std::string>& sources() const { return sources_; }

 private:
  graph::Model model_;
  std::vector<std::string> sources_;
};

/// Whether one node reads the layer's weight, and no other layer's, and gives one result.
bool stands_alone(const quant::Network& network, const quant::Layer& layer,
                  const graph::SymbolicShapes& shapes) {
  if (layer.in_body || layer.uses.size() != 1 || layer.learnt.defined()) return false;
  const graph::Node& node = layer.uses.front().node;
  const auto is_typed = [&](const std::string& input) {
    return input.empty() || shapes.of(input).type != DataType::kUndefined;
  };
  return node.outputs.size() == 1 && std::ranges::all_of(node.inputs, is_typed) &&
         std::ranges::count(network.layers, layer.position, &quant::Layer::position) == 1;
}

/// The layers that one plan asks for.
struct Trial {
  const quant::Plan* plan;
  std::vector<size_t> layers;
  std::vector<std::string> sources;
  std::shared_ptr<const engine::Session> session;
};

class FirstOrder {
 public:
  FirstOrder(const formats::Prepared& model, const engine::Engine& engine,
             std::span<const std::string> outputs, std::span<const quant::Plan> plans,
             std::span<const std::string> activations)
      : model_(&model) {
    const quant::Network& network = model.network;
    const graph::SymbolicShapes shapes(network.model.graph, network.model.opset(), nullptr);
    std::set<std::string> wanted(activations.begin(), activations.end());
    std::vector<size_t> layers;
    for (size_t i = 0; i < network.layers.size(); ++i) {
      if (!stands_alone(network, network.layers[i], shapes)) continue;
      layers.push_back(i);
      wanted.insert(result_of(i));
    }
    graph::Gradients gradients = with_gradients(network.model, shapes, outputs, wanted);
    gradients_ = std::move(gradients.of);
    std::set<std::string> watched;
    const auto watch = [&](const std::string& value) {
      if (gradients_.contains(value)) watched.insert({value, gradients_.at(value)});
      return gradients_.contains(value);
    };
    const auto deferred = [&](graph::Model own) {
      hash_ = hash_bytes(fingerprint(own), hash_);
      return std::make_shared<engine::DeferredSession>(
          [&engine, own = std::move(own)] { return engine.load(own, 1); });
    };
    for (const quant::Plan& plan : plans) {
      Trial trial{&plan};
      for (const size_t i : layers) {
        if (plan[i] != Format::kFp32 && watch(result_of(i))) trial.layers.push_back(i);
      }
      if (trial.layers.empty()) continue;
      const LayersAlone alone(network, shapes, trial.layers);
      watched.insert_range(trial.sources = alone.sources());
      trial.session =
          deferred(model.build(with_model(model.plain_files().front(), alone.model()), plan));
      trials_.push_back(std::move(trial));
    }
    for (const std::string& tensor : activations) {
      if (!watch(tensor)) continue;
      const quant::QuantParams& params =
          model.encodings.params.at(activations_.emplace_back(tensor));
      hash_ = hash_bytes(text("{} {}", params.scale, params.zero_point), hash_);
    }
    watched_.assign_range(watched);
    if (!watched_.empty()) backward_ = deferred(expose(std::move(gradients.model), watched_));
  }

  bool is_empty() const { return watched_.empty(); }
  std::string name() const { return hash_name(hash_); }

  /// Of the trials' layers in turn, and then of the activations. The feed ends in the seeds.
  std::vector<double> errors_on(const Tensors& feed) const {
    const engine::Values values(std::from_range, std::views::zip(watched_, backward_->run(feed)));
    std::vector<double> errors;
    const auto add = [&](const std::string& value, bool channels_first, const auto& change,
                         const Tensor& gains = {}) {
      const Tensor& gradient = values.at(gradients_.at(value));
      errors.push_back(
          gradient.shape() == values.at(value).shape()
              ? squared_effect(quant::with_gains(gradient, quant::inverse_gains(gains)),
                               channels_first, change)
              : NAN);
    };
    for (const Trial& trial : trials_) {
      Tensors inputs;
      for (const std::string& source : trial.sources) inputs.push_back(values.at(source));
      for (const auto& [i, result] : std::views::zip(trial.layers, trial.session->run(inputs))) {
        const float* exact = values.at(result_of(i)).values<float>().data();
        const float* rounded = result.values<float>().data();
        add(result_of(i), model_->network.layers[i].op.starts_with("Conv"),
            [=](size_t at) { return rounded[at] - exact[at]; });
      }
    }
    for (const std::string& tensor : activations_) {
      const quant::QuantParams& params = model_->encodings.params.at(tensor);
      const Tensor gains = quant::gains_of(model_->encodings.gains, tensor);
      const Tensor rounded = quant::with_gains(values.at(tensor), gains);
      const float* exact = rounded.values<float>().data();
      const quant::Bounds range{params.dequantize(0), params.dequantize(255)};
      add(
          tensor, values.at(tensor).rank() > 3,
          [exact, range, scale = params.scale](size_t at) {
            const float steps = (std::clamp(exact[at], range.low, range.high) - range.low) / scale;
            // Unlike a call of lround(), this is vectorised: a float this large has no fraction.
            constexpr float kWholeNumbers = 0x1p23F;
            return (steps + kWholeNumbers - kWholeNumbers) * scale + range.low - exact[at];
          },
          gains);
    }
    return errors;
  }

  FirstOrderErrors named(std::span<const double> errors) const {
    FirstOrderErrors all;
    const auto take = [&](auto& into, const auto& key) {
      if (std::isfinite(errors.front())) into[key] = errors.front();
      errors = errors.subspan(1);
    };
    for (const Trial& trial : trials_) {
      for (const size_t i : trial.layers) take(all.layers, std::pair(i, (*trial.plan)[i]));
    }
    for (const std::string& tensor : activations_) take(all.activations, tensor);
    return all;
  }

 private:
  const std::string& result_of(size_t layer) const {
    return model_->network.layers[layer].uses.front().node.outputs.front();
  }

  const formats::Prepared* model_;
  std::map<std::string, std::string> gradients_;
  std::vector<Trial> trials_;
  std::vector<std::string> activations_;
  std::vector<std::string> watched_;
  std::shared_ptr<const engine::Session> backward_;
  uint64_t hash_ = 0;
};

}  // namespace

FirstOrderErrors first_order_errors(const formats::Prepared& model,
                                    const eval::Evaluator& evaluator, const tasks::Metric& metric,
                                    std::span<const size_t> samples,
                                    std::span<const quant::Plan> plans,
                                    std::span<const std::string> activations) {
  const quant::Network& network = model.network;
  const tasks::Task& task = evaluator.task();
  // The backward pass takes a second copy of the weights.
  if (network.generates || is_large(network.model) || draws_noise(network.model) ||
      !task.recurrence.links.empty() || !task.rows.empty())
    return {};
  const double each = std::ranges::fold_left(model.encodings.workload.multiplies, 1.0, std::plus());
  const auto affordable = static_cast<size_t>(std::max(kLeastSamples, kCheapMultiplies / each));
  samples = samples.first(std::min(samples.size(), affordable));
  std::vector<Tensors> references;
  for (const size_t sample : samples) references.push_back(evaluator.float_outputs(sample));
  const std::vector<Tensors> directions = metric.directions(task, references);
  if (directions.empty()) return {};
  std::vector<std::string> outputs;
  for (size_t i = 0; i < directions.front().size(); ++i) {
    if (directions.front()[i].defined()) outputs.push_back(network.model.graph.outputs[i].name);
  }
  const FirstOrder pass(model, *evaluator.engines().analyser, outputs, plans, activations);
  if (pass.is_empty()) return {};

  std::vector<std::vector<double>> by_sample(samples.size());
  const auto compute = [&](size_t i) {
    Tensors feed = evaluator.data().feed(samples[i]);
    feed.append_range(directions[i] | std::views::filter(&Tensor::defined));
    return exec::Record{.tensors = {vector_tensor(pass.errors_on(feed))}};
  };
  const std::string name = text("gradients/{}/{}/{}/{}", metric.info().name, pass.name(),
                                exec::digest(samples), task.key());
  evaluator.executor().begin_stage("finding gradients", samples.size());
  try {
    evaluator.executor().map({.name = name,
                              .items = samples,
                              .compute = compute,
                              .take =
                                  [&](size_t i, const exec::Record& record) {
                                    by_sample[i] = exec::copied<double>(record.tensors.at(0));
                                  },
                              .key = [&](size_t i) { return text("{}/{}", name, i); },
                              .width = kSamplesAtOnce});
  } catch (const EngineError&) {
    return {};  // A size that was not known to be 1 may have been broadcast.
  }
  std::vector<double> sums(by_sample.front().size());
  for (const std::vector<double>& own : by_sample)
    std::ranges::transform(sums, own, sums.begin(), std::plus());
  return pass.named(sums);
}

}  // namespace onnxtune::tuning
