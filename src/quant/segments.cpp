#include "quant/segments.h"

#include "exec/executor.h"

namespace onnxtune::quant {
namespace {

constexpr size_t kSegments = 32;
constexpr size_t kMostSegmentWeights = size_t{64} << 20U;
constexpr size_t kMostSegmentSamples = 64;
constexpr size_t kSegmentPatches = 256;
/// Patches are summed after this many samples, in sample order.
constexpr size_t kSegmentWave = 4;

/// The node that multiplies by a layer, or else the first that reads it.
size_t home_of(const Layer& layer) {
  return layer.nodes.empty() ? layer.position : layer.nodes.front();
}

/// A sequence or an optional value cannot be fed to the next segment.
bool can_cross(const graph::Graph& graph, const graph::Wiring& wiring, const std::string& value) {
  const std::optional<size_t> producer = wiring.producer(value);
  return !producer || !graph.nodes[*producer].named(
                          {"SplitToSequence", "SequenceConstruct", "SequenceEmpty", "SequenceErase",
                           "SequenceInsert", "SequenceMap", "Optional", "Loop"});
}

/// Gathers the Hessians of one segment. Products of one input share theirs.
class SegmentStatistics {
 public:
  SegmentStatistics(const Network& network, const Segment& segment) : network_(&network) {
    for (size_t i = 0; i < network.layers.size(); ++i) {
      const Layer& layer = network.layers[i];
      if (!segment.holds(home_of(layer))) continue;
      std::optional<size_t>& source = layers_.emplace_back(i, std::nullopt).second;
      if (!layer.observable) continue;
      const std::vector<const Layer*> alike = products_of_input(network, layer);
      const auto shares = [&](const Source& other) {
        return std::ranges::contains(alike, other.layer);
      };
      source = std::ranges::find_if(sources_, shares) - sources_.begin();
      if (source == sources_.size()) sources_.push_back({&layer, Hessian(layer.layout)});
    }
  }

  void add_watched(std::vector<std::string>& names) const {
    for (const Source& source : sources_) {
      const std::string& input = node_of(*source.layer).input(0);
      if (!std::ranges::contains(names, input)) names.push_back(input);
    }
  }

  void add(std::span<const engine::Values> wave, size_t first, const exec::Executor& executor) {
    executor.parallel_for(sources_.size(), [&](size_t i) {
      auto& [layer, hessian, positions] = sources_[i];
      std::vector<float> rows;
      for (size_t sample = 0; sample < wave.size(); ++sample) {
        Random random((first + sample) * network_->model.graph.nodes.size() + home_of(*layer));
        const Patches patches =
            sample_patches(node_of(*layer), layer->weight.shape(), layer->layout,
                           wave[sample].at(node_of(*layer).input(0)), kSegmentPatches, random);
        rows.insert(rows.end(), patches.values.begin(), patches.values.end());
        positions += patches.positions;
      }
      hessian.add(std::move(rows));
    });
  }

  SegmentHessians finish(size_t samples, Workload& workload) const {
    SegmentHessians all;
    for (const auto& [layer, index] : layers_) {
      const Source* source = index ? &sources_[*index] : nullptr;
      all.emplace_back(layer, source && source->hessian.usable() ? &source->hessian : nullptr);
      if (!source) continue;
      workload.multiplies[layer] =
          static_cast<double>(source->positions * network_->layers[layer].weight.size()) /
          static_cast<double>(samples);
    }
    return all;
  }

 private:
  struct Source {
    const Layer* layer;
    Hessian hessian;
    size_t positions = 0;
  };

  const graph::Node& node_of(const Layer& layer) const {
    return network_->model.graph.nodes[layer.nodes.front()];
  }

  const Network* network_;
  std::vector<std::pair<size_t, std::optional<size_t>>> layers_;
  std::vector<Source> sources_;
};

}  // namespace

std::vector<Segment> segments_of(const Network& network, const graph::Graph& graph) {
  std::map<size_t, size_t> weights;
  size_t total = 0;
  for (const Layer& layer : network.layers) {
    weights[home_of(layer)] += layer.weight.size();
    total += layer.weight.size();
  }
  const size_t each = std::min(total / kSegments, kMostSegmentWeights);
  const graph::Wiring wiring(graph);
  std::vector<Segment> segments;
  size_t first = 0;
  size_t held = 0;
  std::string last_input;
  for (const auto& [node, size] : weights) {
    const bool shares_input =
        std::exchange(last_input, graph.nodes[node].input(0)) == graph.nodes[node].input(0);
    if (held > 0 && held + size > each && !shares_input) {
      std::vector<std::string> results = engine::crossing(graph, wiring, node);
      if (std::ranges::all_of(results,
                              std::bind_front(can_cross, std::cref(graph), std::cref(wiring)))) {
        segments.push_back({std::exchange(first, node), node, std::move(results)});
        held = 0;
      }
    }
    held += size;
  }
  segments.push_back({first, graph.nodes.size(), value_names(graph.outputs)});
  return segments;
}

Workload calibrate_by_segment(const Network& network, const data::Dataset& data,
                              const engine::Engine& engine, exec::Executor& executor,
                              const std::function<void(const SegmentHessians&)>& take) {
  graph::Model model = network.model;
  model.graph.outputs.clear();
  std::vector<engine::Values> states;
  for (const size_t sample : data.splits().calibration | std::views::take(kMostSegmentSamples))
    states.push_back(engine::input_values(model.graph, data.feed(sample)));

  Workload workload = no_statistics(network).workload;
  for (const Segment& segment : segments_of(network, model.graph)) {
    SegmentStatistics statistics(network, segment);
    std::vector<std::string> wanted = segment.results;
    statistics.add_watched(wanted);
    std::optional<engine::Part> part(std::in_place, model, engine::as_inputs(states.front()),
                                     wanted, engine);
    for (size_t first = 0; first < states.size(); first += kSegmentWave) {
      executor.deadline().throw_if_stopped();
      const auto wave =
          std::span(states).subspan(first, std::min(kSegmentWave, states.size() - first));
      executor.parallel_for(wave.size(), [&](size_t i) { wave[i] = part->run(wave[i]); });
      statistics.add(wave, first, executor);
      for (engine::Values& values : wave) {
        std::erase_if(values, [&](const auto& entry) {
          return !std::ranges::contains(segment.results, entry.first);
        });
      }
    }
    part.reset();
    take(statistics.finish(states.size(), workload));
  }
  return workload;
}

}  // namespace onnxtune::quant
