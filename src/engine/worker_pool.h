#pragma once

#include <condition_variable>
#include <list>

#include "base/process.h"
#include "engine/protocol.h"
#include "engine/secrets.h"

namespace onnxtune::engine {

struct WorkerLaunch {
  std::string name;  ///< For messages: "the openvino worker".
  /// Gets the worker's own folder, which is removed after it however we end.
  std::function<std::vector<std::string>(const fs::path&)> command;
  std::string compile_args;
  std::function<void(std::string_view)> log;
  Secrets secrets;  ///< Taken out of all that it says.
  /// Seconds to wait for its first answer.
  double start_patience = 10;
  WorkerLimits limits;
};

/// A model that workers load when they first need it, and unload once this is gone.
struct WorkerModel {
  size_t id = 0;
  Package package;
  int threads = 1;
};

/// Workers that all run one command, each serving one request at a time. One that breaks off the
/// conversation is replaced and the request is sent again, a bounded number of times. Thread-safe.
class WorkerPool {
 public:
  /// Takes a good reply apart. It throws as the readers in protocol.h do, for a bad one.
  using Accept = std::function<void(const Message&)>;

  /// Starts the first worker.
  WorkerPool(WorkerLaunch launch, exec::Warnings& warnings);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  const EngineTraits& traits() const { return traits_; }
  /// The user's, which replaces every patience.
  std::optional<double> timeout() const { return launch_.limits.timeout; }

  /// Loads it in one worker, so that a refusal comes now.
  std::shared_ptr<const WorkerModel> load(Package package, int threads, const Accept& accept);

  /// `patience` is in seconds, unless the user set a timeout. `model` may be null.
  void ask(const Message& request, const std::shared_ptr<const WorkerModel>& model, double patience,
           const Accept& accept);

  static constexpr double kLoadPatience = 600;

 private:
  struct Worker {
    std::optional<TempFolder> scratch;
    std::optional<ChildProcess> process;  ///< Empty until it is needed, and after a failure.
    MessageReader reader;
    std::map<size_t, std::weak_ptr<const WorkerModel>> loaded;
    bool busy = false;
  };
  /// `stretch` grows with each try, and multiplies the time that an answer may take.
  using Talk = std::function<void(Worker&, double stretch)>;

  void with_worker(size_t wanted_model, const Talk& talk);
  Worker& acquire(size_t wanted_model);
  void release(Worker& worker);
  void start(Worker& worker, double stretch);
  void unload_unused(Worker& worker, double stretch);
  Message load_in(Worker& worker, const std::shared_ptr<const WorkerModel>& model, double stretch);
  Message exchange(Worker& worker, const Message& request, double patience) const;
  /// Throws EngineDown if no try is left.
  void replace(Worker& worker, const std::string& how, int attempt);

  WorkerLaunch launch_;
  exec::Warnings* warnings_;
  EngineTraits traits_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::list<Worker> workers_;
  size_t limit_ = 1;
  size_t restarts_ = 0;
  std::atomic<size_t> last_id_ = 0;
};

/// An engine that runs on such a pool. The first worker is started now.
std::shared_ptr<const Engine> worker_engine(WorkerLaunch launch, exec::Warnings& warnings);

}  // namespace onnxtune::engine
