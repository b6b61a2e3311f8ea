#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "data/audio/audio_model.h"
#include "data/example.h"
#include "data/missing_values.h"
#include "data/processor.h"
#include "exec/warnings.h"

namespace onnxtune::data {

/// Prepares clips for one model. The costly work is in to_fields(), whose result is cached.
class AudioProcessor : public Processor {
 public:
  size_t rate() const { return rate_; }
  /// The most samples of a clip that the model takes, if there is a limit.
  virtual std::optional<size_t> longest() const { return std::nullopt; }
  /// to_feed() passes over any fields that are put after these.
  virtual Tensors to_fields(std::span<const float> clip) const = 0;
  /// Only for a model that has state.
  virtual Stream to_stream(std::span<const float> /*clip*/) const { return {}; }
  uint64_t hash() const override { return model_.hash(); }

 protected:
  AudioProcessor(AudioModel model, size_t rate) : model_(std::move(model)), rate_(rate) {}

  const AudioModel& model() const { return model_; }

 private:
  AudioModel model_;
  size_t rate_;
};

// Each throws InputError if the model does not fit.

/// As transformers' WhisperFeatureExtractor.
std::shared_ptr<const AudioProcessor> log_mel_processor(const AudioModel& model);

/// As transformers' Wav2Vec2FeatureExtractor.
std::shared_ptr<const AudioProcessor> waveform_processor(const AudioModel& model);

/// For a model that takes a frame and its own state at each step. A feed holds steps from all over
/// the clip, each with the state that `reference` has there; if that is null, with empty state.
std::shared_ptr<const AudioProcessor> stream_processor(const AudioModel& model,
                                                       const RunReference& reference,
                                                       exec::Warnings& warnings);

}  // namespace onnxtune::data
