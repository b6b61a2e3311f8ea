#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/files.h"
#include "graph/graph.h"

// Everything here throws EngineError, with the engine's reason, when the engine refuses.

namespace onnxtune {

/// A loaded model. It may be run from several threads at once.
class Session {
 public:
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  /// An output that is not a numeric tensor comes back undefined.
  virtual Tensors run(const Tensors& feed) const = 0;
  /// The seconds that one run takes, as a mean over `repeats`.
  virtual double time(const Tensors& feed, size_t repeats) const = 0;
};

/// Loads a session when it is first used, so that it takes no memory until then.
class DeferredSession final : public Session {
 public:
  explicit DeferredSession(std::function<std::unique_ptr<Session>()> load)
      : load_(std::move(load)) {}
  Tensors run(const Tensors& feed) const override { return loaded().run(feed); }
  double time(const Tensors& feed, size_t repeats) const override {
    return loaded().time(feed, repeats);
  }

  /// Frees it until it is next used. Nothing may be running in it.
  void unload() const { session_.reset(); }

 private:
  const Session& loaded() const {
    const std::scoped_lock lock(mutex_);
    if (!session_) session_ = load_();
    return *session_;
  }

  std::function<std::unique_ptr<Session>()> load_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<Session> session_;
};

struct NodeTime {
  std::string name;  ///< In the graph that really runs.
  double seconds = 0;
};

class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// Such as "ONNX Runtime 1.24.2".
  virtual std::string description() const = 0;

  /// With the options that a user gets by default, but for the number of threads.
  virtual std::unique_ptr<Session> load(const Model& model, int threads) const = 0;
  virtual std::unique_ptr<Session> load(const fs::path& path, int threads) const = 0;

  /// The graph that really runs, after the engine's own rewrites.
  virtual Model optimized(const Model& model) const = 0;
  /// The time of each node that has no body, in the order in which they first run.
  virtual std::vector<NodeTime> profile(const Model& model, const Tensors& feed,
                                        int threads) const = 0;
};

/// `spec` is "ort". Throws InputError for any other.
std::unique_ptr<Engine> make_engine(std::string_view spec);

}  // namespace onnxtune
