#include "data/audio/audio_model.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "data/model_config.h"
#include "data/state_names.h"

namespace onnxtune::data {
namespace {

AudioModel::Use audio_use(const ValueInfo& input) {
  using enum AudioModel::Use;
  const std::string name = lower_case(input.name);
  const Shape sizes = input.sizes();
  if (element_size(input.type) == 0 || !input.dims)
    throw unfit_for_audio(input, "it is not an array of known rank");
  if (name.contains("mask") && sizes.size() == 2) return kMask;
  if ((name == "sr" || name.contains("rate")) && (sizes.empty() || sizes == Shape{1})) return kRate;
  if (!is_floating(input.type))
    throw unfit_for_audio(input, "it is not sound, a mask, a sampling rate or state");
  return is_named_as_state(input) ? kState : kSound;
}

}  // namespace

InputError unfit_for_audio(const ValueInfo& input, std::string_view cause) {
  return input_error(
      "audio cannot fill the input '{}', which is {}: {}; give the samples as arrays", input.name,
      describe(input), cause);
}

AudioModel::AudioModel(std::span<const ValueInfo> inputs, const fs::path& model_config)
    : inputs_(inputs.begin(), inputs.end()) {
  for (const ValueInfo& input : inputs) {
    const Use found = audio_use(input);
    if (found == Use::kSound && has(Use::kSound))
      throw unfit_for_audio(input, text("'{}' may take the sound as well", sound().name));
    uses_.push_back(found);
  }
  if (!has(Use::kSound)) throw input_error("the model has no input of floats for the sound");
  if (const Shape sizes = sound().sizes(); sizes.size() > 1 && sizes[0] > 1)
    throw unfit_for_audio(sound(), "clips run one at a time");
  if (!model_config.empty())
    config_file_ = model_file_near(model_config, "preprocessor_config.json");
  if (!config_file_.empty()) config_ = read_config_object(config_file_);
}

bool AudioModel::has(Use use) const { return std::ranges::contains(uses_, use); }

size_t AudioModel::sound_index() const {
  return std::ranges::find(uses_, Use::kSound) - uses_.begin();
}

bool AudioModel::takes_waveform() const {
  const Shape sizes = sound().sizes();
  const bool is_mono = sizes.size() == 3 && sizes[1] == 1;
  return (sizes.size() == 1 || sizes.size() == 2 || is_mono) &&
         count("feature_size").value_or(1) == 1;
}

Shape AudioModel::waveform_shape(size_t rows, size_t length) const {
  Shape shape(sound().sizes().size(), 1);
  shape.front() = static_cast<int64_t>(rows);
  shape.back() = static_cast<int64_t>(length);
  return shape;
}

std::optional<size_t> AudioModel::waveform_length() const {
  const int64_t length = sound().sizes().back();
  return length > 0 ? std::optional<size_t>(length) : std::nullopt;
}

std::string AudioModel::extractor() const {
  const Json name = config_.value("feature_extractor_type", Json());
  return name.is_string() ? name.get<std::string>() : "";
}

std::optional<size_t> AudioModel::count(const char* key) const {
  constexpr double kLargest = 1e6;
  const Json value = config_.value(key, Json());
  if (value.is_null()) return std::nullopt;
  if (!value.is_number() || value < 1 || value > kLargest)
    throw input_error(R"({}: "{}" must be from 1 to a million)", config_file_.string(), key);
  return value.get<size_t>();
}

bool AudioModel::flag(const char* key, bool fallback) const {
  const Json value = config_.value(key, Json(fallback));
  if (!value.is_boolean())
    throw input_error(R"({}: "{}" must be true or false)", config_file_.string(), key);
  return value.get<bool>();
}

float AudioModel::padding_value() const {
  const Json value = config_.value("padding_value", Json());
  return value.is_number() ? value.get<float>() : 0;
}

size_t AudioModel::rate(size_t usual) const {
  if (const std::optional<size_t> given = count("sampling_rate")) return *given;
  if (has(Use::kRate)) return usual;
  throw input_error(
      "the model's sampling rate is not known; give @model-config a preprocessor_config.json, such "
      R"(as {{"sampling_rate": 16000}})");
}

Tensor AudioModel::rate_feed(size_t input, size_t rate) const {
  return convert(scalar(static_cast<int64_t>(rate)), inputs_[input].type)
      .reshaped(inputs_[input].sizes());
}

uint64_t AudioModel::hash() const {
  uint64_t hash = hash_bytes(to_text(config_));
  for (const ValueInfo& input : inputs_) hash = hash_bytes(input.name + describe(input), hash);
  return hash;
}

}  // namespace onnxtune::data
