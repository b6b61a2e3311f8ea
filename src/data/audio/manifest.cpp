#include "data/audio/manifest.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/indices.h"
#include "data/readers.h"
#include "data/table.h"
#include "data/text/columns.h"
#include "data/text/text_table.h"

namespace onnxtune::data {
namespace {

// In lower case, and without punctuation. The first that a table has is taken.
constexpr std::array kTranscriptTitles{"transcript", "transcription",  "text",
                                       "sentence",   "normalizedtext", "wrd"};
constexpr std::array kClipTitles{"path",  "file",          "filename",    "filepath", "audiopath",
                                 "audio", "audiofilepath", "wavfilename", "wav"};

std::vector<std::string_view> manifest_lines(std::string_view contents) {
  std::vector<std::string_view> lines;
  for (const auto line : std::views::split(contents, contents.contains('\n') ? '\n' : '\r'))
    lines.push_back(trim(std::string_view(line)));
  return lines;
}

/// Where the first name of an audio file ends; 0 if there is none.
size_t end_of_audio_name(std::string_view line) {
  for (size_t dot = line.find('.'); dot != std::string_view::npos; dot = line.find('.', dot + 1)) {
    const size_t end = std::min(line.find_first_of(" \t,;|\".", dot + 1), line.size());
    if (is_audio_name(line.substr(dot, end - dot)) && !line.substr(end).starts_with('.'))
      return end;
  }
  return 0;
}

/// A name and then its transcript, which may hold any separator.
TextTable read_named_lines(std::string_view contents) {
  require_utf8(contents);
  TextTable table;
  size_t number = 0;
  for (const std::string_view line : manifest_lines(contents)) {
    ++number;
    if (line.empty() || line.starts_with('#')) continue;
    const size_t end = end_of_audio_name(line);
    const std::string_view rest = line.substr(std::min(end + 1, line.size()));
    table.records.push_back({number, {{std::string(line.substr(0, end))}, {std::string(rest)}}});
  }
  return table;
}

TextTable read_manifest_table(const fs::path& path, TextOptions options) {
  const std::string contents = read_text(path);
  const std::string_view head = trim(contents);
  const std::string_view first = trim(head.substr(0, head.find_first_of("\r\n")));
  const size_t end = end_of_audio_name(first);
  const bool starts_with_name =
      end > 0 && first.substr(0, end).find_first_of("\t,;|\"") == std::string_view::npos;
  if (starts_with_name && (end == first.size() || first[end] == ' '))
    return read_named_lines(contents);

  options.columns.insert(options.columns.end(), kClipTitles.begin(), kClipTitles.end());
  TextTable table = read_text_table(contents, lower_case(path.extension().string()), options);
  if (starts_with_name && table.width() == 1) return read_named_lines(contents);
  // A short first transcript looks like a title.
  if (std::ranges::any_of(table.titles, is_audio_name)) {
    TextRecord& record = *table.records.emplace(table.records.begin(), 1);
    for (std::string& title : std::exchange(table.titles, {}))
      record.cells.push_back({std::move(title)});
    table.warnings.clear();
  }
  return table;
}

std::optional<size_t> manifest_column(const TextTable& table, std::string_view title) {
  const auto plain = [](std::string_view written) {
    std::string letters = lower_case(written);
    std::erase_if(letters, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
    return letters;
  };
  const auto found = std::ranges::find(table.titles, plain(title), plain);
  if (found == table.titles.end()) return std::nullopt;
  return found - table.titles.begin();
}

template <typename Test>
std::vector<size_t> columns_where_most(const TextTable& table, const Test& test) {
  std::vector<size_t> columns = indices(table.width());
  std::erase_if(columns, [&](size_t column) {
    const size_t count = std::ranges::count_if(table.records, [&](const TextRecord& record) {
      return test(trim(record.cells[column].value));
    });
    return count == 0 || 2 * count < table.records.size();
  });
  return columns;
}

std::optional<size_t> transcript_column(const TextTable& table, const TextOptions& options) {
  if (!options.columns.empty()) return text_columns(table, options).front();
  for (const char* title : kTranscriptTitles) {
    if (const std::optional<size_t> column = manifest_column(table, title)) return column;
  }
  const auto is_text = [](std::string_view value) {
    return !value.empty() && !is_audio_name(value) && !real_number(value);
  };
  // Chinese has no spaces.
  std::vector<size_t> columns = columns_where_most(table, [&](std::string_view value) {
    return is_text(value) &&
           std::ranges::any_of(value, [](unsigned char c) { return c == ' ' || c >= 0x80; });
  });
  if (columns.empty() && table.titles.empty() && table.width() == 2)
    columns = columns_where_most(table, is_text);
  if (columns.size() > 1) {
    throw input_error("columns {} and {} may both hold the transcripts; give @text-column",
                      columns[0] + 1, columns[1] + 1);
  }
  return columns.empty() ? std::nullopt : std::optional(columns.front());
}

/// Without titles, a word that keeps coming back may be a class as well as a transcript.
std::optional<size_t> clip_class_column(const TextTable& table, size_t names) {
  if (!table.titles.empty()) return named_label_column(table.titles);
  if (table.width() != 2) return std::nullopt;
  std::set<std::string_view> distinct;
  for (const TextRecord& record : table.records) distinct.insert(record.cells[1 - names].value);
  const bool are_classes = 2 * distinct.size() <= table.records.size() ||
                           std::ranges::all_of(distinct, [](std::string_view value) {
                             return whole_number(value).has_value();
                           });
  return are_classes ? std::optional(1 - names) : std::nullopt;
}

/// NeMo's way to take a part of a file, whose transcript is not that of the whole.
void refuse_offsets(const TextTable& table) {
  const std::optional<size_t> column = manifest_column(table, "offset");
  if (!column) return;
  for (const TextRecord& record : table.records) {
    if (real_number(trim(record.cells[*column].value)).value_or(0) == 0) continue;
    throw input_error("{}: has an offset, and only whole files are read; cut the clips out first",
                      table.place(record));
  }
}

Manifest manifest_of(const fs::path& path, const TextOptions& options, exec::Warnings& warnings) {
  const TextTable table = read_manifest_table(path, options);
  for (const std::string& warning : table.warnings)
    warnings.warn(text("{}: {}", path.string(), warning));
  refuse_offsets(table);
  const std::vector<size_t> names = columns_where_most(table, is_audio_name);
  if (names.empty()) throw input_error("has no column that holds only names of audio files");
  const std::optional<size_t> said = transcript_column(table, options);
  const std::optional<size_t> classes = clip_class_column(table, names.front());
  Manifest manifest{{.list = path}};
  for (const TextRecord& record : table.records) {
    const auto cell = [&](size_t column) { return std::string(trim(record.cells[column].value)); };
    if (!is_audio_name(cell(names.front()))) {
      warnings.warn(
          text("{}: {} names no clip, and is skipped", path.string(), table.place(record)));
      continue;
    }
    manifest.files.names.push_back(cell(names.front()));
    if (said) manifest.transcripts.push_back(cell(*said));
    if (classes) manifest.files.labels.add(cell(*classes));
  }
  return manifest;
}

/// By the path of the clip, without its extension.
using KnownTranscripts = std::map<fs::path, std::string>;

fs::path clip_key(const fs::path& clip) { return clip.lexically_normal().replace_extension(); }

void read_transcripts_in(const fs::path& folder, KnownTranscripts& known,
                         exec::Warnings& warnings) {
  std::error_code error;
  for (fs::directory_iterator it(folder.empty() ? "." : folder, error), end; !error && it != end;
       it.increment(error)) {
    const std::string name = it->path().filename();
    const fs::path path = folder / name;
    if (name.ends_with(".trans.txt") && !name.starts_with('.')) {
      const std::string contents = read_text(path);
      about(path.string(), [&] { require_utf8(contents); });
      for (const std::string_view line : manifest_lines(contents)) {
        const size_t space = std::min(line.find_first_of(" \t"), line.size());
        known[(folder / line.substr(0, space)).lexically_normal()] = trim(line.substr(space));
      }
    } else if ((name == "metadata.csv" || name == "metadata.jsonl") && is_manifest(path)) {
      const Manifest manifest = read_manifest(path, {}, warnings);
      for (size_t i = 0; i < manifest.transcripts.size(); ++i)
        known[clip_key(manifest.files.name(i))] = manifest.transcripts[i];
    }
  }
}

}  // namespace

bool is_audio_name(std::string_view name) { return reader_of_file(name) == &kAudioReader; }

bool is_manifest(const fs::path& path) {
  constexpr size_t kHeadBytes = 20'000;
  if (!is_file(path) || reader_of_file(path.string())) return false;
  const std::string contents = read_text(path);
  size_t dotted = 0;
  size_t named = 0;
  for (const std::string_view line :
       manifest_lines({contents.data(), std::min(contents.size(), kHeadBytes)})) {
    if (line.contains('.')) ++dotted;
    if (end_of_audio_name(line) > 0) ++named;
  }
  // Indented JSON has other dots on lines of their own.
  return named > 0 && 4 * named >= dotted;
}

Manifest read_manifest(const fs::path& path, const TextOptions& options, exec::Warnings& warnings) {
  Manifest manifest = about(path.string(), [&] { return manifest_of(path, options, warnings); });
  SampleFiles& files = manifest.files;
  // Common Voice leaves this folder out of its names.
  if (!is_file(files.locate(0)) && is_file(path.parent_path() / "clips" / files.names.front())) {
    for (std::string& name : files.names) name.insert(0, "clips/");
  }
  return manifest;
}

std::vector<std::string> transcripts_beside(const SampleFiles& files, const fs::path& root,
                                            exec::Warnings& warnings) {
  std::set<fs::path> folders;
  if (is_folder(root)) folders.insert((root / "").parent_path());
  for (size_t i = 0; i < files.names.size(); ++i)
    folders.insert(fs::path(files.name(i)).parent_path());
  KnownTranscripts known;
  for (const fs::path& folder : folders) read_transcripts_in(folder, known, warnings);
  std::vector<std::string> transcripts;
  for (size_t i = 0; i < files.names.size() && !known.empty(); ++i)
    transcripts.push_back(known[clip_key(files.name(i))]);
  return transcripts;
}

}  // namespace onnxtune::data
