#include "data/text/text_labels.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "base/error.h"
#include "data/table.h"
#include "data/text/columns.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

using LabelList = std::vector<std::string>;

std::string bare_label(std::string_view written) {
  return composed(without_leading_space(without_trailing_space(written)));
}

/// GLUE's test sets write -1, and SNLI a dash.
bool is_no_label(std::string_view label) {
  constexpr std::array<std::string_view, 9> kNone{"",    "-",    "-1",   "na",  "nan",
                                                  "n/a", "#n/a", "null", "none"};
  return std::ranges::contains(kNone, lower_case(label));
}

/// The names that transformers makes up, LABEL_0 and so on, say nothing.
bool names_its_classes(const ModelConfig& config) {
  return !std::ranges::all_of(config.class_names,
                              [](const std::string& name) { return name.starts_with("LABEL_"); });
}

/// Turns the labels of one file into the model's classes.
class ClassNames {
 public:
  ClassNames(const ModelConfig& config, std::span<const LabelList> rows) : config_(&config) {
    for (size_t i = 0; i < config.class_names.size(); ++i)
      numbers_.try_emplace(composed(config.class_names[i]), i);
    for (size_t i = 0; i < config.class_names.size(); ++i)
      numbers_.try_emplace(lower_case(composed(config.class_names[i])), i);
    // A model may call its classes "1" to "5".
    all_are_names_ = std::ranges::all_of(std::views::join(rows), [&](const std::string& label) {
      return named(label) || is_no_label(label);
    });
  }

  /// Nothing if there is no label, or if it is a name and the config has none.
  std::optional<int64_t> find(const std::string& label) const {
    const std::optional<int64_t> number = whole_number(label);
    if (const auto known = named(label); known && (all_are_names_ || !number)) return known;
    if (is_no_label(label)) return std::nullopt;
    if (number || !names_its_classes(*config_)) return number;
    throw input_error("the label '{}' is none of the model's: {}; mend it, or give @no-labels",
                      label, join_some(config_->class_names));
  }

 private:
  std::optional<int64_t> named(const std::string& label) const {
    auto found = numbers_.find(label);
    if (found == numbers_.end()) found = numbers_.find(lower_case(label));
    return found == numbers_.end() || label.empty() ? std::nullopt : std::optional(found->second);
  }

  const ModelConfig* config_;
  std::map<std::string, int64_t> numbers_;
  bool all_are_names_ = false;
};

/// From a list, or from text such as "a,b", "0 3" or "['a', 'b']".
LabelList listed_labels(const TextCell& cell) {
  std::string written = cell.value;
  const bool only_numbers = written.find_first_not_of("0123456789.[] \n") == std::string::npos;
  std::ranges::replace_if(
      written,
      [&](char c) { return std::string_view("[],;|\n").contains(c) || (only_numbers && c == ' '); },
      ',');
  LabelList labels;
  for (std::string_view item :
       cell.items.value_or(std::ranges::to<LabelList>(std::views::split(written, ',')))) {
    item = trim(item);
    if (item.size() > 1 && item.front() == item.back() && (item[0] == '\'' || item[0] == '"'))
      item = item.substr(1, item.size() - 2);
    if (!item.empty()) labels.push_back(bare_label(item));
  }
  return labels;
}

std::optional<bool> flag_from(const std::string& label) {
  if (whole_number(label) == 1 || lower_case(label) == "true") return true;
  if (whole_number(label) == 0 || lower_case(label) == "false") return false;
  return std::nullopt;
}

/// Whether each row has a 0 or a 1 for every class, and so lists no classes.
bool are_multi_hot(std::span<const LabelList> rows, size_t classes) {
  const size_t width = classes > 0 ? classes : rows.front().size();
  return width > 1 && std::ranges::all_of(rows, [&](const LabelList& row) {
           return row.size() == width &&
                  std::ranges::all_of(row, [](auto& flag) { return flag_from(flag).has_value(); });
         });
}

std::set<int64_t> flagged_classes(const LabelList& flags) {
  std::set<int64_t> classes;
  for (size_t i = 0; i < flags.size(); ++i) {
    const std::optional<bool> flag = flag_from(flags[i]);
    if (!flag) throw input_error("has '{}' where a class's 0 or 1 belongs", flags[i]);
    if (*flag) classes.insert(static_cast<int64_t>(i));
  }
  return classes;
}

std::set<int64_t> listed_classes(const LabelList& labels, const ClassNames& names, size_t count) {
  std::set<int64_t> classes;
  for (const std::string& label : labels) {
    const std::optional<int64_t> number = names.find(label);
    if (!number && is_no_label(label)) continue;
    if (!number) {
      throw input_error(
          "the label '{}' is a name, and no config names the model's classes; give "
          "@model-config or @no-labels",
          label);
    }
    if (*number < 0 || (count > 0 && std::cmp_greater_equal(*number, count)))
      throw input_error("the model has no class {}; its classes count from 0", *number);
    classes.insert(*number);
  }
  return classes;
}

std::string tag_name(const std::string& written, const ModelConfig& config) {
  const std::optional<int64_t> number = whole_number(written);
  if (!number) return written;
  if (!names_its_classes(config)) {
    throw input_error(
        "the tag {} is a number, and no config names the model's classes; give "
        "@model-config or @no-labels",
        *number);
  }
  if (*number < 0 || *number >= std::ssize(config.class_names))
    throw input_error("the model has no class {}; its classes count from 0", *number);
  return config.class_names[*number];
}

/// "PER" for "B-PER"; empty for a tag that marks no entity.
std::string_view entity_of(std::string_view tag) {
  const bool has_prefix =
      tag.size() > 2 && tag[1] == '-' && std::string_view("BIESLU").contains(tag[0]);
  return has_prefix ? tag.substr(2) : "";
}

LabelList in_iob2(const LabelList& tags) {
  LabelList converted;
  std::string_view open;  // The kind of entity that the next word may continue.
  for (const std::string& tag : tags) {
    const std::string_view entity = entity_of(tag);
    if (entity.empty()) {
      converted.push_back(tag);
    } else {
      const bool continues = entity == open && std::string_view("IEL").contains(tag[0]);
      converted.push_back(text("{}-{}", continues ? 'I' : 'B', entity));
    }
    open = tag.starts_with('B') || tag.starts_with('I') ? entity : "";
  }
  return converted;
}

void warn_of_unknown_entities(const ModelConfig& config, Corpus& corpus) {
  std::set<std::string_view> known;
  for (const std::string& name : config.class_names) known.insert(entity_of(name));
  known.erase("");
  std::set<std::string> unknown;
  for (const Category& tag : corpus.tags) {
    const std::string_view entity = entity_of(tag.name);
    if (!known.empty() && !entity.empty() && !known.contains(entity)) unknown.emplace(entity);
  }
  if (unknown.empty()) return;
  corpus.warnings.push_back(text("the model has no tag for the entities {}, so it finds none",
                                 join_some({unknown.begin(), unknown.end()})));
}

}  // namespace

void read_classes(const TextTable& table, size_t column, const ModelConfig& config,
                  Corpus& corpus) {
  std::vector<LabelList> rows;
  for (const TextRecord& record : table.records)
    rows.push_back({bare_label(record.cells[column].value)});
  const ClassNames names(config, rows);
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::string& label = rows[i].front();
    const auto number = about(corpus.samples[i].place, [&] { return names.find(label); });
    if (number) {
      corpus.classes.add(std::to_string(*number));
    } else {
      corpus.classes.add(label.empty() || label == "-" || label == "-1" ? "" : one_line(label));
    }
  }
}

void read_class_sets(const TextTable& table, std::span<const size_t> columns,
                     const ModelConfig& config, Corpus& corpus) {
  std::vector<LabelList> rows;
  for (const TextRecord& record : table.records) {
    LabelList& row = rows.emplace_back();
    for (const size_t column : columns) row.push_back(bare_label(record.cells[column].value));
    if (columns.size() == 1) row = listed_labels(record.cells[columns.front()]);
  }
  const size_t count = config.class_names.size();
  const bool are_flags = columns.size() > 1 || are_multi_hot(rows, count);
  const ClassNames names(config, rows);
  std::vector<std::set<int64_t>> sets;
  for (const LabelList& row : rows) {
    sets.push_back(about(corpus.samples[sets.size()].place, [&] {
      return are_flags ? flagged_classes(row) : listed_classes(row, names, count);
    }));
  }
  const bool single =
      !config.multi_label && std::ranges::all_of(sets, [](auto& set) { return set.size() == 1; });
  for (size_t i = 0; i < sets.size(); ++i) {
    if (single) {
      corpus.classes.add(std::to_string(*sets[i].begin()));
    } else {
      corpus.samples[i].truth[kClassSetField] =
          vector_tensor(std::vector<int64_t>(sets[i].begin(), sets[i].end()));
    }
  }
}

void read_tags(const TextTable& table, size_t column, const ModelConfig& config, Corpus& corpus) {
  std::map<std::string, int64_t> numbers;
  for (size_t i = 0; i < table.records.size(); ++i) {
    TextSample& sample = corpus.samples[i];
    LabelList names = table.records[i].cells[column].items.value_or(LabelList());
    if (names.empty()) continue;
    if (names.size() != sample.texts.size()) {
      throw input_error("{}: has {} for {}", sample.place, counted(names.size(), "tag"),
                        counted(sample.texts.size(), "word"));
    }
    for (std::string& name : names)
      name = about(sample.place, [&] { return tag_name(bare_label(name), config); });
    std::vector<int64_t> tags;
    for (const std::string& name : in_iob2(names)) {
      const auto [known, is_new] = numbers.try_emplace(name, std::ssize(numbers));
      if (is_new) corpus.tags.push_back({.name = name});
      tags.push_back(known->second);
    }
    sample.truth[kTagsField] = vector_tensor(std::move(tags));
  }
  warn_of_unknown_entities(config, corpus);
}

void read_similarities(const TextTable& table, size_t column, Corpus& corpus) {
  for (size_t i = 0; i < table.records.size(); ++i) {
    TextSample& sample = corpus.samples[i];
    const std::string written = bare_label(table.records[i].cells[column].value);
    if (const std::optional<double> score = real_number(written)) {
      sample.truth[kSimilarityField] = vector_tensor(std::vector{*score});
    } else if (!is_no_label(written)) {
      throw input_error("{}: the score '{}' is not a number, as the others are", sample.place,
                        written);
    }
  }
}

}  // namespace onnxtune::data
