#include "data/audio/clip.h"

#include <fcntl.h>
#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <numeric>

#include "base/error.h"

namespace onnxtune::data {
namespace {

/// One window of a speech model. wav2vec2 cannot run on less.
constexpr double kShortestSeconds = 0.025;
constexpr int kLowestRate = 1000;

class SoundFile {
 public:
  explicit SoundFile(const fs::path& path) {
    // Given a name, libsndfile would take any bytes for the format of its extension.
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) throw input_error("{}", system_error_text());
    static std::mutex mutex;  // libsndfile keeps the cause of a failure in a global.
    const std::scoped_lock lock(mutex);
    file_.reset(sf_open_fd(descriptor, SFM_READ, &info_, SF_TRUE));
    if (!file_) throw input_error("is damaged, or is not WAV, FLAC, Ogg or MP3 audio");
    if (info_.samplerate < kLowestRate)
      throw input_error("has {} samples a second, which is too few for sound", info_.samplerate);
  }

  double rate() const { return info_.samplerate; }
  double seconds() const { return static_cast<double>(info_.frames) / rate(); }

  /// In blocks, as a header may claim any length. Stops soon after `most` samples.
  std::vector<float> read_mono(double most) const {
    constexpr sf_count_t kBlock = 4096;
    const auto channels = static_cast<size_t>(info_.channels);
    std::vector<float> block(kBlock * channels);
    std::vector<float> mono;
    while (static_cast<double>(mono.size()) < most) {
      const sf_count_t frames = sf_readf_float(file_.get(), block.data(), kBlock);
      if (frames <= 0) break;
      if (channels == 1) {
        mono.insert(mono.end(), block.begin(), block.begin() + frames);
        continue;
      }
      for (sf_count_t i = 0; i < frames; ++i) {
        const auto frame = std::span(block).subspan(i * channels, channels);
        mono.push_back(std::accumulate(frame.begin(), frame.end(), 0.0F) /
                       static_cast<float>(channels));
      }
    }
    return mono;
  }

  /// libsndfile reads what is left of a truncated file without a word. `frames` is all that it
  /// gave.
  bool is_truncated(std::string_view bytes, size_t frames) const {
    const bool is_short = static_cast<sf_count_t>(frames) < info_.frames;
    switch (info_.format & SF_FORMAT_TYPEMASK) {
      case SF_FORMAT_WAV:
      case SF_FORMAT_WAVEX: return promised_bytes() > bytes.size();
      case SF_FORMAT_OGG: return !has_last_page(bytes);
      case SF_FORMAT_MPEG:  // Without one of these tags, its length is a guess.
        return is_short && (bytes.contains("Xing") || bytes.contains("Info"));
      default: return is_short && info_.frames != SF_COUNT_MAX;
    }
  }

 private:
  /// Of a WAV file's samples; 0 if it was written to a pipe, which leaves a huge size.
  size_t promised_bytes() const {
    constexpr size_t kUnknownSize = 0x7fff0000;
    SF_CHUNK_INFO chunk{.id = "data", .id_size = 4};
    const SF_CHUNK_ITERATOR* found = sf_get_chunk_iterator(file_.get(), &chunk);
    if (found == nullptr || sf_get_chunk_size(found, &chunk) != SF_ERR_NO_ERROR) return 0;
    return chunk.datalen < kUnknownSize ? chunk.datalen : 0;
  }

  static bool has_last_page(std::string_view bytes) {
    constexpr size_t kFlagsAt = 5;
    constexpr size_t kSegmentsAt = 26;
    constexpr unsigned kEndOfStream = 4;
    const std::string_view page = bytes.substr(std::min(bytes.rfind("OggS"), bytes.size()));
    if (page.size() <= kSegmentsAt) return false;
    const size_t segments = static_cast<uint8_t>(page[kSegmentsAt]);
    size_t size = kSegmentsAt + 1 + segments;
    for (const char length : page.substr(kSegmentsAt + 1, segments))
      size += static_cast<uint8_t>(length);
    return (static_cast<uint8_t>(page[kFlagsAt]) & kEndOfStream) != 0 && size <= page.size();
  }

  SF_INFO info_{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_{nullptr, sf_close};
};

/// At soxr's default quality, which is librosa's too.
std::vector<float> resampled_sound(const std::vector<float>& sound, double from, double to) {
  std::vector<float> result(
      static_cast<size_t>(std::ceil(static_cast<double>(sound.size()) * to / from)));
  const soxr_error_t error =
      soxr_oneshot(from, to, 1, sound.data(), sound.size(), nullptr, result.data(), result.size(),
                   nullptr, nullptr, nullptr, nullptr);
  if (error != nullptr) throw input_error("cannot be resampled: {}", error);
  return result;
}

}  // namespace

std::vector<float> read_clip(const fs::path& path, size_t rate, size_t most) {
  const Bytes bytes = read_file(path);
  return about(path.string(), [&] {
    if (bytes.view.empty()) throw input_error("is empty");
    const SoundFile file(path);
    const auto to = static_cast<double>(rate);
    // A second more, so that the resampler does not see the cut.
    const double wanted = (static_cast<double>(most) / to + 1) * file.rate();
    std::vector<float> sound = file.read_mono(wanted);
    const auto length = static_cast<double>(sound.size());
    if (length < wanted && file.is_truncated(bytes.view, sound.size()))
      throw input_error("is truncated, after {:.2f} s", length / file.rate());
    if (length < kShortestSeconds * file.rate())
      throw input_error("holds under {:g} ms of sound", 1000 * kShortestSeconds);
    if (!std::ranges::all_of(sound, [](float value) { return std::isfinite(value); }))
      throw input_error("holds NaN or infinity");
    if (file.rate() != to) sound = resampled_sound(sound, file.rate(), to);
    sound.resize(std::min(sound.size(), most));
    return sound;
  });
}

double clip_seconds(const fs::path& path) {
  try {
    return is_file(path) ? SoundFile(path).seconds() : 0;
  } catch (const InputError&) {
    return 0;  // Reading the clip fails too, and says why.
  }
}

}  // namespace onnxtune::data
