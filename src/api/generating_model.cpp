#include "api/generating_model.h"

#include <chrono>

namespace onnxtune::api {
namespace {

/// Texts are compared at one length, filled up with no token.
constexpr size_t kComparedTokens = 1024;

class GeneratedOutput final : public engine::Session {
 public:
  explicit GeneratedOutput(std::unique_ptr<engine::Session> driven) : driven_(std::move(driven)) {}

  engine::Runs repeat(const Tensors& feed, size_t count) const override {
    engine::Runs runs;
    while (runs.seconds.size() < count) {
      const auto start = std::chrono::steady_clock::now();
      runs.outputs = {driven_->run(feed).back()};
      runs.seconds.push_back(
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    if (Tensor& output = runs.outputs.front(); output.type() == DataType::kInt64) {
      std::vector<int64_t> tokens(std::from_range, output.values<int64_t>());
      tokens.resize(kComparedTokens, -1);
      output = vector_tensor(std::move(tokens));
    }
    return runs;
  }

 private:
  std::unique_ptr<engine::Session> driven_;
};

}  // namespace

void compare_as_generator(diffing::DiffModel& model, const SourceModel& source) {
  const pipeline::Driver& driver = *source.driver();
  ValueInfo output = source.tidied().graph.outputs.front();
  if (driver.has_encoder())
    output = {"generated", DataType::kInt64, std::vector<Dim>{{.size = kComparedTokens}}};
  model.signature = {source.inputs(), {output}};
  model.model = nullptr;
  model.load = [&source](const engine::Engine& engine,
                         int threads) -> std::unique_ptr<engine::Session> {
    return std::make_unique<GeneratedOutput>(source.load(engine, threads));
  };
  if (!driver.has_encoder() || !driver.decoder()) return;
  model.transcribe = [&driver](const Tensors& outputs) {
    const std::span<const int64_t> tokens = outputs.front().values<int64_t>();
    return driver.decoder()({tokens.begin(), std::ranges::find(tokens, -1)});
  };
}

}  // namespace onnxtune::api
