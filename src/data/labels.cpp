#include "data/labels.h"

#include <cmath>
#include <map>
#include <set>

#include "base/npy.h"
#include "data/arrays.h"
#include "data/table.h"

namespace onnxtune {
namespace {

/// Also takes "7.0" and "7,0", which spreadsheets and NumPy write.
std::optional<int64_t> class_number(std::string label) {
  std::ranges::replace(label, ',', '.');
  if (label.starts_with('+')) label.erase(0, 1);
  const auto value = parse_number<double>(label);
  if (!value || std::abs(*value) > 1e15 || *value != std::trunc(*value)) return std::nullopt;
  return static_cast<int64_t>(*value);
}

/// "a/b/c.jpg" gives that, "b/c.jpg", "c.jpg" and "c": the ways to name a file, closest first.
std::vector<std::string> names_for(std::string name) {
  std::ranges::replace(name, '\\', '/');
  name = fs::path(name).lexically_normal();
  std::vector<std::string> names{name};
  for (size_t at = name.find('/'); at != std::string::npos; at = name.find('/', at + 1)) {
    names.push_back(name.substr(at + 1));
  }
  if (sample_kind(name) != SampleKind::kNone) names.push_back(fs::path(name).stem());
  return names;
}

void apply_in_order(const std::vector<std::string>& labels, std::span<Entry* const> entries) {
  if (!labels.empty() && !std::ranges::all_of(entries, &Entry::has_order)) {
    throw input_error(
        "holds classes without file names, and a folder's files have no order; put a name on each "
        "row");
  }
  if (labels.empty() || labels.size() % entries.size() != 0) {
    throw input_error("holds {} for {}", counted(labels.size(), "label"),
                      counted(entries.size(), "sample"));
  }
  const size_t each = labels.size() / entries.size();
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto own = std::span(labels).subspan(i * each, each);
    entries[i]->labels.assign(own.begin(), own.end());
  }
}

void apply_by_name(const std::vector<TableRow>& rows, std::span<Entry* const> entries) {
  std::map<std::string, std::vector<const TableRow*>> rows_by_name;
  for (const TableRow& row : rows) {
    if (row.label.empty()) continue;
    for (const std::string& name : names_for(row.name)) rows_by_name[name].push_back(&row);
  }
  std::map<const TableRow*, std::string> owners;
  for (Entry* entry : entries) {
    std::vector<std::string> names = names_for(entry->name);
    if (entry->name.ends_with(']')) {  // A row of an array goes by its index.
      const size_t open = entry->name.rfind('[');
      names = {entry->name.substr(open + 1, entry->name.size() - open - 2)};
    }
    const auto name =
        std::ranges::find_if(names, [&](auto& key) { return rows_by_name.contains(key); });
    if (name == names.end()) throw input_error("has no label for {}", entry->name);
    const TableRow* row = rows_by_name[*name].front();
    for (const TableRow* other : rows_by_name[*name]) {
      if (other->label != row->label) throw input_error("gives '{}' more than one class", *name);
    }
    if (const std::string& owner = owners.emplace(row, entry->name).first->second;
        owner != entry->name) {
      throw input_error("line {} fits both {} and {}; give each its own row", row->line, owner,
                        entry->name);
    }
    entry->labels = {row->label};
  }
}

}  // namespace

void apply_label_file(const fs::path& path, std::span<Entry* const> entries) {
  const Bytes file = read_file(path);
  about(path.string(), [&] {
    if (looks_like_npy(file.view)) {
      apply_in_order(labels_from(parse_npy(file)), entries);
      return;
    }
    const std::vector<TableRow> rows = parse_table(read_text(path));
    if (!rows.empty() && !rows.front().name.empty()) {
      apply_by_name(rows, entries);
      return;
    }
    std::vector<std::string> labels;
    for (const TableRow& row : rows) labels.push_back(row.label);
    apply_in_order(labels, entries);
  });
}

ClassIndex::ClassIndex(std::span<Entry* const> entries) {
  std::set<std::string> distinct;
  size_t numbers = 0;
  size_t total = 0;
  std::string odd_one;
  for (const Entry* entry : entries) {
    for (const std::string& label : entry->labels) {
      distinct.insert(label);
      ++total;
      if (class_number(label)) {
        ++numbers;
      } else if (odd_one.empty()) {
        odd_one = text("{}: the label '{}' is not a class number", entry->name, label);
      }
    }
  }
  if (numbers == total) return;
  if (numbers * 10 >= total * 7) throw input_error("{}, as the others are", odd_one);
  names_.assign(distinct.begin(), distinct.end());
}

std::vector<int64_t> ClassIndex::of(const Entry& entry) const {
  std::vector<int64_t> classes;
  for (const std::string& label : entry.labels) {
    classes.push_back(names_.empty() ? class_number(label).value_or(-1)
                                     : std::ranges::lower_bound(names_, label) - names_.begin());
  }
  return classes;
}

}  // namespace onnxtune
