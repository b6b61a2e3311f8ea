#include "pipeline/seeded_engine.h"

#include "base/hash.h"
#include "graph/rewrite/fixed_noise.h"
#include "graph/wiring.h"

namespace onnxtune::pipeline {
namespace {

class SeededSession final : public engine::Session {
 public:
  SeededSession(const graph::Model& model, const engine::Engine& engine, int threads)
      : inner_(engine.load(model, threads)) {
    // A part of a model lacks the inputs that nothing reads, and must get the same seed.
    const graph::Wiring wiring(model.graph);
    for (const ValueInfo& input : model.graph.inputs)
      is_read_.push_back(!wiring.readers(input.name).empty());
  }

  engine::Runs repeat(const Tensors& feed, size_t count) const override {
    uint64_t hash = 0;
    for (size_t i = 0; i < feed.size(); ++i) {
      if (is_read_.at(i)) hash = hash_bytes(feed[i].bytes(), hash);
    }
    Tensors seeded = feed;
    seeded.push_back(scalar(static_cast<int64_t>(hash % graph::kNoiseSeeds)));
    return inner_->repeat(seeded, count);
  }
  std::optional<results::Assignment> assignment() const override { return inner_->assignment(); }

 private:
  std::unique_ptr<engine::Session> inner_;
  std::vector<bool> is_read_;
};

class SeededEngine final : public engine::Engine {
 public:
  explicit SeededEngine(std::shared_ptr<const engine::Engine> inner) : inner_(std::move(inner)) {}

  const engine::EngineTraits& traits() const override { return inner_->traits(); }

  std::unique_ptr<engine::Session> load(const graph::Model& model, int threads) const override {
    const std::optional<graph::Model> fixed = with_fixed_noise(model);
    if (!fixed) return inner_->load(model, threads);
    return std::make_unique<SeededSession>(*fixed, *inner_, threads);
  }

  std::unique_ptr<engine::Session> load(const fs::path& path, int threads) const override {
    inner_->load(path, threads);  // The file itself must load as a user loads it.
    return load(graph::load_model(path).model, threads);
  }

  std::unique_ptr<engine::Session> open(const engine::Package& package,
                                        int threads) const override {
    return inner_->open(package, threads);
  }
  Bytes compile(const engine::Package& package, int threads) const override {
    return inner_->compile(package, threads);
  }
  graph::Model optimized(const graph::Model& model) const override {
    return inner_->optimized(model);
  }
  std::vector<engine::NodeTime> profile(const graph::Model& model, const Tensors& feed,
                                        int threads) const override {
    return inner_->profile(model, feed, threads);
  }

 private:
  std::shared_ptr<const engine::Engine> inner_;
};

}  // namespace

std::shared_ptr<const engine::Engine> seeded_engine(std::shared_ptr<const engine::Engine> inner) {
  return std::make_shared<SeededEngine>(std::move(inner));
}

}  // namespace onnxtune::pipeline
