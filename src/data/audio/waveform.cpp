// A whole clip's samples, as wav2vec2 takes them.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/audio/audio_processor.h"

namespace onnxtune::data {
namespace {

void standardize_sound(std::span<float> sound) {
  const auto count = static_cast<double>(sound.size());
  const double mean = std::accumulate(sound.begin(), sound.end(), 0.0) / count;
  double squares = 0;
  for (const float value : sound) squares += (value - mean) * (value - mean);
  const double deviation = std::sqrt(squares / count + 1e-7);
  for (float& value : sound) value = static_cast<float>((value - mean) / deviation);
}

/// Its fields are the padded waveform, and its length without the padding.
class WaveformProcessor final : public AudioProcessor {
 public:
  explicit WaveformProcessor(const AudioModel& model)
      : AudioProcessor(model, model.rate(kSpeechRate)),
        normalizes_(model.flag("do_normalize", model.extractor().starts_with("Wav2Vec2"))),
        masks_padding_(model.has(AudioModel::Use::kMask) ||
                       model.flag("return_attention_mask", false)) {}

  std::optional<size_t> longest() const override { return model().waveform_length(); }

  Tensors to_fields(std::span<const float> clip) const override {
    std::vector<float> sound(longest().value_or(clip.size()), model().padding_value());
    std::ranges::copy(clip, sound.begin());
    if (normalizes_)
      standardize_sound(std::span(sound).first(masks_padding_ ? clip.size() : sound.size()));
    const Shape shape = model().waveform_shape(1, sound.size());
    return {convert(Tensor(shape, std::move(sound)), model().sound().type),
            scalar<uint64_t>(clip.size())};
  }

  Tensors to_feed(const Tensors& fields) const override {
    Tensors feed(model().inputs().size(), fields[0]);
    for (size_t i = 0; i < feed.size(); ++i) {
      if (model().use(i) == AudioModel::Use::kRate) feed[i] = model().rate_feed(i, rate());
      if (model().use(i) != AudioModel::Use::kMask) continue;
      std::vector<int64_t> mask(fields[1].values<uint64_t>()[0], 1);
      mask.resize(fields[0].size());
      const Shape shape{1, std::ssize(mask)};
      feed[i] = convert(Tensor(shape, std::move(mask)), model().inputs()[i].type);
    }
    return feed;
  }

 private:
  bool normalizes_;
  bool masks_padding_;
};

}  // namespace

std::shared_ptr<const AudioProcessor> waveform_processor(const AudioModel& model) {
  return std::make_shared<WaveformProcessor>(model);
}

}  // namespace onnxtune::data
