#include "engine/ort_engine.h"

#include <onnxruntime_cxx_api.h>

#include <chrono>
#include <regex>

#include "base/cpu.h"
#include "base/tensor.h"
#include "engine/containers.h"
#include "engine/ort_options.h"
#include "engine/ort_profile.h"
#include "graph/save.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune::engine {
namespace {

// Between our tensors and ONNX Runtime's. Numbers are not copied. These throw Ort::Exception.

Ort::Value ort_value(const Tensor& tensor) {
  const auto type = static_cast<ONNXTensorElementDataType>(tensor.type());
  if (tensor.type() == DataType::kString) {
    Ort::Value value = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(),
                                                tensor.shape().data(), tensor.rank(), type);
    size_t index = 0;
    for (const std::string& element : strings_of(tensor))
      element.copy(value.GetResizedStringTensorElementBuffer(index++, element.size()),
                   element.size());
    return value;
  }
  static const Ort::MemoryInfo memory =
      Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(memory, const_cast<char*>(tensor.bytes().data()),
                                  tensor.bytes().size(), tensor.shape().data(), tensor.rank(),
                                  type);
}

/// The values borrow the tensors' memory, which the runtime only reads.
std::vector<Ort::Value> borrow(const Tensors& tensors) {
  std::vector<Ort::Value> values;
  for (const Tensor& tensor : tensors) values.push_back(ort_value(tensor));
  return values;
}

/// Undefined for a value that is no tensor. `feed` is kept alive too, because an output may be one
/// of the inputs.
Tensor adopt(Ort::Value value, const Tensors& feed) {
  if (!value.IsTensor() || !value.HasValue()) return {};
  const auto info = value.GetTensorTypeAndShapeInfo();
  const auto type = static_cast<DataType>(info.GetElementType());
  if (type == DataType::kString) {
    std::vector<std::string> strings;
    for (size_t i = 0; i < info.GetElementCount(); ++i)
      strings.push_back(value.GetStringTensorElement(i));
    return string_tensor(info.GetShape(), strings);
  }
  if (element_bits(type) == 0) return {};
  const std::string_view bytes(static_cast<const char*>(value.GetTensorRawData()),
                               (info.GetElementCount() * element_bits(type) + 7) / 8);
  return {type,
          info.GetShape(),
          {bytes, std::make_shared<std::pair<Ort::Value, Tensors>>(std::move(value), feed)}};
}

ONNXType kind_of(const Ort::Value& value) {
  ONNXType kind = ONNX_TYPE_UNKNOWN;
  if (value.HasValue()) Ort::ThrowOnError(Ort::GetApi().GetValueType(value, &kind));
  return kind;
}

/// As adopt(), with a map as its values, and a sequence packed.
Tensor adopt_packed(Ort::Value value, const Tensors& feed) {
  Ort::AllocatorWithDefaultOptions allocator;
  if (kind_of(value) == ONNX_TYPE_MAP) return adopt(value.GetValue(1, allocator), feed);
  if (kind_of(value) != ONNX_TYPE_SEQUENCE) return adopt(std::move(value), feed);
  Tensors elements;
  bool of_maps = false;
  for (size_t i = 0, count = value.GetCount(); i < count; ++i) {
    Ort::Value element = value.GetValue(static_cast<int>(i), allocator);
    of_maps = kind_of(element) == ONNX_TYPE_MAP;
    elements.push_back(adopt_packed(std::move(element), feed));
  }
  return of_maps ? packed_maps(elements) : packed_sequence(elements);
}

/// Inner values that were made outputs. They may be fed back, so they are never packed.
std::set<std::string> untyped_outputs(const graph::Graph& graph) {
  std::set<std::string> names;
  for (const ValueInfo& output : graph.outputs) {
    if (output.type == DataType::kUndefined && !output.is_container) names.insert(output.name);
  }
  return names;
}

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

Ort::Session open_in_memory(const graph::Skeleton& skeleton, Ort::SessionOptions options) {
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
  OrtSession(Ort::Session session, Tensors constants, std::set<std::string> untyped = {})
      : constants_(std::move(constants)),
        untyped_(std::move(untyped)),
        session_(std::move(session)),
        input_names_(session_.GetInputNames()),
        output_names_(session_.GetOutputNames()) {
    for (const std::string& name : input_names_) inputs_.push_back(name.c_str());
    for (const std::string& name : output_names_) outputs_.push_back(name.c_str());
  }

  Runs repeat(const Tensors& feed, size_t count) const override {
    return guarded("run", [&] {
      const std::vector<Ort::Value> values = borrow(feed);
      std::vector<Ort::Value> results;
      Runs runs;
      for (size_t i = 0; i < count; ++i) {
        const auto start = std::chrono::steady_clock::now();
        results.clear();  // So that the next run has their memory, as it would in a user's loop.
        results = call(values);
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
        runs.seconds.push_back(elapsed.count());
      }
      for (size_t i = 0; i < results.size(); ++i) {
        const auto take = untyped_.contains(output_names_[i]) ? adopt : adopt_packed;
        runs.outputs.push_back(take(std::move(results[i]), feed));
      }
      return runs;
    });
  }

  fs::path end_profiling() const {
    return session_.EndProfilingAllocated(Ort::AllocatorWithDefaultOptions()).get();
  }

 private:
  std::vector<Ort::Value> call(const std::vector<Ort::Value>& values) const {
    if (values.size() != inputs_.size())
      throw engine_error("the model takes {}, not {}", counted(inputs_.size(), "input"),
                         values.size());
    return session_.Run(Ort::RunOptions{nullptr}, inputs_.data(), values.data(), values.size(),
                        outputs_.data(), outputs_.size());
  }

  Tensors constants_;  ///< The session may borrow these.
  std::set<std::string> untyped_;
  mutable Ort::Session session_;  ///< Run is thread-safe, but not declared const.
  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
  std::vector<const char*> inputs_;
  std::vector<const char*> outputs_;
};

class OrtEngine final : public Engine {
 public:
  OrtEngine(OrtSettings settings, std::function<void(std::string_view)> log)
      : settings_(std::move(settings)),
        log_(std::move(log)),
        traits_{.name = "ort",
                .version = Ort::GetVersionString(),
                .description = "ONNX Runtime " + Ort::GetVersionString(),
                .cpu = cpu_field("model name"),
                .takes = {ModelKind::kOnnx, ModelKind::kCompiled},
                .true_halves = settings_.provider == "CUDA" || settings_.provider == "Tensorrt",
                .stock = settings_.shown.empty()} {
    if (!traits_.stock) traits_.description += text(" ({})", join(settings_.shown));
  }

  const EngineTraits& traits() const override { return traits_; }

  std::unique_ptr<Session> load(const graph::Model& model, int threads) const override {
    const graph::Skeleton skeleton = to_skeleton(rewritten(model));
    return guarded("load", [&] {
      const std::set<std::string> inner = untyped_outputs(model.graph);
      Ort::SessionOptions chosen = options(threads);
      // Dozens of a model's parts are loaded at once, and an arena of each would keep its peak.
      if (!inner.empty()) chosen.DisableCpuMemArena();
      return std::make_unique<OrtSession>(open_in_memory(skeleton, std::move(chosen)),
                                          skeleton.constants, inner);
    });
  }

  std::unique_ptr<Session> load(const fs::path& path, int threads) const override {
    // Even if it is to be rewritten, the file itself must load as a user loads it.
    auto session = guarded("load", [&] {
      return std::make_unique<OrtSession>(
          Ort::Session(environment(), path.c_str(), options(threads)), Tensors{});
    });
    if (!settings_.rewrite) return session;
    session.reset();
    return load(graph::load_model(path).model, threads);
  }

  std::unique_ptr<Session> open(const Package& package, int threads) const override {
    return guarded("load", [&] {
      Ort::SessionOptions chosen = options(threads);
      if (package.kind == ModelKind::kCompiled) chosen.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
      return std::make_unique<OrtSession>(open_package(package, chosen), Tensors{});
    });
  }

  Bytes compile(const Package& package, int threads) const override {
    const TempFolder folder;
    const fs::path path = folder.path() / "optimized.onnx";
    guarded("compile", [&] {
      Ort::SessionOptions chosen = options(threads);
      chosen.SetOptimizedModelFilePath(path.c_str());
      open_package(package, chosen);
    });
    if (package.files.size() == 1) return read_file(path);
    // What the runtime saved may still refer to the weights files.
    const auto provide = [&](const fs::path& name) {
      const auto file = std::ranges::find(package.files, name.string(), &PackedFile::name);
      if (file != package.files.end()) write_atomically(folder.path() / name, file->contents.view);
    };
    return Bytes::own(serialize(graph::load_model(path, provide).model));
  }

  graph::Model optimized(const graph::Model& model) const override {
    const TempFolder folder;
    const fs::path path = folder.path() / "optimized.onnx";
    guarded("load", [&] {
      Ort::SessionOptions chosen = options(1);
      chosen.SetOptimizedModelFilePath(path.c_str());
      open_in_memory(to_skeleton(rewritten(model)), std::move(chosen));
    });
    return graph::load_model(path).model;
  }

  std::vector<NodeTime> profile(const graph::Model& model, const Tensors& feed,
                                int threads) const override {
    const TempFolder folder;
    const graph::Skeleton skeleton = to_skeleton(with_plain_names(rewritten(model)));
    return read_profile(guarded("load", [&] {
      Ort::SessionOptions chosen = options(threads);
      chosen.EnableProfiling((folder.path() / "profile").c_str());
      const OrtSession session(open_in_memory(skeleton, std::move(chosen)), skeleton.constants);
      session.time(feed, 5);
      return session.end_profiling();
    }));
  }

 private:
  graph::Model rewritten(const graph::Model& model) const {
    return settings_.rewrite ? settings_.rewrite(model) : model;
  }

  Ort::SessionOptions options(int threads) const {
    Ort::SessionOptions chosen = session_options(settings_, threads);
    if (!log_) return chosen;
    const auto relay = [](void* engine, OrtLoggingLevel, const char*, const char*, const char*,
                          const char* message) {
      static_cast<const OrtEngine*>(engine)->log_(text("{}\n", message));
    };
    chosen.SetLogSeverityLevel(ORT_LOGGING_LEVEL_INFO);
    Ort::ThrowOnError(
        Ort::GetApi().SetUserLoggingFunction(chosen, relay, const_cast<OrtEngine*>(this)));
    return chosen;
  }

  static Ort::Session open_package(const Package& package, const Ort::SessionOptions& chosen) {
    if (package.files.size() == 1) {
      const std::string_view model = package.files.front().contents.view;
      return {environment(), model.data(), model.size(), chosen};
    }
    const TempFolder folder;
    return {environment(), unpack(package, folder.path()).c_str(), chosen};
  }

  OrtSettings settings_;
  std::function<void(std::string_view)> log_;
  EngineTraits traits_;
};

}  // namespace

std::shared_ptr<const Engine> ort_engine(OrtSettings settings,
                                         std::function<void(std::string_view)> log) {
  environment();  // Providers log through it as they are set up.
  return std::make_shared<OrtEngine>(std::move(settings), std::move(log));
}

}  // namespace onnxtune::engine

namespace onnxtune {

std::string onnxruntime_version() { return Ort::GetVersionString(); }

}  // namespace onnxtune
