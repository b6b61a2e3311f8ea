#include "diff/kernel_mutants.h"

#include <ranges>

#include "base/hash.h"
#include "base/indices.h"
#include "diff/turns.h"
#include "engine/compiled_file.h"
#include "graph/graph.h"

namespace onnxtune::diffing {
namespace {

/// A mutant has hung after this many seconds, plus this many times the original's time.
constexpr double kLeastHangSeconds = 3;
constexpr double kHangFactor = 20;
constexpr double kOriginalPatience = 300;

class IsolatedSession final : public engine::Session {
 public:
  IsolatedSession(std::unique_ptr<engine::Session> loaded,
                  std::function<double(const Tensors&)> patience)
      : loaded_(std::move(loaded)), patience_(std::move(patience)) {}

  engine::Runs repeat(const Tensors& feed, size_t count) const override {
    return loaded_->repeat_isolated(feed, count, patience_(feed) * static_cast<double>(count));
  }

 private:
  std::unique_ptr<engine::Session> loaded_;
  std::function<double(const Tensors&)> patience_;
};

/// The first of the site's layers that may be mutated; empty if there is none.
std::string chosen_layer(const engine::FaultSite& site, const std::set<std::string>& chosen) {
  const auto found = std::ranges::find_if(site.layers, [&](const std::string& layer) {
    return chosen.empty() || chosen.contains(layer);
  });
  return found == site.layers.end() ? "" : *found;
}

}  // namespace

KernelMutator::KernelMutator(const DiffModel& original, const DiffEngine& engine)
    : original_(&original), engine_(&engine), package_(engine::package_of(*original.model)) {
  if (!engine.instance) throw engine_error("{}", engine.error);
  if (!engine.instance->traits().mutates_kernels) {
    throw input_error(
        "{} cannot put faults in its kernels; @level kernel needs tvm, on a CPU and "
        "without rpc=",
        engine.instance->traits().description);
  }
}

void KernelMutator::make_mutants(const MutateOptions& options, uint64_t seed,
                                 const exec::Deadline& deadline,
                                 const std::function<void(const KernelMutant&)>& take) const {
  const graph::Graph& graph = original_->model->graph;
  const std::set<std::string> chosen = nodes_at(graph, options.at);
  const engine::Engine& compiler = *engine_->instance;
  const engine::Kernels kernels =
      about(original_->name, [&] { return compiler.kernels(package_); });

  Random random(hash_bytes("kernel mutants", seed));
  std::vector<KindQueue> queues;
  for (const Mutation kind : chosen_kinds(options)) {
    std::vector<size_t>& places = queues.emplace_back(kind, indices(kernels.sites.size())).places;
    std::erase_if(places, [&](size_t place) {
      return kernels.sites[place].kind != kind ||
             chosen_layer(kernels.sites[place], chosen).empty();
    });
    shuffle(places, random.next());
  }
  take_turns(std::move(queues), options.count, random, deadline, [&](Mutation kind, size_t place) {
    const engine::FaultSite& site = kernels.sites[place];
    std::vector<size_t> changes = indices(site.changes.size());
    shuffle(changes, random.next());
    for (const size_t change : changes) {
      const std::optional<Bytes> compiled =
          about(original_->name, [&] { return compiler.mutate(package_, {{place, change}}); });
      if (!compiled) continue;
      const std::string name = chosen_layer(site, chosen);
      const auto node = std::ranges::find(graph.nodes, name, &graph::Node::name);
      take({{kind, name, name, node == graph.nodes.end() ? "" : node->op, site.changes[change]},
            *compiled,
            site.kernel,
            kernels.layers.at(site.kernel)});
      return true;
    }
    return false;
  });
}

DiffModel KernelMutator::as_model(const KernelMutant& mutant) const {
  DiffModel model = *original_;
  model.hash = hash_name(hash_bytes(mutant.compiled.view));
  model.kind = engine::ModelKind::kCompiled;
  model.load = [this, compiled = mutant.compiled](const engine::Engine&, int) {
    return std::make_unique<IsolatedSession>(open(compiled),
                                             std::bind_front(&KernelMutator::patience_for, this));
  };
  model.is_mutant = true;
  return model;
}

std::unique_ptr<engine::Session> KernelMutator::open(const Bytes& compiled) const {
  const engine::CompiledModel model{.signature = engine::signature_of(*original_->model),
                                    .contents = compiled};
  return engine_->instance->open(model.package(), engine_->threads);
}

double KernelMutator::patience_for(const Tensors& feed) const {
  const std::vector<Shape> shapes(std::from_range, std::views::transform(feed, &Tensor::shape));
  const std::scoped_lock lock(mutex_);
  if (const auto known = patience_.find(shapes); known != patience_.end()) return known->second;
  if (!without_fault_) {
    const std::optional<Bytes> compiled = engine_->instance->mutate(package_, std::nullopt);
    if (!compiled) throw engine_error("{} gave no code for the original", engine_->name);
    without_fault_ = open(*compiled);
  }
  const double seconds = without_fault_->repeat_isolated(feed, 1, kOriginalPatience).seconds.back();
  return patience_[shapes] = kLeastHangSeconds + kHangFactor * seconds;
}

}  // namespace onnxtune::diffing
