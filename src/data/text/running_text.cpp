#include "data/text/running_text.h"

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "data/text/chat_template.h"
#include "data/text/chats.h"
#include "data/text/columns.h"
#include "data/text/text_table.h"
#include "data/text/token_decoder.h"
#include "data/text/token_windows.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

constexpr size_t kDefaultWindowTokens = 256;
/// Enough to split into calibration, search and held-out samples.
constexpr size_t kFewestWindowBatches = 16;

struct RunningText {
  std::string name;
  TextEncoder encoder;
  TokenDecoder decoder;
  std::vector<fs::path> files;
  std::vector<TokenWindow> windows;

  size_t batch() const { return encoder.processor()->fixed_rows().value_or(1); }
  std::string row_name(size_t row) const { return text("{}: {}", name, windows[row].place); }

  EncodedBatch encode(std::span<const size_t> rows) const {
    std::vector<TokenizedText> own;
    for (const size_t row : rows) own.push_back({windows[row].ids});
    // After the tokens, padding cannot reach them, even in a model that takes no mask.
    return encoder.pad(own, TextEncoder::Side::kRight);
  }

  void describe(std::span<const size_t> rows, Truth& truth) const {
    EncodedBatch encoded = encode(rows);
    std::vector<std::string> texts;
    for (const size_t row : rows) texts.push_back(decoder.decode(windows[row].ids));
    truth.merge(encoded.truth);
    truth[kTokenIdsField] = encoded.fields[0];
    truth[kTextField] = string_tensor({std::ssize(texts)}, texts);
  }
};

/// A prompt and its answer, under the titles that sets for fine-tuning have; or else the usual
/// text.
std::vector<size_t> document_columns(const TextTable& table, const TextOptions& options) {
  const auto titled = [&](std::initializer_list<std::string_view> titles) {
    std::vector<size_t> columns;
    for (const std::string_view title : titles) {
      const auto found = std::ranges::find(table.titles, title, lower_case);
      if (found != table.titles.end()) columns.push_back(found - table.titles.begin());
    }
    return columns;
  };
  const std::vector<size_t> parts = titled({"instruction", "prompt", "context", "question", "input",
                                            "completion", "response", "answer", "output"});
  return options.columns.empty() && parts.size() > 1 && titled({"text"}).empty()
             ? parts
             : text_columns(table, options);
}

/// A record's texts are one document, a line each, which the table keeps. Nothing for lists of
/// words, or for pairs with a similarity, which are for a decoder that gives embeddings.
std::optional<std::vector<TextDocument>> documents_in(TextTable& table,
                                                      const TextOptions& options) {
  const std::vector<size_t> columns = document_columns(table, options);
  if (columns.size() > 1 && std::ranges::any_of(table.titles, is_score_title)) return std::nullopt;
  std::vector<TextDocument> documents;
  for (TextRecord& record : table.records) {
    std::vector<std::string> parts;
    for (const size_t column : columns) {
      const TextCell& cell = record.cells[column];
      if (cell.items) return std::nullopt;
      if (!without_leading_space(cell.value).empty()) parts.push_back(cell.value);
    }
    const std::string& whole = record.cells[columns.front()].value = join(parts, "\n");
    if (!whole.empty()) documents.push_back({whole, table.place(record)});
  }
  return documents;
}

std::optional<TokenWindows> read_windows(std::string contents, const SourceRequest& request,
                                         RunningText& file) {
  const TextOptions& options = request.text.options;
  const std::string extension = lower_case(request.path.extension().string());
  const size_t most = file.encoder.max_tokens();
  const WindowSize size = options.max_tokens ? WindowSize{most}
                                             : WindowSize{std::min(most, kDefaultWindowTokens),
                                                          kFewestWindowBatches * file.batch()};
  if (most < 2) throw input_error("a limit of {} leaves none to predict", counted(most, "token"));
  const auto cut = [&](const std::vector<TextDocument>& documents) {
    return cut_into_windows(documents, file.encoder.tokenizer(), file.decoder, size);
  };
  unify_line_ends(contents);
  require_utf8(contents);
  if (without_leading_space(contents).empty()) throw input_error("holds no text");
  if (options.columns.empty() && holds_chats(contents)) {
    const ChatTemplate chat_template(options.tokenizer);
    for (const fs::path& path : chat_template.files()) {
      if (!std::ranges::contains(file.files, path)) file.files.push_back(path);
    }
    return read_chats(contents, chat_template, file.encoder.tokenizer(), size.tokens);
  }
  if (is_prose(contents, extension, options)) return cut({TextDocument{contents}});

  TextTable table = read_text_table(std::move(contents), extension, options);
  const std::optional<std::vector<TextDocument>> documents = documents_in(table, options);
  if (!documents) return std::nullopt;
  TokenWindows windows = cut(*documents);
  for (const std::string& warning : table.warnings) windows.warnings.push_back(warning);
  return windows;
}

TokenDecoder open_decoder(const fs::path& tokenizer_file) {
  const std::string json = read_text(tokenizer_file);
  return about(tokenizer_file.string(), [&] { return TokenDecoder(json); });
}

}  // namespace

std::optional<Listing> list_running_text(const SourceRequest& request, const TextEncoder& encoder) {
  const auto file =
      std::make_shared<RunningText>(request.path.string(), encoder,
                                    open_decoder(request.text.options.tokenizer), encoder.files());
  file->files.push_back(request.path);
  std::string contents = read_text(request.path);
  std::optional<TokenWindows> windows =
      about(file->name, [&] { return read_windows(std::move(contents), request, *file); });
  if (!windows) return std::nullopt;
  file->windows = std::move(windows->rows);
  for (size_t row = 0; row < file->windows.size(); ++row)
    about(file->row_name(row), [&] { encoder.check_ids(file->windows[row].ids); });
  for (const std::string& warning : windows->warnings)
    request.warnings.warn(text("{}: {}", file->name, warning));

  const auto open = [file](std::span<const size_t> rows) {
    std::vector<Entry> entries;
    for (size_t first = 0; first < rows.size(); first += file->batch()) {
      const auto own = rows.subspan(first, file->batch());
      entries.push_back(
          {file->row_name(own.front()), [file, batch = std::vector(own.begin(), own.end())] {
             return file->encode(batch).fields;
           }});
    }
    return entries;
  };
  return Listing{
      .rows = file->windows.size(),
      .batch = file->batch(),
      .row_name = [file](size_t row) { return file->row_name(row); },
      .is_running_text = true,
      .open_batches = open,
      .describe_batch = [file](std::span<const size_t> rows,
                               Example& example) { file->describe(rows, example.truth); },
      .processor = encoder.processor(),
      .files = file->files};
}

}  // namespace onnxtune::data
