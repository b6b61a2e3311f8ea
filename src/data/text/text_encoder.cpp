#include "data/text/text_encoder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace onnxtune::data {
namespace {

Tokenizer open_tokenizer(const SourceRequest& request) {
  const fs::path& path = request.text.options.tokenizer;
  if (path.empty()) {
    throw input_error(
        "{}: is text, and there is no tokenizer.json beside the model; give @tokenizer",
        request.path.string());
  }
  const std::string json = read_text(path);
  return about(path.string(), [&] { return Tokenizer(json); });
}

size_t token_limit(std::optional<size_t> wanted, std::optional<size_t> fixed_length,
                   const TokenSettings& settings) {
  const size_t most =
      std::min(fixed_length.value_or(SIZE_MAX), settings.positions.value_or(SIZE_MAX));
  if (!wanted) return std::min(most, settings.usual_limit.value_or(SIZE_MAX));
  if (*wanted > most)
    throw input_error("@max-tokens is {}, and the model takes at most {}", *wanted, most);
  return *wanted;
}

Tensor word_starts(const TokenizedText& row, size_t words, size_t padding_before) {
  std::vector<int64_t> starts(words, -1);
  for (size_t token = row.sources.size(); token-- > 0;) {
    if (row.sources[token] >= 0)
      starts[row.sources[token]] = static_cast<int64_t>(padding_before + token);
  }
  return vector_tensor(std::move(starts));
}

}  // namespace

TextEncoder::TextEncoder(const SourceRequest& request)
    : tokenizer_(open_tokenizer(request)),
      settings_(read_token_settings(tokenizer_, request.text.options.tokenizer,
                                    request.text.model_config)),
      processor_(std::make_shared<const TextProcessor>(request.inputs, settings_.first_position)),
      truncation_{
          token_limit(request.text.options.max_tokens, processor_->fixed_length(), settings_),
          settings_.truncates_left} {}

std::vector<TokenizedText> TextEncoder::rows_of(const TextSample& sample, TextForm form) const {
  std::vector<TokenizedText> rows;
  if (form == TextForm::kWords) {
    rows.push_back(tokenizer_.encode_words(sample.texts, truncation_));
  } else if (form == TextForm::kJointPair) {
    rows.push_back(tokenizer_.encode_pair(sample.texts[0], sample.texts[1], truncation_));
  } else {
    for (const std::string& one : sample.texts) rows.push_back(tokenizer_.encode(one, truncation_));
  }
  for (const TokenizedText& row : rows) check_ids(row.ids);
  return rows;
}

void TextEncoder::check_ids(std::span<const int64_t> ids) const {
  const size_t known = settings_.vocabulary_size.value_or(SIZE_MAX);
  const auto beyond =
      std::ranges::find_if(ids, [&](int64_t id) { return std::cmp_greater_equal(id, known); });
  if (beyond == ids.end()) return;
  throw input_error("gives the id {}, and the model knows {}; is {} its tokenizer?", *beyond,
                    counted(known, "token"), settings_.files.front().string());
}

EncodedBatch TextEncoder::encode(std::span<const TextSample* const> samples, TextForm form) const {
  std::vector<TokenizedText> rows;
  std::vector<std::string> texts;
  for (const TextSample* sample : samples) {
    rows.append_range(about(sample->place, [&] { return rows_of(*sample, form); }));
    texts.append_range(sample->texts);
  }
  EncodedBatch batch = pad(rows, settings_.pads_left ? Side::kLeft : Side::kRight);
  if (form == TextForm::kWords && rows.size() == 1) {
    const size_t before = settings_.pads_left ? batch.fields[0].size() - rows[0].ids.size() : 0;
    batch.truth[kWordStartsField] = word_starts(rows[0], texts.size(), before);
  }
  batch.truth[kTextField] = string_tensor({std::ssize(texts)}, texts);
  return batch;
}

EncodedBatch TextEncoder::pad(std::span<const TokenizedText> rows, Side side) const {
  size_t length = processor_->fixed_length().value_or(0);
  for (const TokenizedText& row : rows) length = std::max(length, row.ids.size());

  EncodedBatch batch;
  std::vector<int64_t> ids(rows.size() * length, settings_.padding_id);
  std::vector<int64_t> mask(ids.size());
  std::vector<int64_t> types(ids.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const TokenizedText& row = rows[i];
    const size_t before = side == Side::kLeft ? length - row.ids.size() : 0;
    const auto start = static_cast<ptrdiff_t>(i * length + before);
    std::ranges::copy(row.ids, ids.begin() + start);
    std::ranges::copy(row.type_ids, types.begin() + start);
    std::fill_n(mask.begin() + start, row.ids.size(), 1);
    if (row.truncated) ++batch.truncated;
  }
  const Shape shape{std::ssize(rows), static_cast<int64_t>(length)};
  batch.fields = {Tensor(shape, std::move(ids)), Tensor(shape, std::move(mask)),
                  Tensor(shape, std::move(types))};
  batch.truth[kTokenMaskField] = batch.fields[1];
  return batch;
}

}  // namespace onnxtune::data
