#include "data/labels.h"

#include <array>
#include <ranges>
#include <set>

#include "data/annotations/annotate.h"
#include "data/table.h"

namespace onnxtune::data {
namespace {

/// Among class numbers, clears the words that R, NumPy and spreadsheets write for a missing value.
void clear_placeholders(LabelColumn& labels) {
  constexpr std::array<std::string_view, 6> kNone{"na", "nan", "n/a", "#n/a", "null", "none"};
  const auto is_none = [&](std::string_view label) {
    return std::ranges::contains(kNone, lower_case(label));
  };
  const auto counts = labels.counts();
  const auto written = std::views::keys(counts);
  const auto is_name = [&](auto label) { return !is_none(label) && !whole_number(label); };
  if (std::ranges::none_of(written, is_none) || std::ranges::any_of(written, is_name)) return;
  LabelColumn cleared;
  for (size_t row = 0; row < labels.size(); ++row)
    cleared.add(is_none(labels[row]) ? "" : labels[row]);
  labels = std::move(cleared);
}

/// The names of the first `count` rows that have this label.
std::vector<std::string> rows_labelled(const Listing& listing, std::string_view label,
                                       size_t count) {
  std::vector<std::string> names;
  for (size_t row = 0; row < listing.rows && names.size() < count; ++row) {
    if (listing.labels[row] == label) names.push_back(listing.row_name(row));
  }
  return names;
}

/// Accuracy is a share of all the samples that are scored, so those without a label are left out.
/// If that would be half of them or more, all are kept and the labels are dropped.
void report_unlabelled(Listing& listing, const fs::path& file, exec::Warnings& warnings) {
  const size_t missing = listing.labels.missing();
  if (missing == 0) return;
  const std::vector<std::string> names = rows_labelled(listing, "", 3);
  if (missing * 2 < listing.rows) {
    warnings.warn(text("skipped {} without a label: {}{}", counted(missing, "sample"), join(names),
                       missing > names.size() ? text(" and {} more", missing - names.size()) : ""));
    return;
  }
  if (!file.empty()) {
    throw input_error("{}: has no label for {} ({} of the {} samples have none)", file.string(),
                      names.front(), missing, listing.rows);
  }
  if (missing < listing.rows) {
    warnings.warn(text("the labels are not used: {} of the {} samples have none, such as {}",
                       missing, listing.rows, names.front()));
  }
  listing.labels = {};
}

}  // namespace

ClassIndex assign_labels(std::span<Listing> listings, const DataOptions& options,
                         exec::Warnings& warnings) {
  const fs::path& file = options.labels;
  if (options.no_labels && !file.empty()) throw input_error("give @labels or @no-labels, not both");
  if (options.no_labels) return ClassIndex({});
  const bool annotated = annotate(listings, file, warnings);
  listings = listings.first(std::min(listings.size(), kScoredListings));
  if (!file.empty() && !annotated && std::ranges::any_of(listings, &Listing::rows))
    apply_label_file(file, listings);
  for (Listing& listing : listings) {
    if (file.empty() && listing.own_labels) listing.labels = listing.own_labels();
    clear_placeholders(listing.labels);
    report_unlabelled(listing, file, warnings);
  }
  return ClassIndex(listings);
}

ClassIndex::ClassIndex(std::span<const Listing> listings) {
  std::set<std::string> distinct;
  size_t numbers = 0;
  size_t total = 0;
  std::string odd_one;
  for (const Listing& listing : listings) {
    for (const auto& [row, count] : listing.labels.counts()) {
      for (const std::string& label : split_labels(row)) {
        distinct.insert(label);
        total += count;
        if (whole_number(label)) {
          numbers += count;
        } else if (odd_one.empty()) {
          odd_one = text("{}: the label '{}' is not a class number",
                         rows_labelled(listing, row, 1).front(), label);
        }
      }
    }
  }
  if (numbers == total) return;
  if (numbers * 10 >= total * 7) throw input_error("{}, as the others are", odd_one);
  names_.assign(distinct.begin(), distinct.end());
}

std::vector<int64_t> ClassIndex::of(const Listing& listing, std::span<const size_t> rows) const {
  if (listing.labels.size() == 0) return {};
  std::vector<int64_t> classes;
  for (const size_t row : rows) {
    for (const std::string& label : split_labels(listing.labels[row])) {
      classes.push_back(names_.empty() ? whole_number(label).value_or(-1)
                                       : std::ranges::lower_bound(names_, label) - names_.begin());
    }
  }
  return classes;
}

}  // namespace onnxtune::data
