// The reader of files of text.

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "data/readers.h"
#include "data/text/corpus.h"
#include "data/text/running_text.h"
#include "data/text/text_encoder.h"
#include "data/text/text_processor.h"

namespace onnxtune::data {
namespace {

/// A text may mention a file too, so most of the lines with a dot must name one.
bool lists_array_files(std::string_view contents) {
  constexpr size_t kHeadBytes = 20'000;
  std::string head = lower_case(contents.substr(0, kHeadBytes));
  std::ranges::replace(head, '\r', '\n');
  size_t lines = 0;
  size_t named = 0;
  for (const auto part : std::views::split(head, '\n')) {
    const std::string_view line(part);
    if (line.contains('.') || std::ranges::count(trim(line), ' ') > 1) ++lines;
    if (line.contains(".npz") || line.contains(".npy")) ++named;
  }
  return named > 0 && named * 2 >= lines;
}

/// Tags, class sets and similarities belong to one sample, so a batch may hold no other.
void fit_to_batch(Corpus& corpus, size_t rows) {
  const size_t rows_of_one = corpus.form == TextForm::kSplitPair ? 2 : 1;
  if (rows == rows_of_one) return;
  if (!corpus.samples.front().truth.empty()) {
    corpus.warnings.push_back(text(
        "the labels are not used: they need {} at a time, and the model's batch is fixed at {}",
        corpus.form == TextForm::kSplitPair ? "two texts" : "one text", rows));
  }
  for (TextSample& sample : corpus.samples) sample.truth.clear();
  if (corpus.form != TextForm::kSplitPair) return;
  corpus.form = TextForm::kSingle;
  for (const TextSample& pair : std::exchange(corpus.samples, {})) {
    for (size_t i = 0; i < pair.texts.size(); ++i)
      corpus.samples.push_back({text("{}, text {}", pair.place, i + 1), {pair.texts[i]}});
  }
}

struct TextFile {
  std::string name;
  TextEncoder encoder;
  Corpus corpus;
  size_t batch = 1;

  std::string row_name(size_t row) const { return text("{}: {}", name, corpus.samples[row].place); }

  EncodedBatch encode(std::span<const size_t> rows) const {
    std::vector<const TextSample*> samples;
    for (const size_t row : rows) samples.push_back(&corpus.samples[row]);
    return about(name, [&] { return encoder.encode(samples, corpus.form); });
  }

  std::vector<Entry> open(std::span<const size_t> rows, exec::Warnings& warnings) const {
    std::vector<Entry> entries;
    size_t truncated = 0;
    for (size_t first = 0; first < rows.size(); first += batch) {
      EncodedBatch encoded = encode(rows.subspan(first, batch));
      truncated += encoded.truncated;
      const std::string sample = row_name(rows[first]);
      entries.push_back({sample, [sample, fields = std::move(encoded.fields)] {
                           if (fields[0].size() == 0)
                             throw input_error("{}: has no tokens", sample);
                           return fields;
                         }});
    }
    if (truncated > 0) {
      warnings.warn(text("{}: cut {} to {}", name, counted(truncated, "text"),
                         counted(encoder.max_tokens(), "token")));
    }
    return entries;
  }
};

Corpus open_corpus(const SourceRequest& request, const ModelConfig& config) {
  std::string contents = read_text(request.path);
  const std::string extension = lower_case(request.path.extension().string());
  return about(request.path.string(), [&] {
    return read_corpus(read_text_table(std::move(contents), extension, request.text.options),
                       request.text, config);
  });
}

std::optional<Listing> list_text(const SourceRequest& request) {
  if (!is_text_source({request.path}, request.inputs)) return std::nullopt;
  if (request.images.preprocess)
    throw input_error("{}: is text, and @preprocess is for images", request.path.string());
  TextEncoder encoder(request);
  const ModelConfig config = read_model_config(request.text.model_config);
  if (predicts_tokens(request.inputs, config)) {
    if (std::optional<Listing> listing = list_running_text(request, encoder)) return listing;
  }
  const auto file = std::make_shared<TextFile>(request.path.string(), std::move(encoder),
                                               open_corpus(request, config));
  Corpus& corpus = file->corpus;
  if (const std::optional<size_t> rows = file->encoder.processor()->fixed_rows()) {
    fit_to_batch(corpus, *rows);
    if (corpus.form != TextForm::kSplitPair) file->batch = *rows;
  }
  for (const std::string& warning : corpus.warnings)
    request.warnings.warn(text("{}: {}", file->name, warning));

  const auto describe = [file](std::span<const size_t> rows, Example& example) {
    example.truth.merge(file->encode(rows).truth);
    example.truth.insert_range(file->corpus.samples[rows.front()].truth);
  };
  Listing listing{.rows = corpus.samples.size(),
                  .batch = file->batch,
                  .row_name = [file](size_t row) { return file->row_name(row); },
                  .own_labels = [file] { return file->corpus.classes; },
                  .open_batches = [file, &warnings = request.warnings](
                                      auto rows) { return file->open(rows, warnings); },
                  .describe_batch = describe,
                  .categories = corpus.tags,
                  .processor = file->encoder.processor(),
                  .files = file->encoder.files()};
  listing.files.push_back(request.path);
  return listing;
}

}  // namespace

const SampleReader kTextReader{.list_path = list_text};

bool is_text_source(const DataSource& source, std::span<const ValueInfo> inputs) {
  const fs::path& path = source.path;
  return !source.read && takes_token_ids(inputs) && is_file(path) &&
         !reader_of_file(path.string()) && !lists_array_files(read_text(path));
}

bool has_text_source(const DataOptions& options, std::span<const ValueInfo> inputs) {
  return is_text_source(options.source, inputs) || is_text_source(options.holdout_data, inputs) ||
         is_text_source(options.calibration_data, inputs);
}

}  // namespace onnxtune::data
