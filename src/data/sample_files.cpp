#include "data/sample_files.h"

#include <array>
#include <ranges>
#include <set>

#include "base/text.h"
#include "data/readers.h"
#include "data/table.h"

namespace onnxtune::data {
namespace {

constexpr size_t kMaxFolderDepth = 32;

/// Follows links, but enters no folder twice.
void find_below(const fs::path& folder, const std::function<bool(std::string_view)>& wanted,
                size_t depth, std::set<fs::path>& entered, std::vector<std::string>& found) {
  if (depth > kMaxFolderDepth) {
    throw input_error("{}: folders are nested more than {} deep", folder.string(), kMaxFolderDepth);
  }
  std::error_code error;
  if (!entered.insert(fs::canonical(folder, error)).second) return;
  // Sorted by composed names, so that a copy made on a Mac is split in the same way.
  std::set<std::pair<std::string, std::string>> children;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    const std::string name = it->path().filename();
    children.emplace(composed(name), name);
  }
  if (error) throw input_error("{}: {}", folder.string(), lower_case(error.message()));

  for (const std::string& name : std::views::values(children)) {
    if (name.starts_with('.') || name == "__MACOSX") continue;
    if (is_folder(folder / name)) {
      find_below(folder / name, wanted, depth + 1, entered, found);
    } else if (wanted(name)) {
      found.push_back(folder / name);
    }
  }
}

/// In the root of a segmentation set, the masks are neither samples nor a class of them.
void drop_masks(const fs::path& root, std::vector<std::string>& names) {
  if (!is_folder(root / "images") && !is_folder(root / "JPEGImages")) return;
  for (const char* masks : {"masks", "annotations", "SegmentationClass", "SegmentationObject"}) {
    const std::string start = root / masks / "";
    std::erase_if(names, [&](const std::string& name) { return name.starts_with(start); });
  }
}

/// Such as "val", "train2017" or "test_set".
bool names_a_split(std::string_view folder) {
  constexpr std::array<std::string_view, 16> kSplits{
      "train", "training",   "trainval", "val",   "valid",       "validation", "test",  "testing",
      "eval",  "evaluation", "dev",      "calib", "calibration", "holdout",    "split", "fold"};
  std::string words = lower_case(folder);
  std::ranges::replace_if(words, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  return std::ranges::any_of(std::views::split(words, ' '), [&](const auto& word) {
    return std::ranges::contains(kSplits, std::string_view(word));
  });
}

/// Takes the classes from the first level with several folders that are not just train, val and so
/// on.
LabelColumn label_by_folder(std::span<const std::string> paths) {
  std::vector<std::string_view> rest(paths.begin(), paths.end());
  while (true) {
    LabelColumn level;
    for (std::string_view& path : rest) {
      const size_t slash = path.find('/', 1);
      level.add(std::string(slash == std::string_view::npos ? "" : path.substr(0, slash)));
      path.remove_prefix(slash == std::string_view::npos ? path.size() : slash + 1);
    }
    const auto counts = level.counts();
    if (counts.empty()) return {};
    if (counts.size() > 1 && !std::ranges::all_of(std::views::keys(counts), names_a_split))
      return level;
  }
}

/// Each part of the path with its accents as the disk has them.
fs::path as_on_disk(const fs::path& path) {
  fs::path found;
  for (const fs::path& part : path) {
    const std::array forms{part.string(), composed(part.string()), decomposed(part.string())};
    const auto* const form = std::ranges::find_if(
        forms, [&](auto& name) { return is_file(found / name) || is_folder(found / name); });
    found /= form == forms.end() ? forms.front() : *form;
  }
  return found;
}

}  // namespace

std::string SampleFiles::name(size_t file) const {
  return list.empty() ? names[file] : (list.parent_path() / names[file]).string();
}

/// Relative to the list; failing that, with Windows separators, or relative to where we run.
fs::path SampleFiles::locate(size_t file) const {
  const fs::path written = name(file);
  if (list.empty()) return names[file];
  fs::path tidy = written.lexically_normal();
  if (is_file(written)) return is_file(tidy) ? tidy : written;
  std::string with_slashes = names[file];
  std::ranges::replace(with_slashes, '\\', '/');
  for (const fs::path& other : {list.parent_path() / with_slashes, fs::path(with_slashes)}) {
    if (fs::path found = as_on_disk(other); is_file(found)) return found;
  }
  return tidy;
}

std::vector<std::string> find_files(const fs::path& folder,
                                    const std::function<bool(std::string_view name)>& wanted) {
  std::vector<std::string> names;
  std::set<fs::path> entered;
  find_below(folder, wanted, 0, entered, names);
  return names;
}

SampleFiles list_folder(const fs::path& folder) {
  std::vector<std::string> names = find_files(folder, reader_of_file);
  drop_masks(folder, names);
  // Where there are several kinds, the rarer are something else: previews, or a file of labels.
  const SampleReader* reader = std::ranges::max(kReaders, {}, [&](const SampleReader* one) {
    return std::ranges::count(names, one, reader_of_file);
  });
  std::erase_if(names, [&](const auto& name) { return reader_of_file(name) != reader; });
  if (names.empty()) {
    throw input_error("{}: the folder holds no images, audio, .npy or .npz files", folder.string());
  }
  LabelColumn labels = label_by_folder(names);
  return {std::move(names), std::move(labels)};
}

SampleFiles read_list(const fs::path& list, exec::Warnings& warnings) {
  const std::string contents = read_text(list);
  SampleFiles files{.list = list};
  std::vector<std::string> skipped;
  const auto take = [&](const TableRow& row) {
    // A JSON list of names reads as one of classes.
    const bool alone = row.name.empty() && reader_of_file(row.label);
    if (!alone && !reader_of_file(row.name)) {
      if (!files.names.empty()) skipped.push_back(std::to_string(row.line));
      return;
    }
    files.names.push_back(alone ? row.label : row.name);
    files.labels.add(alone ? "" : row.label);
    if (!is_utf8(row.name) && !is_file(files.locate(files.names.size() - 1)))
      require_utf8(contents);
  };
  about(list.string(), [&] { for_each_row(contents, take); });
  if (files.names.empty()) {
    throw input_error(
        "{}: is not a list of image, audio or array files in UTF-8, nor a .npy or .npz file",
        list.string());
  }
  if (skipped.size() == 1)
    warnings.warn(text("{}: line {} names no sample, and is skipped", list.string(), skipped[0]));
  if (skipped.size() > 1)
    warnings.warn(
        text("{}: lines {} name no sample, and are skipped", list.string(), join_some(skipped)));
  return files;
}

}  // namespace onnxtune::data
