#include "quant/calibrate.h"

#include <mutex>

#include "quant/patches.h"
#include "quant/ranges.h"
#include "quant/regions.h"

namespace onnxtune {
namespace {

/// Patches are summed after this many samples, in sample order.
constexpr size_t kWave = 16;
constexpr size_t kMaxPatchesPerSample = 256;

/// Enough rows in all to pin down a Gram matrix of that width.
size_t patches_per_sample(const WeightLayout& layout, size_t samples) {
  const size_t rows = std::clamp<size_t>(32 * layout.columns, 2048, 16384);
  return std::min((rows + samples - 1) / samples, kMaxPatchesPerSample);
}

/// The widest blocks with which all Gram matrices fit in 512 MiB.
size_t gram_width(const Network& network) {
  const auto values = [&](size_t width) {
    size_t total = 0;
    for (const Layer& layer : network.layers) {
      const WeightLayout& layout = layer.layout;
      if (layer.observable)
        total += layout.groups * layout.columns * std::min(layout.columns, width);
    }
    return total;
  };
  size_t width = InputMoments::kMaxBlockWidth;
  while (width > 64 && values(width) > size_t{1} << 27U) width /= 2;
  return width;
}

class Calibrator {
 public:
  Calibrator(const Network& network, const Dataset& data, const Engine& engine,
             const std::set<std::string>& also)
      : network_(&network), data_(&data), statistics_(no_statistics(network)) {
    for (const std::string& name : quantizable_tensors(network)) watched_[name].histogram.emplace();
    for (const std::string& name : also) watched_[name].histogram.emplace();
    const size_t width = gram_width(network);
    for (size_t i = 0; i < network.layers.size(); ++i) {
      if (!network.layers[i].observable) continue;
      watched_[node_of(i).input(0)];
      statistics_.moments[i].emplace(network.layers[i].layout, width);
    }
    std::vector<std::string> names;
    for (auto& [name, tensor] : watched_) {
      tensor.output = names.size();
      names.push_back(name);
    }
    if (!names.empty()) session_ = engine.load(expose(network.model, names), 1);
  }

  void add_wave(std::span<const size_t> samples, Context& context) {
    if (!session_) return;
    std::vector<std::vector<Patches>> patches(samples.size());
    context.run_steps(samples.size(), [&](size_t i) { patches[i] = observe(samples[i]); });
    context.parallel_for(network_->layers.size(), [&](size_t i) {
      // Later layers are the wider ones, so they start first.
      const size_t layer = network_->layers.size() - 1 - i;
      std::optional<InputMoments>& moments = statistics_.moments[layer];
      if (!moments) return;
      std::vector<float> rows;
      for (std::vector<Patches>& of_sample : patches) {
        const Patches own = std::move(of_sample[layer]);
        rows.insert(rows.end(), own.values.begin(), own.values.end());
        statistics_.workload.multiplies[layer] +=
            per_sample(own.positions * network_->layers[layer].weight.size());
      }
      moments->add(std::move(rows));
    });
  }

  Statistics finish(Calibration method, Context& context) && {
    for (const auto& [name, tensor] : watched_) {
      statistics_.workload.values[name] = per_sample(tensor.values);
      if (!tensor.histogram) continue;
      statistics_.grids[name] =
          choose_grid(*tensor.histogram, method, known_bounds(*network_, name));
      if (tensor.histogram->all_zero()) statistics_.dead.push_back(name);
    }
    warn_of_dead_tensors(statistics_, context);
    for (std::optional<InputMoments>& moments : statistics_.moments) {
      if (moments && !moments->usable()) moments.reset();
    }
    return std::move(statistics_);
  }

 private:
  struct Watched {
    size_t output = 0;
    size_t values = 0;
    std::optional<Histogram> histogram;
    std::mutex mutex;
  };

  const Node& node_of(size_t layer) const {
    return network_->model.graph.nodes[network_->layers[layer].nodes.front()];
  }

  size_t sample_count() const { return data_->splits().calibration.size(); }

  std::vector<Patches> observe(size_t sample) {
    const Tensors values =
        about(data_->name(sample), [&] { return session_->run(data_->feed(sample)); });
    for (auto& [name, tensor] : watched_) {
      const std::scoped_lock lock(tensor.mutex);
      tensor.values += values[tensor.output].size();
      if (tensor.histogram) tensor.histogram->add(values[tensor.output].values<float>());
    }
    std::vector<Patches> patches(network_->layers.size());
    for (size_t i = 0; i < patches.size(); ++i) {
      const Layer& layer = network_->layers[i];
      if (!layer.observable) continue;
      Random random(sample * patches.size() + i);
      patches[i] = sample_patches(node_of(i), layer.weight.shape(), layer.layout,
                                  values[watched_.at(node_of(i).input(0)).output],
                                  patches_per_sample(layer.layout, sample_count()), random);
    }
    return patches;
  }

  double per_sample(size_t total) const {
    return static_cast<double>(total) / static_cast<double>(sample_count());
  }

  const Network* network_;
  const Dataset* data_;
  Statistics statistics_;
  std::map<std::string, Watched> watched_;
  std::unique_ptr<Session> session_;
};

}  // namespace

void warn_of_dead_tensors(const Statistics& statistics, Context& context) {
  for (const std::string& name : statistics.dead)
    context.warn(text("'{}' is zero on every calibration sample, so its range is unknown", name));
}

Statistics no_statistics(const Network& network) {
  return {.moments = std::vector<std::optional<InputMoments>>(network.layers.size()),
          .workload = {.multiplies = std::vector<double>(network.layers.size())}};
}

Statistics calibrate(const Network& network, const Dataset& data, const Engine& engine,
                     Context& context, const CalibrationOptions& options) {
  const std::span<const size_t> samples = data.splits().calibration;
  context.begin_stage("calibrating", samples.size());
  Calibrator calibrator(network, data, engine, options.also);
  for (size_t first = 0; first < samples.size(); first += kWave) {
    calibrator.add_wave(samples.subspan(first, std::min(kWave, samples.size() - first)), context);
  }
  return std::move(calibrator).finish(options.method, context);
}

}  // namespace onnxtune
