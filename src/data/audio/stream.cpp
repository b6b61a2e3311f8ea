// A clip in frames, for a model that carries state from one to the next.

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/indices.h"
#include "data/audio/audio_processor.h"

namespace onnxtune::data {
namespace {

/// Calibration and probes see only a sample's feed. One step from empty state would show them
/// nothing of the recurrent weights, and little of the clip.
constexpr size_t kStepsInFeed = 32;
/// The steps before each of those, that bring its state about.
constexpr int64_t kWarmingSteps = 16;
/// The usual step, for a model that is told the rate and leaves the rest open.
constexpr size_t kStepMilliseconds = 32;
/// A frame starts with the end of the one before, as this share of a step.
constexpr size_t kStepsPerContext = 8;

struct FrameSizes {
  size_t rate = 0;
  size_t hop = 0;    ///< New samples.
  size_t width = 0;  ///< With those that are repeated before them.
};

FrameSizes frame_sizes(const AudioModel& model, exec::Warnings& warnings) {
  const std::optional<size_t> hop = model.count("hop_length");
  const std::optional<size_t> width =
      model.waveform_length().or_else([&] { return model.count("win_length"); });
  if (hop) {
    if (*hop > width.value_or(*hop))
      throw unfit_for_audio(model.sound(), text("its config has steps of {} samples", *hop));
    return {model.rate(kSpeechRate), *hop, width.value_or(*hop)};
  }
  if (width) {
    const size_t power = std::bit_floor(*width);
    const size_t step = *width == power + power / kStepsPerContext ? power : *width;
    const bool is_narrowband = 1000 * step == kStepMilliseconds * kSpeechRate / 2;
    return {model.rate(is_narrowband ? kSpeechRate / 2 : kSpeechRate), step, *width};
  }
  if (!model.has(AudioModel::Use::kRate)) {
    throw input_error("the length of a step is not known, as input '{}' is {}; give @shape",
                      model.sound().name, describe(model.sound()));
  }
  const size_t rate = model.rate(kSpeechRate);
  const size_t step = std::max<size_t>(rate * kStepMilliseconds / 1000, 1);
  const size_t context = step / kStepsPerContext;
  warnings.warn(
      text("input '{}' leaves its length open, so each step gets {} new samples at {} Hz, after {} "
           "old ones; @shape sets another",
           model.sound().name, step, rate, context));
  return {rate, step, step + context};
}

size_t open_axes(const ValueInfo& input) {
  return std::ranges::count_if(input.sizes(), [](int64_t size) { return size < 0; });
}

/// Its fields are the feed.
class StreamProcessor final : public AudioProcessor {
 public:
  StreamProcessor(const AudioModel& model, const FrameSizes& sizes, RunReference reference)
      : AudioProcessor(model, sizes.rate), sizes_(sizes), reference_(std::move(reference)) {
    const Shape sound = model.sound().sizes();
    takes_batches_ = sound.size() > 1 && sound[0] < 0;
    for (size_t i = 0; i < model.inputs().size(); ++i) {
      const ValueInfo& input = model.inputs()[i];
      if (model.use(i) == AudioModel::Use::kMask)
        throw unfit_for_audio(input, "the steps of a stream have no padding to mask");
      if (model.use(i) != AudioModel::Use::kState) continue;
      if (open_axes(input) > 1)
        throw unfit_for_audio(input, "the size of its first state is not known");
      takes_batches_ = takes_batches_ && open_axes(input) == 1;
      states_.push_back(i);
    }
  }

  Tensors to_fields(std::span<const float> clip) const override {
    const std::vector<size_t> steps = steps_in_feed(clip);
    Tensors feed = empty_feed(steps.size());
    Tensor& sound = feed[model().sound_index()];
    for (int64_t shift = -kWarmingSteps; reference_ && shift < 0; ++shift) {
      sound = frames_of(clip, steps, shift);
      take_state(reference_(feed), feed);
    }
    sound = frames_of(clip, steps, 0);
    return feed;
  }

  Tensors to_feed(const Tensors& fields) const override {
    return {fields.begin(), fields.begin() + std::ssize(model().inputs())};
  }

  Stream to_stream(std::span<const float> clip) const override {
    Stream stream{.input = model().sound_index(),
                  .states = states_,
                  .first_feed = empty_feed(1),
                  .after_feed = frames_of(clip, steps_in_feed(clip), 1)};
    for (const size_t step : indices(count_steps(clip)))
      stream.frames.push_back(frames_of(clip, {&step, 1}, 0));
    stream.first_feed[stream.input] = stream.frames.front();
    return stream;
  }

 private:
  size_t count_steps(std::span<const float> clip) const {
    return (clip.size() + sizes_.hop - 1) / sizes_.hop;
  }

  /// Evenly spread.
  std::vector<size_t> steps_in_feed(std::span<const float> clip) const {
    const size_t all = count_steps(clip);
    std::vector<size_t> steps = indices(takes_batches_ ? std::min(all, kStepsInFeed) : 1);
    for (size_t& step : steps) step = (2 * step + 1) * all / (2 * steps.size());
    return steps;
  }

  /// A row for each of `steps`, `shift` steps later. Beyond the clip is silence.
  Tensor frames_of(std::span<const float> clip, std::span<const size_t> steps,
                   int64_t shift) const {
    const auto width = static_cast<int64_t>(sizes_.width);
    std::vector<float> values(steps.size() * sizes_.width);
    for (int64_t row = 0; row < std::ssize(steps); ++row) {
      const int64_t end =
          (static_cast<int64_t>(steps[row]) + shift + 1) * static_cast<int64_t>(sizes_.hop);
      const int64_t from = std::max<int64_t>(end - width, 0);
      const int64_t to = std::min<int64_t>(end, std::ssize(clip));
      if (from >= to) continue;
      std::ranges::copy(clip.subspan(from, to - from),
                        values.begin() + (row + 1) * width - (end - from));
    }
    return convert(Tensor(model().waveform_shape(steps.size(), sizes_.width), std::move(values)),
                   model().sound().type);
  }

  /// Without the sound.
  Tensors empty_feed(size_t rows) const {
    Tensors feed(model().inputs().size());
    for (size_t i = 0; i < feed.size(); ++i) {
      if (model().use(i) == AudioModel::Use::kRate) feed[i] = model().rate_feed(i, rate());
    }
    for (const size_t i : states_) {
      const ValueInfo& input = model().inputs()[i];
      Shape shape = input.sizes();
      std::ranges::replace_if(
          shape, [](int64_t size) { return size < 0; }, static_cast<int64_t>(rows));
      const size_t bytes = checked_byte_size(shape, element_size(input.type)).value_or(0);
      feed[i] = Tensor(input.type, std::move(shape), Bytes::own(std::string(bytes, '\0')));
    }
    return feed;
  }

  /// Outputs have no names here, so they are paired by shape, from the last. A wrong pair would
  /// mislead the search, but not the verdict on whole clips, which goes by the task's links.
  void take_state(Tensors outputs, Tensors& feed) const {
    for (const size_t input : std::views::reverse(states_)) {
      const auto found =
          std::ranges::find_last_if(outputs, [&](const Tensor& output) {
            return output.type() == feed[input].type() && output.shape() == feed[input].shape();
          }).begin();
      if (found == outputs.end())
        throw unfit_for_audio(model().inputs()[input], "no output gives that state back");
      feed[input] = found->detached();
      outputs.erase(found);
    }
  }

  FrameSizes sizes_;
  RunReference reference_;
  std::vector<size_t> states_;
  bool takes_batches_ = false;
};

}  // namespace

std::shared_ptr<const AudioProcessor> stream_processor(const AudioModel& model,
                                                       const RunReference& reference,
                                                       exec::Warnings& warnings) {
  if (!model.takes_waveform())
    throw unfit_for_audio(model.sound(), "a model with state must take a waveform");
  auto processor =
      std::make_shared<StreamProcessor>(model, frame_sizes(model, warnings), reference);
  if (!reference) {
    warnings.warn(
        "the model runs on some frames of each clip, from empty state; only tune and quantize feed "
        "state back over whole clips");
  }
  return processor;
}

}  // namespace onnxtune::data
