// The reader of audio files.

#include <array>

#include "base/error.h"
#include "data/audio/audio_processor.h"
#include "data/audio/clip.h"
#include "data/audio/manifest.h"
#include "data/audio/outline.h"
#include "data/readers.h"

namespace onnxtune::data {
namespace {

/// Formats that we cannot decode are listed too, so that they are named and not passed over.
constexpr std::array<std::string_view, 11> kAudioExtensions{
    ".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".m4a", ".aac", ".wma"};

struct ClipSource {
  std::string name;
  Manifest manifest;
  std::shared_ptr<const AudioProcessor> processor;
  bool is_streamed = false;

  bool is_cut(double seconds) const {
    const std::optional<size_t> longest = processor->longest();
    return longest &&
           seconds * static_cast<double>(processor->rate()) > static_cast<double>(*longest) + 0.5;
  }

  Entry open(const fs::path& path) const {
    const auto read = [path, own = processor] {
      const std::vector<float> clip =
          read_clip(path, own->rate(), own->longest().value_or(SIZE_MAX));
      Tensors fields = about(path.string(), [&] { return own->to_fields(clip); });
      fields.push_back(clip_outline(clip, own->rate()));
      return fields;
    };
    return {path, read};
  }

  std::vector<Entry> open(std::span<const size_t> rows, exec::Warnings& warnings) const {
    std::vector<Entry> entries;
    std::vector<std::string> cut;
    for (const size_t row : rows) {
      const fs::path path = manifest.files.locate(row);
      entries.push_back(open(path));
      if (processor->longest() && is_cut(clip_seconds(path))) cut.push_back(path.filename());
    }
    if (cut.empty()) return entries;
    const double seconds = static_cast<double>(processor->longest().value_or(0)) /
                           static_cast<double>(processor->rate());
    warnings.warn(text("{}: cut {} to the {:g} s that the model takes{}: {}", name,
                       counted(cut.size(), "clip"), seconds,
                       manifest.transcripts.empty() ? "" : ", and left out what is said in them",
                       join_some(cut, 3)));
    return entries;
  }

  void describe(size_t row, Example& example) const {
    const fs::path path = manifest.files.locate(row);
    const double seconds = clip_seconds(path);
    example.truth[kClipSecondsField] = vector_tensor<double>({seconds});
    if (row < manifest.transcripts.size() && !manifest.transcripts[row].empty() && !is_cut(seconds))
      example.truth[kTranscriptField] = string_tensor({1}, {&manifest.transcripts[row], 1});
    if (!is_streamed) return;
    example.read_stream = [path, own = processor] {
      return own->to_stream(read_clip(path, own->rate()));
    };
  }
};

Listing list_clips(Manifest manifest, const SourceRequest& request) {
  const std::string name = request.path.string();
  if (request.images.preprocess)
    throw input_error("{}: is audio, and @preprocess is for images", name);
  const AudioModel model =
      about(name, [&] { return AudioModel(request.inputs, request.text.model_config); });
  const bool is_streamed = model.has(AudioModel::Use::kState);
  auto processor = about(name, [&] {
    if (is_streamed) return stream_processor(model, request.reference, request.warnings);
    return model.takes_waveform() ? waveform_processor(model) : log_mel_processor(model);
  });

  if (request.text.no_labels || is_streamed) {
    manifest.transcripts.clear();
  } else if (manifest.transcripts.empty()) {
    manifest.transcripts = transcripts_beside(manifest.files, request.path, request.warnings);
  }
  // The folders of a speech corpus are its speakers, and a stream has no one class.
  if (is_streamed || (manifest.files.list.empty() && !manifest.transcripts.empty()))
    manifest.files.labels = {};
  const auto source =
      std::make_shared<const ClipSource>(name, std::move(manifest), processor, is_streamed);
  Listing listing{
      .rows = source->manifest.files.names.size(),
      .row_name = [source](size_t row) { return source->manifest.files.name(row); },
      .has_file_names = true,
      .own_labels = [source] { return source->manifest.files.labels; },
      .open_batches = [source, &warnings = request.warnings](
                          auto rows) { return source->open(rows, warnings); },
      .describe = [source](size_t row, Example& example) { source->describe(row, example); },
      .processor = processor};
  if (!model.config_file().empty()) listing.files.push_back(model.config_file());
  return listing;
}

Listing list_audio_files(const std::shared_ptr<const SampleFiles>& files,
                         const SourceRequest& request) {
  return list_clips({*files}, request);
}

std::optional<Listing> list_manifest(const SourceRequest& request) {
  if (!is_manifest(request.path)) return std::nullopt;
  Listing listing =
      list_clips(read_manifest(request.path, request.text.options, request.warnings), request);
  listing.files.push_back(request.path);
  return listing;
}

}  // namespace

const SampleReader kAudioReader{
    .list_path = list_manifest, .extensions = kAudioExtensions, .list_files = list_audio_files};

}  // namespace onnxtune::data
