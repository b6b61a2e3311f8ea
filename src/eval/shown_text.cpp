#include "eval/shown_text.h"

namespace onnxtune::eval {

std::vector<ShownText> shown_texts(const Evaluator& evaluator, const engine::Session& float_session,
                                   const engine::Session& session,
                                   std::span<const tasks::ChangedSample> changed) {
  constexpr size_t kContinuedTexts = 4;
  const auto& transcribe = evaluator.task().transcribe;
  const pipeline::Driver* driver = evaluator.source().driver();
  if (!transcribe && (!driver || driver->has_encoder())) return {};
  std::vector<ShownText> texts(transcribe ? changed.size()
                                          : std::min(changed.size(), kContinuedTexts));
  evaluator.executor().parallel_for(texts.size(), [&](size_t i) {
    const size_t sample = changed[i].sample;
    if (transcribe) {
      texts[i] = {.reference = transcribe(evaluator.float_outputs(sample)),
                  .own = transcribe(evaluator.run(session, sample))};
      return;
    }
    const Tensors feed = evaluator.data().feed(sample);
    const auto [prompt, reference] = driver->continuation(float_session, feed);
    texts[i] = {prompt, reference, driver->continuation(session, feed).second};
  });
  return texts;
}

}  // namespace onnxtune::eval
