// Whisper's features.

#include <algorithm>
#include <cmath>

#include "data/audio/audio_processor.h"
#include "data/audio/spectrum.h"

namespace onnxtune::data {
namespace {

constexpr int64_t kWhisperFrames = 3000;

/// Its field is [bands, frames], up to the first frame that holds only padding.
class LogMelProcessor final : public AudioProcessor {
 public:
  LogMelProcessor(const AudioModel& model, size_t bands)
      : AudioProcessor(model, model.count("sampling_rate").value_or(kSpeechRate)),
        scale_{rate(), model.count("n_fft").value_or(400), bands, /*highest=*/8000},
        hop_(model.count("hop_length").value_or(160)),
        length_(model.count("chunk_length").value_or(30) * rate()) {
    if (scale_.window < 2 || length_ < std::max(scale_.window, hop_) ||
        !model.sound().allows(feed_shape())) {
      throw unfit_for_audio(model.sound(),
                            text("its config gives features of {}", to_string(feed_shape())));
    }
  }

  std::optional<size_t> longest() const override { return length_; }

  Tensors to_fields(std::span<const float> clip) const override {
    const size_t frames = std::min(length_ / hop_, (clip.size() + scale_.window / 2) / hop_ + 2);
    const float padding = model().padding_value();
    // Frames are centred, and the padded clip is mirrored at its ends.
    const auto fill = [&](size_t number, std::span<float> frame) {
      const auto last = static_cast<int64_t>(length_) - 1;
      auto place = static_cast<int64_t>(number * hop_) - std::ssize(frame) / 2;
      for (float& value : frame) {
        const auto at = static_cast<size_t>(place > last ? 2 * last - place : std::abs(place));
        value = at < clip.size() ? clip[at] : padding;
        ++place;
      }
    };
    std::vector<float> values = mel_power(scale_, frames, fill);
    const float faintest = std::max(1e-8F * std::ranges::max(values), 1e-10F);
    for (float& value : values) value = (std::log10(std::max(value, faintest)) + 4) / 4;
    const Shape shape{static_cast<int64_t>(scale_.bands), static_cast<int64_t>(frames)};
    return {Tensor(shape, std::move(values))};
  }

  Tensors to_feed(const Tensors& fields) const override {
    const size_t kept = fields[0].dim(1);
    const size_t frames = length_ / hop_;
    std::vector<float> values;
    values.reserve(scale_.bands * frames);
    for (size_t band = 0; band < scale_.bands; ++band) {
      const std::span<const float> own = fields[0].values<float>().subspan(band * kept, kept);
      values.insert(values.end(), own.begin(), own.end());
      values.insert(values.end(), frames - kept, own.back());
    }
    return {convert(Tensor(feed_shape(), std::move(values)), model().sound().type)};
  }

 private:
  Shape feed_shape() const {
    return {1, static_cast<int64_t>(scale_.bands), static_cast<int64_t>(length_ / hop_)};
  }

  MelScale scale_;
  size_t hop_;
  size_t length_;  ///< In samples, once padded.
};

}  // namespace

std::shared_ptr<const AudioProcessor> log_mel_processor(const AudioModel& model) {
  const Shape sizes = model.sound().sizes();
  const std::string extractor = model.extractor();
  const bool has_whisper_shape =
      sizes.size() == 3 && (sizes[1] == 80 || sizes[1] == 128) && sizes[2] == kWhisperFrames;
  if (extractor.empty() && !has_whisper_shape) {
    throw unfit_for_audio(model.sound(),
                          "it is no waveform, and no preprocessor_config.json names its features");
  }
  if (!extractor.empty() && !extractor.starts_with("Whisper"))
    throw unfit_for_audio(model.sound(), text("the features of {} are not built in", extractor));
  for (const ValueInfo& input : model.inputs()) {
    if (&input != &model.sound())
      throw unfit_for_audio(input, "a model of log-mel features may have no other input");
  }
  return std::make_shared<LogMelProcessor>(
      model, model.count("feature_size").value_or(has_whisper_shape ? sizes[1] : 80));
}

}  // namespace onnxtune::data
