#include "data/labels.h"

#include <unordered_map>

#include "base/hash.h"
#include "base/stored_array.h"
#include "base/text.h"
#include "data/readers.h"
#include "data/table.h"

namespace onnxtune::data {
namespace {

/// "a/b/c.jpg" gives that, "b/c.jpg", "c.jpg" and "c": the ways to name a file, closest first.
std::vector<std::string> names_for(std::string_view written) {
  std::string name = composed(written);
  std::ranges::replace(name, '\\', '/');
  if (name.contains("./") || name.contains("//")) name = fs::path(name).lexically_normal();
  std::vector<std::string> names{name};
  for (size_t at = name.find('/'); at != std::string::npos; at = name.find('/', at + 1)) {
    names.push_back(name.substr(at + 1));
  }
  if (reader_of_file(name)) names.push_back(names.back().substr(0, names.back().rfind('.')));
  return names;
}

size_t total_rows(std::span<const Listing> listings) {
  size_t total = 0;
  for (const Listing& listing : listings) total += listing.rows;
  return total;
}

void apply_in_order(const LabelColumn& labels, std::span<Listing> listings) {
  if (labels.size() > 0 && !std::ranges::all_of(listings, &Listing::has_order)) {
    throw input_error(
        "holds classes without file names, and a folder's files have no order; put a name on each "
        "row");
  }
  const size_t total = total_rows(listings);
  if (labels.size() == 0 || labels.size() % total != 0)
    throw input_error("holds {} for {}", counted(labels.size(), "label"), counted(total, "sample"));
  const size_t each = labels.size() / total;
  size_t first = 0;
  for (Listing& listing : listings) {
    listing.labels = labels.grouped(first, listing.rows, each);
    first += listing.rows * each;
  }
}

/// Takes the rows of a table one at a time, and keeps those that may name a sample.
class NameMatcher {
 public:
  explicit NameMatcher(std::span<const Listing> listings) {
    for (const Listing& listing : listings) {
      if (!listing.has_file_names) {
        by_index_.resize(std::max(by_index_.size(), listing.rows));
        continue;
      }
      for (size_t row = 0; row < listing.rows; ++row) {
        for (const std::string& name : names_for(listing.row_name(row)))
          by_name_.try_emplace(hash_bytes(name));
      }
    }
  }

  void take(const TableRow& row) {
    const size_t place = labels_.size();
    const auto offer = [&](Match& match) {
      if (labels_.size() == place) labels_.add(row.label);
      if (match.place == Match::kNone || labels_[match.place].empty())
        match.place = static_cast<uint32_t>(place);
      if (!row.label.empty() && labels_[match.place] != labels_[place]) match.disputed = true;
    };
    if (const int64_t index = whole_number(row.name).value_or(-1);
        index >= 0 && !by_index_.empty()) {
      if (index < std::ssize(by_index_)) offer(by_index_[index]);
      last_index_ = std::max(last_index_, index);
    }
    if (by_name_.empty()) return;
    for (const std::string& name : names_for(row.name)) {
      const auto found = by_name_.find(hash_bytes(name));
      if (found != by_name_.end()) offer(found->second);
    }
  }

  void apply(std::span<Listing> listings) const {
    if (last_index_ > 0 && by_index_.front().place == Match::kNone)
      throw input_error("has no row 0; the rows of an array count from 0");
    std::vector<std::pair<const Listing*, size_t>> owners(labels_.size());
    for (Listing& listing : listings) {
      for (size_t row = 0; row < listing.rows; ++row) {
        const Match match = closest(listing, row);
        if (match.place == Match::kNone) {
          listing.labels.add("");
          continue;
        }
        if (match.disputed)
          throw input_error("gives {} more than one class", listing.row_name(row));
        auto& [owner, owner_row] = owners[match.place];
        if (owner != nullptr && owner->row_name(owner_row) != listing.row_name(row)) {
          throw input_error("one row fits both {} and {}; give each its own row",
                            owner->row_name(owner_row), listing.row_name(row));
        }
        owners[match.place] = {&listing, row};
        listing.labels.add(labels_[match.place]);
      }
    }
  }

 private:
  struct Match {
    static constexpr uint32_t kNone = UINT32_MAX;
    uint32_t place = kNone;  ///< In `labels_`.
    bool disputed = false;   ///< Another row of that name has another class.
  };

  Match closest(const Listing& listing, size_t row) const {
    if (!listing.has_file_names) return by_index_[row];
    for (const std::string& name : names_for(listing.row_name(row))) {
      const Match match = by_name_.at(hash_bytes(name));
      if (match.place != Match::kNone) return match;
    }
    return {};
  }

  LabelColumn labels_;  ///< Of the rows that were kept.
  std::unordered_map<uint64_t, Match> by_name_;
  std::vector<Match> by_index_;
  int64_t last_index_ = 0;
};

void apply_table(std::string_view contents, std::span<Listing> listings) {
  std::optional<NameMatcher> matcher;
  LabelColumn in_order;
  LabelColumn line_by_line;  // With an empty label for each empty line.
  size_t last_line = 0;
  for_each_row(contents, [&](const TableRow& row) {
    if (last_line == 0 && !row.name.empty()) matcher.emplace(listings);
    if (matcher) {
      matcher->take(row);
    } else {
      in_order.add(row.label);
      for (size_t line = last_line + 1; last_line > 0 && line < row.line; ++line)
        line_by_line.add("");
      line_by_line.add(row.label);
    }
    last_line = row.line;
  });
  if (matcher) {
    matcher->apply(listings);
  } else {
    apply_in_order(line_by_line.size() == total_rows(listings) ? line_by_line : in_order, listings);
  }
}

LabelColumn read_label_array(const fs::path& path) {
  const std::map<std::string, StoredArray> arrays = open_arrays(path);
  const StoredArray& array = arrays.begin()->second;
  if (arrays.size() > 1 || array.type() == DataType::kUndefined || array.shape().empty())
    throw input_error("{}: must hold one array, of classes", path.string());
  LabelColumn labels;
  array.for_each_block([&](const Tensor& block) {
    // [1, N] is a list of classes, as MATLAB saves one.
    labels.add_rows(array.rows() == 1 ? block.reshaped({static_cast<int64_t>(block.size())})
                                      : block);
    return true;
  });
  labels.decode_one_hot();
  return labels;
}

}  // namespace

void apply_label_file(const fs::path& path, std::span<Listing> listings) {
  if (is_array_file(path)) {
    const LabelColumn labels = read_label_array(path);
    about(path.string(), [&] { apply_in_order(labels, listings); });
    return;
  }
  const std::string contents = read_text(path);
  about(path.string(), [&] {
    // Text that is not UTF-8 is harmless in a header, so it is only reported if the labels do not
    // fit.
    try {
      apply_table(contents, listings);
    } catch (const InputError&) {
      require_utf8(contents);
      throw;
    }
    const auto lacks_some = [](const Listing& listing) { return listing.labels.missing() > 0; };
    if (std::ranges::any_of(listings, lacks_some)) require_utf8(contents);
  });
}

}  // namespace onnxtune::data
