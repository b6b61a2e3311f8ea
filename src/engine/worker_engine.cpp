#include "engine/worker_pool.h"

namespace onnxtune::engine {
namespace {

/// Repeats are asked for in chunks of about this long, so that a lost worker costs little.
constexpr double kChunkSeconds = 1;
constexpr double kLargestChunk = 10'000;
constexpr double kFirstRunPatience = 300;
constexpr double kLeastRunPatience = 30;
/// An isolated run gets at most this share of the user's timeout, so that its worker outlasts it.
constexpr double kIsolatedShare = 0.8;

class WorkerSession final : public Session {
 public:
  WorkerSession(std::shared_ptr<WorkerPool> pool, const Package& package, int threads)
      : pool_(std::move(pool)), own_signature_(!package.signature) {
    model_ = pool_->load(package, threads, [&](const Message& reply) {
      const auto known = package.signature ? package.signature : signature_in(reply.header);
      if (!known) throw PeerFailure("did not say what the model's inputs and outputs are");
      signature_ = *known;
      assignment_ = assignment_in(reply.header);
    });
  }

  std::optional<results::Assignment> assignment() const override { return assignment_; }

  std::optional<Signature> signature() const override {
    return own_signature_ ? std::optional(signature_) : std::nullopt;
  }

  Runs repeat(const Tensors& feed, size_t count) const override {
    Runs runs;
    while (runs.seconds.size() < count) {
      const double last = last_seconds_;
      const double fitting = last > 0 ? std::clamp(kChunkSeconds / last, 1.0, kLargestChunk) : 1;
      Runs chunk =
          run_chunk(feed, std::min(count - runs.seconds.size(), static_cast<size_t>(fitting)));
      last_seconds_ = chunk.seconds.back();
      slowest_ = std::max(slowest_.load(), std::ranges::max(chunk.seconds));
      runs.seconds.append_range(chunk.seconds);
      runs.outputs = std::move(chunk.outputs);
    }
    check_types(runs.outputs);
    return runs;
  }

  Runs repeat_isolated(const Tensors& feed, size_t count, double seconds) const override {
    if (const std::optional<double> timeout = pool_->timeout())
      seconds = std::min(seconds, kIsolatedShare * *timeout);
    Runs runs = run_chunk(feed, count, seconds);
    check_types(runs.outputs);
    return runs;
  }

 private:
  Runs run_chunk(const Tensors& feed, size_t count, std::optional<double> isolated = {}) const {
    Message request{.header = {{"op", "run"}, {"model", model_->id}, {"repeats", count}}};
    put_tensors(request, feed, signature_.inputs);
    const double slowest = slowest_;
    double patience = slowest > 0 ? kLeastRunPatience + 20 * slowest : kFirstRunPatience;
    if (isolated) {
      request.header["isolated"] = *isolated;
      patience = kLeastRunPatience + *isolated;
    }
    Runs runs;
    pool_->ask(request, model_, patience, [&](const Message& reply) {
      runs = {tensors_in(reply), reply.header.at("seconds").get<std::vector<double>>()};
      if (runs.seconds.size() != count || std::ranges::min(runs.seconds) < 0)
        throw PeerFailure("did not give a time for each run");
    });
    // A coarse clock may give 0 for a small model, and callers divide by the time.
    for (double& seconds : runs.seconds) seconds = std::max(seconds, 1e-9);
    return runs;
  }

  void check_types(const Tensors& outputs) const {
    const std::string& engine = pool_->traits().description;
    if (outputs.size() != signature_.outputs.size()) {
      throw engine_error("{} gave {} for a model that has {}", engine,
                         counted(outputs.size(), "output"), signature_.outputs.size());
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const ValueInfo& declared = signature_.outputs[i];
      if (element_bits(declared.type) == 0 || outputs[i].type() == declared.type) continue;
      throw engine_error("{} gave {} for the output '{}', which is {}", engine,
                         outputs[i].defined() ? to_string(outputs[i].type()) : "no tensor",
                         declared.name, to_string(declared.type));
    }
  }

  std::shared_ptr<WorkerPool> pool_;
  std::shared_ptr<const WorkerModel> model_;
  Signature signature_;
  bool own_signature_;
  std::optional<results::Assignment> assignment_;
  mutable std::atomic<double> last_seconds_ = 0;
  mutable std::atomic<double> slowest_ = 0;
};

class WorkerEngine final : public Engine {
 public:
  WorkerEngine(WorkerLaunch launch, exec::Warnings& warnings)
      : pool_(std::make_shared<WorkerPool>(std::move(launch), warnings)) {}

  const EngineTraits& traits() const override { return pool_->traits(); }

  std::unique_ptr<Session> open(const Package& package, int threads) const override {
    require_kind(traits(), package.kind);
    return std::make_unique<WorkerSession>(pool_, package, threads);
  }

  Bytes compile(const Package& package, int threads) const override {
    require_kind(traits(), package.kind);
    Message request{.header = {{"op", "compile"}, {"threads", threads}}};
    put_package(request, package);
    Bytes compiled;
    pool_->ask(request, nullptr, WorkerPool::kLoadPatience, [&](const Message& reply) {
      if (reply.blobs.size() != 1) throw PeerFailure("did not send the compiled model as one blob");
      compiled = reply.blobs.front();
    });
    return compiled;
  }

  Kernels kernels(const Package& package) const override {
    Message request{.header = {{"op", "kernels"}}};
    put_package(request, package);
    Kernels found;
    pool_->ask(request, nullptr, WorkerPool::kLoadPatience,
               [&](const Message& reply) { found = kernels_in(reply.header); });
    return found;
  }

  std::optional<Bytes> mutate(const Package& package,
                              std::optional<KernelFault> fault) const override {
    Message request{.header = {{"op", "mutate"}}};
    if (fault) request.header.update({{"site", fault->site}, {"change", fault->change}});
    put_package(request, package);
    std::optional<Bytes> compiled;
    pool_->ask(request, nullptr, WorkerPool::kLoadPatience, [&](const Message& reply) {
      if (!reply.blobs.empty()) compiled = reply.blobs.front();
    });
    return compiled;
  }

  std::vector<NodeTime> profile(const graph::Model& model, const Tensors& feed,
                                int threads) const override {
    Message request{.header = {{"op", "profile"}, {"threads", threads}}};
    put_package(request, package_of(model));
    put_tensors(request, feed, model.graph.inputs);
    std::vector<NodeTime> nodes;
    pool_->ask(request, nullptr, WorkerPool::kLoadPatience, [&](const Message& reply) {
      nodes.clear();
      for (const Json& node : reply.header.value("nodes", Json::array()))
        nodes.push_back({node.at("name"), node.at("seconds")});
    });
    return nodes;
  }

 private:
  std::shared_ptr<WorkerPool> pool_;
};

}  // namespace

std::shared_ptr<const Engine> worker_engine(WorkerLaunch launch, exec::Warnings& warnings) {
  return std::make_shared<WorkerEngine>(std::move(launch), warnings);
}

}  // namespace onnxtune::engine
