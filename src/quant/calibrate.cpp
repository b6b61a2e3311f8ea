#include "quant/calibrate.h"

#include <mutex>

#include "base/indices.h"
#include "exec/executor.h"
#include "exec/team.h"
#include "quant/ranges.h"
#include "quant/regions.h"

namespace onnxtune::quant {
namespace {

/// Patches are summed after this many samples, in sample order.
constexpr size_t kWave = 16;
constexpr size_t kMaxPatchesPerSample = 256;

/// One sample's patches are much alike, so even many of them cannot stand in for more samples.
constexpr size_t kMinHessianSamples = 64;
/// These are run once more, since gains must be known before any range is measured.
constexpr size_t kGainSamples = 48;

/// Enough patches to estimate a Hessian of that width.
size_t wanted_rows(const graph::WeightLayout& layout) {
  return std::clamp<size_t>(5 * layout.columns, 2048, 16384);
}

size_t patches_per_sample(const graph::WeightLayout& layout, size_t samples) {
  return std::min((wanted_rows(layout) + samples - 1) / samples, kMaxPatchesPerSample);
}

/// The widest blocks with which all Hessians fit in 512 MiB.
size_t gram_width(const Network& network) {
  const auto values = [&](size_t width) {
    size_t total = 0;
    for (const Layer& layer : network.layers) {
      const graph::WeightLayout& layout = layer.layout;
      if (layer.observable)
        total += layout.groups * layout.columns * std::min(layout.columns, width);
    }
    return total;
  };
  size_t width = Hessian::kMaxBlockWidth;
  while (width > 64 && values(width) > size_t{1} << 27U) width /= 2;
  return width;
}

/// Shares the layers out by the work of their Hessians and of rounding them, largest first.
std::vector<size_t> holders_of(const Network& network, size_t ranks) {
  const auto work = [&](size_t i) {
    const graph::WeightLayout& layout = network.layers[i].layout;
    return layout.groups * layout.columns * layout.columns *
           (wanted_rows(layout) + 8 * layout.rows);
  };
  std::vector<size_t> order = indices(network.layers.size());
  std::ranges::stable_sort(order, std::greater(), work);
  std::vector<size_t> loads(ranks);
  std::vector<size_t> holders(order.size());
  for (const size_t layer : order) {
    holders[layer] = std::ranges::min_element(loads) - loads.begin();
    loads[holders[layer]] += work(layer);
  }
  return holders;
}

/// Calls `work` with the positions in `samples` that fall to this rank, and returns them. Every
/// sample counts as a step.
std::vector<size_t> run_own_share(std::span<const size_t> samples,
                                  const std::function<void(size_t)>& work,
                                  exec::Executor& executor) {
  const exec::Team& team = executor.team();
  const std::vector<size_t> ranks = exec::assign_ranks(samples, team.size());
  std::vector<size_t> own = indices(samples.size());
  std::erase_if(own, [&](size_t i) { return ranks[i] != team.rank(); });
  executor.run_steps(own.size(), [&](size_t i) { work(own[i]); });
  for (size_t i = own.size(); i < samples.size(); ++i) executor.step();
  return own;
}

/// Sends each layer's patches, by sample and then layer, to its holder. Every rank learns their
/// numbers of positions.
void deal_patches(std::vector<std::vector<Patches>>& patches, std::span<const size_t> own,
                  std::span<const size_t> holders, exec::Team& team) {
  std::vector<exec::Records> parcels(team.size());
  for (size_t rank = 0; rank < team.size(); ++rank) {
    if (rank == team.rank()) continue;
    for (const size_t i : own) {
      exec::Record& record = parcels[rank].emplace_back(Json{{"sample", i}});
      for (size_t layer = 0; layer < holders.size(); ++layer) {
        record.fields["positions"].push_back(patches[i][layer].positions);
        if (holders[layer] == rank)
          record.tensors.push_back(exec::borrowed(patches[i][layer].values));
      }
    }
  }
  for (const exec::Records& received : team.deal("patches", parcels)) {
    for (const exec::Record& record : received) {
      std::vector<Patches>& of_sample = patches.at(record.fields.at("sample"));
      for (size_t layer = 0, next = 0; layer < holders.size(); ++layer) {
        of_sample.push_back({.positions = record.fields.at("positions").at(layer)});
        if (holders[layer] == team.rank())
          of_sample.back().values = exec::copied<float>(record.tensors.at(next++));
      }
    }
  }
}

class Calibrator {
 public:
  Calibrator(const Network& network, const data::Dataset& data, const engine::Engine& engine,
             const CalibrationOptions& options, size_t ranks)
      : network_(&network), data_(&data), statistics_(no_statistics(network)) {
    statistics_.holders = holders_of(network, ranks);

    for (const std::string& name : options.tensors) watched_[name].histogram.emplace();
    const size_t width = gram_width(network);
    for (size_t i = 0; i < network.layers.size(); ++i) {
      first_readers_.push_back(products_of_input(network, network.layers[i]).front() -
                               network.layers.data());
      if (!network.layers[i].observable) continue;
      watched_[node_of(i).input(0)];
      statistics_.hessians[i].emplace(network.layers[i].layout, width);
    }
    std::vector<std::string> names;
    for (auto& [name, tensor] : watched_) {
      tensor.output = names.size();
      names.push_back(name);
      // It stays an output: that decides what the engine fuses, and so the Hessians' last digits.
      if (!options.ranges) tensor.histogram.reset();
    }
    if (names.empty()) return;
    session_ = engine.load(expose(network.model, names), 1);
    hessian_samples_ = samples_for_hessians();
  }

  size_t hessian_samples() const { return hessian_samples_; }

  void equalise(std::span<const EqualisedGroup> groups, std::span<const size_t> samples,
                exec::Executor& executor) {
    std::map<std::string, Tensors> levels;
    for (const std::string& tensor : std::views::join(groups))
      levels[tensor].resize(samples.size());
    const auto measure = [&](size_t i) {
      const Tensors values = run(samples[i]);
      exec::Record record;
      for (const std::string& tensor : std::views::keys(levels))
        record.tensors.push_back(channel_levels(values[watched_.at(tensor).output]));
      return record;
    };
    executor.map({"channel levels", samples, measure, [&](size_t i, const exec::Record& record) {
                    for (const auto& [own, one] : std::views::zip(levels, record.tensors))
                      own.second[i] = one.detached();
                  }});
    for (const EqualisedGroup& group : groups)
      statistics_.gains.merge(choose_gains(*network_, group, levels));
  }

  void add_ranges(std::span<const size_t> samples, exec::Executor& executor) {
    if (session_) run_own_share(samples, [&](size_t i) { watch(samples[i]); }, executor);
  }

  void add_wave(std::span<const size_t> samples, exec::Executor& executor) {
    std::vector<std::vector<Patches>> patches(samples.size());
    exec::Team& team = executor.team();
    const std::vector<size_t> own =
        run_own_share(samples, [&](size_t i) { patches[i] = observe(samples[i]); }, executor);
    deal_patches(patches, own, statistics_.holders, team);
    executor.parallel_for(network_->layers.size(), [&](size_t i) {
      // Later layers are the wider ones, so they start first.
      const size_t layer = network_->layers.size() - 1 - i;
      std::optional<Hessian>& hessian = statistics_.hessians[layer];
      if (!hessian) return;
      std::vector<float> rows;
      for (std::vector<Patches>& of_sample : patches) {
        const Patches part = std::move(of_sample[layer]);
        rows.insert(rows.end(), part.values.begin(), part.values.end());
        statistics_.workload.multiplies[layer] +=
            per_sample(part.positions * network_->layers[layer].weight.size());
      }
      if (statistics_.holders[layer] == team.rank()) hessian->add(std::move(rows));
    });
  }

  Statistics finish(Calibration method, exec::Executor& executor) && {
    if (executor.team().size() > 1) merge_watched(executor.team());
    for (const auto& [name, tensor] : watched_) {
      statistics_.workload.values[name] = per_sample(tensor.values);
      if (!tensor.histogram) continue;
      RangeContext context{known_bounds(*network_, name), network_->target->activations.symmetric,
                           activation_after(network_->model.graph, network_->wiring, name)};
      statistics_.params[name] = choose_params(*tensor.histogram, method, context);
      context.bits = kWideBits;
      statistics_.wide_params[name] = choose_params(*tensor.histogram, method, context);
      if (tensor.histogram->all_zero()) statistics_.dead.push_back(name);
    }

    for (std::optional<Hessian>& hessian : statistics_.hessians) {
      if (hessian && !hessian->usable()) hessian.reset();
    }
    return std::move(statistics_);
  }

 private:
  struct Watched {
    size_t output = 0;
    std::atomic<size_t> values = 0;
    std::optional<Histogram> histogram;
    std::mutex mutex;
  };

  void merge_watched(exec::Team& team) {
    exec::Records own;
    for (const auto& [name, tensor] : watched_) {
      own.push_back(tensor.histogram ? tensor.histogram->record() : exec::Record());
      own.back().fields = tensor.values.load();
    }
    const std::vector<exec::Records> all = team.gather(text("{} histograms", own.size()), own);
    for (size_t rank = 0; rank < all.size(); ++rank) {
      if (rank == team.rank()) continue;
      for (auto& [name, tensor] : watched_) {
        const exec::Record& theirs = all[rank].at(tensor.output);
        tensor.values += theirs.fields.get<size_t>();
        if (tensor.histogram) tensor.histogram->merge(theirs);
      }
    }
  }

  const graph::Node& node_of(size_t layer) const {
    return network_->model.graph.nodes[network_->layers[layer].nodes.front()];
  }

  Tensors run(size_t sample) const {
    return about(data_->example(sample).name, [&] { return session_->run(data_->feed(sample)); });
  }

  Patches patches_of(size_t i, const Tensors& values, size_t limit, Random random) const {
    const Layer& layer = network_->layers[i];
    return sample_patches(node_of(i), layer.weight.shape(), layer.layout,
                          values[watched_.at(node_of(i).input(0)).output], limit, random);
  }

  /// What the layer with the fewest patches for its width needs, going by one sample.
  size_t samples_for_hessians() const {
    const data::Samples& all = data_->splits().calibration;
    const Tensors values = run(all.front());
    size_t needed = kMinHessianSamples;
    for (size_t i = 0; i < network_->layers.size(); ++i) {
      if (!network_->layers[i].observable) continue;
      const size_t each = std::clamp<size_t>(patches_of(i, values, 1, Random(0)).positions, 1,
                                             kMaxPatchesPerSample);
      needed = std::max(needed, wanted_rows(network_->layers[i].layout) / each);
    }
    return std::min(needed, all.size());
  }

  Tensors watch(size_t sample) {
    Tensors values = run(sample);
    for (auto& [name, tensor] : watched_) {
      if (!tensor.histogram) continue;
      const Tensor rounded = with_gains(values[tensor.output], gains_of(statistics_.gains, name));
      const std::scoped_lock lock(tensor.mutex);
      tensor.histogram->add(rounded.values<float>());
    }
    return values;
  }

  std::vector<Patches> observe(size_t sample) {
    const Tensors values = watch(sample);
    for (auto& [name, tensor] : watched_) tensor.values += values[tensor.output].size();
    std::vector<Patches> patches(network_->layers.size());
    for (size_t i = 0; i < patches.size(); ++i) {
      const Layer& layer = network_->layers[i];
      if (!layer.observable) continue;
      patches[i] = patches_of(i, values, patches_per_sample(layer.layout, hessian_samples_),
                              Random(sample * patches.size() + first_readers_[i]));
    }
    return patches;
  }

  double per_sample(size_t total) const {
    return static_cast<double>(total) / static_cast<double>(hessian_samples_);
  }

  const Network* network_;
  const data::Dataset* data_;
  Statistics statistics_;
  std::map<std::string, Watched> watched_;
  std::unique_ptr<engine::Session> session_;
  size_t hessian_samples_ = 0;
  /// Products of one input see the same patches, so that they smooth it alike.
  std::vector<size_t> first_readers_;
};

}  // namespace

void warn_of_dead_tensors(const Statistics& statistics, exec::Warnings& warnings) {
  for (const std::string& name : statistics.dead)
    warnings.warn(text("'{}' is zero on every calibration sample, so its range is unknown", name));
}

Statistics no_statistics(const Network& network) {
  return {.hessians = std::vector<std::optional<Hessian>>(network.layers.size()),
          .workload = {.multiplies = std::vector<double>(network.layers.size())},
          .holders = std::vector<size_t>(network.layers.size())};
}

Statistics calibrate(const Network& network, const data::Dataset& data,
                     const engine::Engine& engine, exec::Executor& executor,
                     const CalibrationOptions& options) {
  const std::span<const size_t> samples = data.splits().calibration;
  Calibrator calibrator(network, data, engine, options, executor.team().size());
  const size_t count = calibrator.hessian_samples();
  const std::vector groups =
      groups_to_equalise(network, options.ranges ? options.tensors : std::set<std::string>());
  const auto leveled = samples.first(groups.empty() ? 0 : std::min(kGainSamples, samples.size()));
  executor.begin_stage("calibrating", leveled.size() + (options.ranges ? samples.size() : count));
  if (!groups.empty()) calibrator.equalise(groups, leveled, executor);
  for (size_t first = 0; first < count; first += kWave)
    calibrator.add_wave(samples.subspan(first, std::min(kWave, count - first)), executor);
  if (options.ranges) calibrator.add_ranges(samples.subspan(count), executor);
  return std::move(calibrator).finish(options.method, executor);
}

}  // namespace onnxtune::quant
