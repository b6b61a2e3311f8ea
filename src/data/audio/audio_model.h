#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/files.h"
#include "base/json.h"
#include "base/value_info.h"

namespace onnxtune::data {

/// What a model's inputs and its preprocessor_config.json say of how it takes sound. Every member
/// throws InputError for what it cannot tell.
class AudioModel {
 public:
  enum class Use : std::uint8_t { kSound, kMask, kRate, kState };

  /// `model_config` may be empty.
  AudioModel(std::span<const ValueInfo> inputs, const fs::path& model_config);

  const std::vector<ValueInfo>& inputs() const { return inputs_; }
  Use use(size_t input) const { return uses_[input]; }
  bool has(Use use) const;
  /// The input that takes the sound.
  size_t sound_index() const;
  const ValueInfo& sound() const { return inputs_[sound_index()]; }
  /// Whether that takes samples, and not features made from them.
  bool takes_waveform() const;
  /// The shape in which it takes so many waveforms.
  Shape waveform_shape(size_t rows, size_t length) const;
  /// Nothing if the model leaves it open.
  std::optional<size_t> waveform_length() const;

  /// Empty if there is none.
  const fs::path& config_file() const { return config_file_; }
  /// Such as "WhisperFeatureExtractor"; empty if none is named.
  std::string extractor() const;
  std::optional<size_t> count(const char* key) const;
  bool flag(const char* key, bool fallback) const;
  float padding_value() const;
  /// The config's; or else `usual`, if the model has an input that is told the rate.
  size_t rate(size_t usual) const;

  /// The value of an input whose use is kRate.
  Tensor rate_feed(size_t input, size_t rate) const;
  /// Of the inputs and the config.
  uint64_t hash() const;

 private:
  std::vector<ValueInfo> inputs_;
  std::vector<Use> uses_;
  fs::path config_file_;
  Json config_ = Json::object();
};

/// The rate of nearly every speech model.
constexpr size_t kSpeechRate = 16'000;

/// The error for an input that audio files cannot fill.
InputError unfit_for_audio(const ValueInfo& input, std::string_view cause);

}  // namespace onnxtune::data
