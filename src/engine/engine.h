#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "engine/package.h"
#include "exec/warnings.h"
#include "onnxtune/options.h"
#include "onnxtune/results/common.h"

// Everything here throws EngineError, with the engine's reason, when the engine refuses.

namespace onnxtune::engine {

struct Runs {
  Tensors outputs;              ///< Of the last run. See containers.h for sequences.
  std::vector<double> seconds;  ///< Of each run, by the clock of the process that computes.
};

/// A loaded model. It may be run from several threads at once.
class Session {
 public:
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  /// `count` is at least 1.
  virtual Runs repeat(const Tensors& feed, size_t count) const = 0;
  /// The same in a process of its own, which is stopped after `seconds`, so that a crash, a hang or
  /// a stray write costs only this call. Only for an engine that `mutates_kernels`.
  virtual Runs repeat_isolated(const Tensors& /*feed*/, size_t /*count*/,
                               double /*seconds*/) const {
    throw engine_error("this engine cannot isolate a run");
  }
  /// Only for a model whose package had none.
  virtual std::optional<Signature> signature() const { return std::nullopt; }
  /// Only on an engine that `assigns_nodes`.
  virtual std::optional<results::Assignment> assignment() const { return std::nullopt; }

  Tensors run(const Tensors& feed) const { return repeat(feed, 1).outputs; }
  /// The seconds that one run takes, as a mean over `repeats`.
  double time(const Tensors& feed, size_t repeats) const;
};

/// Loads a session when it is first used, so that it takes no memory until then.
class DeferredSession final : public Session {
 public:
  explicit DeferredSession(std::function<std::unique_ptr<Session>()> load)
      : load_(std::move(load)) {}
  Runs repeat(const Tensors& feed, size_t count) const override {
    return loaded().repeat(feed, count);
  }
  std::optional<results::Assignment> assignment() const override { return loaded().assignment(); }

  void load() const { loaded(); }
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
  std::string op;  ///< Empty if the engine does not say.
};

struct EngineTraits {
  std::string name;  ///< Such as "ort"; for exec:, that of the engine at the far end.
  std::string version;
  std::string description;  ///< For people, with the settings: "ONNX Runtime 1.24.2".
  std::string cpu;          ///< What it computes on; empty if that is not known.
  std::vector<ModelKind> takes;
  size_t parallel = SIZE_MAX;  ///< How many instances of it may work at once.
  bool true_halves = false;    ///< fp16 arithmetic is not done in float32.
  bool stock = false;          ///< ONNX Runtime in this process, as a user gets it by default.
  bool mutates_kernels = false;
  bool emulated = false;       ///< It is slow, and its times say nothing of the device's.
  bool assigns_nodes = false;  ///< It may leave some nodes to the CPU, and says which.

  bool can_take(ModelKind kind) const { return std::ranges::contains(takes, kind); }
};

/// Throws InputError, saying what to do instead.
void require_kind(const EngineTraits& traits, ModelKind kind);

/// A place in a kernel that can have one kind of fault.
struct FaultSite {
  std::string kernel;
  Mutation kind = Mutation::kArithmetic;
  std::vector<std::string> layers;   ///< The node that it computes, in each call of the kernel.
  std::vector<std::string> changes;  ///< Each variant of the fault, in words.
};

/// The loops that an engine compiles a model to.
struct Kernels {
  std::map<std::string, std::vector<std::string>> layers;  ///< The nodes in each kernel.
  std::vector<FaultSite> sites;
};

struct KernelFault {
  size_t site = 0;
  size_t change = 0;
};

class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  virtual const EngineTraits& traits() const = 0;

  virtual std::unique_ptr<Session> open(const Package& package, int threads) const = 0;
  virtual std::unique_ptr<Session> load(const graph::Model& model, int threads) const {
    return open(package_of(model), threads);
  }
  /// An ONNX file.
  virtual std::unique_ptr<Session> load(const fs::path& path, int threads) const {
    return open(package_of(graph::load_model(path)), threads);
  }

  /// What open() takes back as ModelKind::kCompiled, for an engine that takes that kind.
  virtual Bytes compile(const Package& package, int threads) const = 0;

  /// These two are for an engine that `mutates_kernels`.
  virtual Kernels kernels(const Package& /*package*/) const { return {}; }
  /// As compile(), with that fault or none. Nothing if the fault gives no code, or the same code.
  virtual std::optional<Bytes> mutate(const Package& /*package*/,
                                      std::optional<KernelFault> /*fault*/) const {
    return std::nullopt;
  }

  /// The graph that really runs, after the engine's own rewrites. Only a stock engine shows them.
  virtual graph::Model optimized(const graph::Model& model) const { return model; }
  /// The time of each node that has no body, in the order in which they first run; or nothing.
  virtual std::vector<NodeTime> profile(const graph::Model& model, const Tensors& feed,
                                        int threads) const = 0;
};

struct EngineRequest {
  std::string spec;          ///< As for --engine; empty for "ort".
  std::string compile_args;  ///< As for --compile-args.
  /// Gets what the engine says as it works. May be called from any thread.
  std::function<void(std::string_view)> log;
};

/// For an engine that runs in worker processes.
struct WorkerLimits {
  size_t count = 1;
  std::optional<double> timeout;  ///< As CommonOptions::engine_timeout.
};

/// Throws InputError for a bad spec. `warnings` must outlive the engine and its sessions.
std::shared_ptr<const Engine> make_engine(const EngineRequest& request, const WorkerLimits& limits,
                                          exec::Warnings& warnings);

/// Runs the adapters of engines that name no other. Call it before any work.
void set_default_python(const fs::path& python);

/// ONNX Runtime with default options.
std::shared_ptr<const Engine> stock_engine();

}  // namespace onnxtune::engine
