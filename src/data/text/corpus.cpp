#include "data/text/corpus.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "data/table.h"
#include "data/text/columns.h"
#include "data/text/text_labels.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

bool reads_pairs_jointly(const ModelConfig& config) {
  constexpr std::array<std::string_view, 3> kHeads{
      "ForSequenceClassification", "ForQuestionAnswering", "ForNextSentencePrediction"};
  return std::ranges::any_of(kHeads,
                             [&](auto head) { return config.architecture.ends_with(head); });
}

enum class LabelKind : std::uint8_t { kNone, kClasses, kClassSets, kTags, kScores };

LabelKind kind_of_labels(const TextTable& table, std::span<const size_t> columns, bool of_words,
                         const ModelConfig& config) {
  if (columns.size() != 1) return columns.empty() ? LabelKind::kNone : LabelKind::kClassSets;
  const size_t column = columns.front();
  size_t numbers = 0;
  bool has_fractions = false;
  for (const TextRecord& record : table.records) {
    const TextCell& cell = record.cells[column];
    if (cell.items) return of_words ? LabelKind::kTags : LabelKind::kClassSets;
    if (trim(cell.value).starts_with('[')) return LabelKind::kClassSets;
    if (!real_number(cell.value)) continue;
    ++numbers;
    has_fractions = has_fractions || !whole_number(trim(cell.value));
  }
  if (config.multi_label) return LabelKind::kClassSets;
  const bool titled = !table.titles.empty() && is_score_title(table.titles[column]);
  return numbers * 2 > table.records.size() && (has_fractions || titled) ? LabelKind::kScores
                                                                         : LabelKind::kClasses;
}

/// Empty if one is blank.
std::vector<std::string> texts_of(const TextRecord& record, std::span<const size_t> columns,
                                  bool are_words) {
  std::vector<std::string> texts;
  for (const size_t column : columns) {
    const TextCell& cell = record.cells[column];
    if (are_words && cell.items)
      return std::ranges::all_of(*cell.items, &std::string::empty) ? texts : *cell.items;
    if (cell.items || (are_words && !cell.value.empty()))
      throw input_error("a text must be a string, or in every record one list of words");
    if (without_leading_space(cell.value).empty()) return {};
    texts.push_back(cell.value);
  }
  return texts;
}

void warn_of_skipped(const std::vector<std::string>& places, std::string_view lack,
                     Corpus& corpus) {
  if (places.empty()) return;
  corpus.warnings.push_back(
      text("skipped {} without {}: {}", counted(places.size(), "row"), lack, join_some(places, 3)));
}

/// Adds the samples. Returns the table of the records that gave one.
TextTable take_texts(const TextTable& table, std::span<const size_t> columns, Corpus& corpus) {
  TextTable kept{.titles = table.titles, .unit = table.unit};
  std::vector<std::string> blank;
  for (const TextRecord& record : table.records) {
    std::string place = table.place(record);
    std::vector<std::string> texts =
        about(place, [&] { return texts_of(record, columns, corpus.form == TextForm::kWords); });
    if (texts.empty()) {
      blank.push_back(std::move(place));
    } else {
      corpus.samples.push_back({std::move(place), std::move(texts)});
      kept.records.push_back(record);
    }
  }
  if (blank.size() > corpus.samples.size()) {
    throw input_error("{}: has no text in column {} (nor have {} of the {} rows)", blank.front(),
                      columns.back() + 1, blank.size(), table.records.size());
  }
  warn_of_skipped(blank, "text", corpus);
  return kept;
}

/// As for classes: a metric is that of all the samples, so those without truth are left out, unless
/// they are half or more.
void drop_samples_without_truth(Corpus& corpus) {
  std::vector<std::string> places;
  for (const TextSample& sample : corpus.samples) {
    if (sample.truth.empty()) places.push_back(sample.place);
  }
  if (places.size() * 2 < corpus.samples.size()) {
    std::erase_if(corpus.samples, [](const TextSample& sample) { return sample.truth.empty(); });
    warn_of_skipped(places, "a label", corpus);
  } else if (places.size() < corpus.samples.size()) {
    for (TextSample& sample : corpus.samples) sample.truth.clear();
    corpus.warnings.push_back(
        text("the labels are not used: {} of the {} rows have none, such as {}", places.size(),
             corpus.samples.size(), places.front()));
  }
}

}  // namespace

Corpus read_corpus(const TextTable& table, const TextRequest& request, const ModelConfig& config) {
  const std::vector<size_t> texts = text_columns(table, request.options);
  const bool is_pair = texts.size() == 2;
  const bool are_words = !is_pair && table.records.front().cells[texts.front()].items;
  std::vector<size_t> labels;
  try {
    labels = label_columns(table, texts, request.options, config.class_names);
  } catch (const InputError&) {
    if (!request.no_labels || !request.options.label_column.empty()) throw;
  }
  // Even labels that are not used say how a pair is fed, so that every command feeds it alike.
  const LabelKind kind = kind_of_labels(table, labels, are_words, config);
  Corpus corpus{.form = are_words ? TextForm::kWords : TextForm::kSingle,
                .warnings = table.warnings};
  if (is_pair) {
    const bool is_classified = kind == LabelKind::kClasses || kind == LabelKind::kClassSets;
    corpus.form =
        is_classified || reads_pairs_jointly(config) ? TextForm::kJointPair : TextForm::kSplitPair;
  }
  const TextTable kept = take_texts(table, texts, corpus);
  if (request.no_labels || kind == LabelKind::kNone) return corpus;

  if (kind == LabelKind::kClasses) read_classes(kept, labels.front(), config, corpus);
  if (kind == LabelKind::kClassSets) read_class_sets(kept, labels, config, corpus);
  if (kind == LabelKind::kTags) read_tags(kept, labels.front(), config, corpus);
  if (kind == LabelKind::kScores && is_pair) read_similarities(kept, labels.front(), corpus);
  if (kind == LabelKind::kScores && !is_pair)
    corpus.warnings.emplace_back("the labels are not used: they are scores, but not of pairs");
  drop_samples_without_truth(corpus);
  return corpus;
}

}  // namespace onnxtune::data
