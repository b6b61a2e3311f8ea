#include "api/generating_model.h"

#include <chrono>

#include "base/hash.h"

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

Signature generator_signature(const SourceModel& source) {
  if (!source.driver()->has_encoder())
    return {source.inputs(), source.judged_part(source.tidied()).graph.outputs};
  return {source.inputs(),
          {{"generated", DataType::kInt64, std::vector<Dim>{{.size = kComparedTokens}}}}};
}

std::unique_ptr<engine::Session> load_generator(const SourceModel& source,
                                                const engine::Engine& engine, int threads) {
  return std::make_unique<GeneratedOutput>(source.load(engine, threads));
}

std::optional<std::string> generated_text(const SourceModel& source, const Tensors& outputs) {
  const pipeline::Driver* driver = source.driver();
  if (!driver || !driver->has_encoder() || !driver->decoder()) return std::nullopt;
  const std::span<const int64_t> tokens = outputs.front().values<int64_t>();
  return driver->decoder()({tokens.begin(), std::ranges::find(tokens, -1)});
}

void compare_as_generator(diffing::DiffModel& model, const SourceModel& source,
                          const DataOptions& options) {
  model.signature = generator_signature(source);
  model.model = nullptr;
  model.load = std::bind_front(load_generator, std::cref(source));
  if (!source.driver()->has_encoder()) return;
  model.hash = hash_name(hash_bytes(model.hash + source.text_rules_hash(options)));
  if (!source.driver()->decoder()) return;
  model.transcribe = [&source](const Tensors& outputs) {
    return generated_text(source, outputs).value_or("");
  };
}

}  // namespace onnxtune::api
