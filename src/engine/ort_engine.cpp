#include <onnxruntime_cxx_api.h>

#include <chrono>
#include <regex>

#include "base/json.h"
#include "engine/engine.h"
#include "graph/load.h"
#include "graph/save.h"

namespace onnxtune {
namespace {

Ort::Env& environment() {
  // Failures reach the user as exceptions; the runtime's own log would repeat them. It is never
  // destroyed, since sessions may outlive other statics.
  static auto* const env = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "onnxtune");
  return *env;
}

/// Drops the runtime's source locations and C++ signatures.
std::string plain_reason(const std::string& message) {
  static const std::regex noise(R"(\S+\.(cc|h):\d+ (.{0,400}?\)( const)? )?)");
  return std::regex_replace(message.substr(0, 2000), noise, "");
}

template <typename Work>
auto guarded(std::string_view action, const Work& work) {
  try {
    return work();
  } catch (const Ort::Exception& error) {
    throw engine_error("ONNX Runtime cannot {} the model: {}", action, plain_reason(error.what()));
  }
}

/// The value borrows the tensor's memory, which the runtime only reads.
Ort::Value borrow(const Tensor& tensor) {
  static const Ort::MemoryInfo memory =
      Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(memory, const_cast<char*>(tensor.bytes().data()),
                                  tensor.bytes().size(), tensor.shape().data(), tensor.rank(),
                                  static_cast<ONNXTensorElementDataType>(tensor.type()));
}

std::vector<Ort::Value> borrow(const Tensors& tensors) {
  std::vector<Ort::Value> values;
  for (const Tensor& tensor : tensors) values.push_back(borrow(tensor));
  return values;
}

/// `feed` is kept alive too, because an output may be one of the inputs.
Tensor adopt(Ort::Value value, const Tensors& feed) {
  if (!value.IsTensor() || !value.HasValue()) return {};
  const auto info = value.GetTensorTypeAndShapeInfo();
  const auto type = static_cast<DataType>(info.GetElementType());
  if (element_size(type) == 0) return {};
  const std::string_view bytes(static_cast<const char*>(value.GetTensorRawData()),
                               info.GetElementCount() * element_size(type));
  return {type,
          info.GetShape(),
          {bytes, std::make_shared<std::pair<Ort::Value, Tensors>>(std::move(value), feed)}};
}

Ort::SessionOptions session_options(int threads) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads);
  // Idle workers that spin would slow down the session that is timed next.
  options.AddConfigEntry("session.force_spinning_stop", "1");
  return options;
}

Ort::Session open_in_memory(const Skeleton& skeleton, Ort::SessionOptions options) {
  if (!skeleton.names.empty()) {
    options.AddExternalInitializers(skeleton.names, borrow(skeleton.constants));
  }
  Ort::Session session(environment(), skeleton.encoded.data(), skeleton.encoded.size(), options);
  // The runtime has made its own form of most weights.
  for (const Tensor& constant : skeleton.constants) constant.release_pages();
  return session;
}

class OrtSession final : public Session {
 public:
  OrtSession(Ort::Session session, Tensors constants)
      : constants_(std::move(constants)),
        session_(std::move(session)),
        input_names_(session_.GetInputNames()),
        output_names_(session_.GetOutputNames()) {
    for (const std::string& name : input_names_) inputs_.push_back(name.c_str());
    for (const std::string& name : output_names_) outputs_.push_back(name.c_str());
  }

  Tensors run(const Tensors& feed) const override {
    return guarded("run", [&] {
      Tensors results;
      for (Ort::Value& value : call(borrow(feed))) results.push_back(adopt(std::move(value), feed));
      return results;
    });
  }

  double time(const Tensors& feed, size_t repeats) const override {
    return guarded("run", [&] {
      const std::vector<Ort::Value> values = borrow(feed);
      const auto start = std::chrono::steady_clock::now();
      for (size_t i = 0; i < repeats; ++i) call(values);
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      return elapsed.count() / static_cast<double>(repeats);
    });
  }

  fs::path end_profiling() const {
    return session_.EndProfilingAllocated(Ort::AllocatorWithDefaultOptions()).get();
  }

 private:
  std::vector<Ort::Value> call(const std::vector<Ort::Value>& values) const {
    ensure(values.size() == inputs_.size(), "one tensor for each input");
    return session_.Run(Ort::RunOptions{nullptr}, inputs_.data(), values.data(), values.size(),
                        outputs_.data(), outputs_.size());
  }

  Tensors constants_;             ///< The session may borrow these.
  mutable Ort::Session session_;  ///< Run is thread-safe, but not declared const.
  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
  std::vector<const char*> inputs_;
  std::vector<const char*> outputs_;
};

/// Each node's least total in any one run, which leaves out warming up and interruptions.
std::vector<NodeTime> read_profile(const fs::path& path) {
  const Json events = Json::parse(read_file(path).view, nullptr, /*allow_exceptions=*/false);
  if (!events.is_array()) throw engine_error("ONNX Runtime wrote a profile that is not JSON");
  constexpr std::string_view kSuffix = "_kernel_time";
  std::vector<NodeTime> nodes;
  std::map<std::string, double> this_run;
  for (const Json& event : events) {
    std::string name = event.value("name", "");
    if (name == "model_run") {
      for (NodeTime& node : nodes)
        node.seconds = std::min(node.seconds, std::exchange(this_run[node.name], 0));
    }
    const std::string op = event.value("/args/op_name"_json_pointer, "");
    if (!name.ends_with(kSuffix) || op == "If" || op == "Loop" || op == "Scan") continue;
    name.resize(name.size() - kSuffix.size());
    if (name.starts_with("fused ")) name.erase(0, 6);
    if (!this_run.contains(name)) nodes.push_back({name, INFINITY});
    this_run[name] += event.value("dur", 0.0) / 1e6;
  }
  // The runtime stops recording after a million events, perhaps within the first run.
  for (NodeTime& node : nodes) {
    if (std::isinf(node.seconds)) node.seconds = this_run[node.name];
  }
  return nodes;
}

class OrtEngine final : public Engine {
 public:
  std::string description() const override { return "ONNX Runtime " + Ort::GetVersionString(); }

  std::unique_ptr<Session> load(const Model& model, int threads) const override {
    const Skeleton skeleton = to_skeleton(model);
    return guarded("load", [&] {
      return std::make_unique<OrtSession>(open_in_memory(skeleton, session_options(threads)),
                                          skeleton.constants);
    });
  }

  std::unique_ptr<Session> load(const fs::path& path, int threads) const override {
    return guarded("load", [&] {
      return std::make_unique<OrtSession>(
          Ort::Session(environment(), path.c_str(), session_options(threads)), Tensors{});
    });
  }

  Model optimized(const Model& model) const override {
    const TempFolder folder;
    const fs::path path = folder.path() / "optimized.onnx";
    guarded("load", [&] {
      Ort::SessionOptions options = session_options(1);
      options.SetOptimizedModelFilePath(path.c_str());
      open_in_memory(to_skeleton(model), std::move(options));
    });
    return load_model(path).model;
  }

  std::vector<NodeTime> profile(const Model& model, const Tensors& feed,
                                int threads) const override {
    const TempFolder folder;
    const Skeleton skeleton = to_skeleton(model);
    return read_profile(guarded("load", [&] {
      Ort::SessionOptions options = session_options(threads);
      options.EnableProfiling((folder.path() / "profile").c_str());
      const OrtSession session(open_in_memory(skeleton, std::move(options)), skeleton.constants);
      session.time(feed, 5);
      return session.end_profiling();
    }));
  }
};

}  // namespace

std::unique_ptr<Engine> make_engine(std::string_view spec) {
  if (spec != "ort") throw input_error("--engine: '{}' is not known; the engine is ort", spec);
  return std::make_unique<OrtEngine>();
}

}  // namespace onnxtune
