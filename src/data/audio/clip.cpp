#include "data/audio/clip.h"

#include <fcntl.h>
#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace onnxtune::data {
namespace {

/// One window of a speech model. wav2vec2 cannot run on less.
constexpr double kShortestSeconds = 0.025;
constexpr int kLowestRate = 1000;

/// `bits` of each byte count, and the first is the highest.
size_t big_endian_number(std::string_view bytes, unsigned bits) {
  size_t number = 0;
  for (const char byte : bytes) number = (number << bits) | static_cast<uint8_t>(byte);
  return number;
}

/// Whether it has fewer bytes than its Xing tag says. The decoder would print its own complaint.
bool is_truncated_mp3(std::string_view bytes) {
  constexpr size_t kId3Header = 10;
  constexpr size_t kLastTagPlace = 38;
  constexpr size_t kTagBytes = 16;
  if (bytes.starts_with("ID3") && bytes.size() > kId3Header)
    bytes.remove_prefix(
        std::min(bytes.size(), kId3Header + big_endian_number(bytes.substr(6, 4), 7)));
  const std::string_view head = bytes.substr(0, kLastTagPlace + kTagBytes);
  const size_t tag = std::min(head.find("Xing"), head.find("Info"));
  if (!bytes.starts_with('\xff') || tag > kLastTagPlace || tag + kTagBytes > head.size())
    return false;
  const size_t flags = big_endian_number(head.substr(tag + 4, 4), 8);
  const bool counts_frames = (flags & 1U) != 0;
  const bool counts_bytes = (flags & 2U) != 0;
  const size_t promised = big_endian_number(head.substr(tag + (counts_frames ? 12 : 8), 4), 8);
  return counts_bytes && promised - promised / 100 > bytes.size();
}

class SoundFile {
 public:
  SoundFile(const fs::path& path, Bytes bytes) : bytes_(std::move(bytes)) {
    if (bytes_.view.empty()) throw input_error("is empty");
    if (is_truncated_mp3(bytes_.view)) throw input_error("is truncated");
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
  bool is_truncated(size_t frames) const {
    switch (info_.format & SF_FORMAT_TYPEMASK) {
      case SF_FORMAT_WAV:
      case SF_FORMAT_WAVEX: return promised_bytes() > bytes_.view.size();
      case SF_FORMAT_OGG: return !has_last_page(bytes_.view);
      case SF_FORMAT_MPEG:  // Its length may be a guess.
        return false;
      default: return std::cmp_less(frames, info_.frames) && info_.frames != SF_COUNT_MAX;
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

  Bytes bytes_;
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
    const SoundFile file(path, bytes);
    const auto to = static_cast<double>(rate);
    // A second more, so that the resampler does not see the cut.
    const double wanted = (static_cast<double>(most) / to + 1) * file.rate();
    std::vector<float> sound = file.read_mono(wanted);
    const auto length = static_cast<double>(sound.size());
    if (length < wanted && file.is_truncated(sound.size()))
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
    return SoundFile(path, read_file(path)).seconds();
  } catch (const InputError&) {
    return 0;  // Reading the clip fails too, and says why.
  }
}

}  // namespace onnxtune::data
