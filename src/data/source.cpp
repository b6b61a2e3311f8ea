#include "data/source.h"

#include <set>

#include "base/indices.h"
#include "base/npy.h"
#include "base/random.h"
#include "data/arrays.h"
#include "data/random_feed.h"
#include "data/table.h"
#include "data/test_data.h"

namespace onnxtune {
namespace {

constexpr size_t kMaxFolderDepth = 32;
constexpr size_t kNamedSkips = 10;

struct Listed {
  fs::path path;
  std::string label;
};

/// Follows links, but enters no folder twice.
void find_samples(const fs::path& folder, size_t depth, std::set<fs::path>& entered,
                  std::vector<Listed>& found) {
  if (depth > kMaxFolderDepth) {
    throw input_error("{}: folders are nested more than {} deep", folder.string(), kMaxFolderDepth);
  }
  std::error_code error;
  if (!entered.insert(fs::canonical(folder, error)).second) return;
  std::set<fs::path> children;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    children.insert(it->path());
  }
  if (error) throw input_error("{}: {}", folder.string(), lower_case(error.message()));

  for (const fs::path& child : children) {
    const std::string name = child.filename();
    if (name.starts_with('.') || name == "__MACOSX") continue;
    if (is_folder(child)) {
      find_samples(child, depth + 1, entered, found);
    } else if (sample_kind(name) != SampleKind::kNone) {
      found.push_back({child, ""});
    }
  }
}

/// The class is the first level of folders that differs between samples, if all lie in one.
void label_by_folder(std::vector<Listed>& files) {
  const fs::path first = files.front().path.parent_path();
  const fs::path last = files.back().path.parent_path();
  // The files are sorted, so what the first and the last share, all share.
  const auto level = std::distance(first.begin(), std::ranges::mismatch(first, last).in1);
  const auto deep_enough = [&](const Listed& file) {
    return std::distance(file.path.begin(), file.path.end()) > level + 1;
  };
  if (!std::ranges::all_of(files, deep_enough)) return;
  for (Listed& file : files) file.label = *std::next(file.path.begin(), level);
}

std::vector<Listed> list_folder(const fs::path& folder) {
  std::vector<Listed> files;
  std::set<fs::path> entered;
  find_samples(folder, 0, entered, files);
  const auto is_array = [](const Listed& file) {
    return sample_kind(file.path.string()) == SampleKind::kArrays;
  };
  // Where both kinds are there, the rarer is something else: previews, or a file of labels.
  const bool arrays =
      2 * static_cast<size_t>(std::ranges::count_if(files, is_array)) > files.size();
  std::erase_if(files, [&](const Listed& file) { return is_array(file) != arrays; });
  if (files.empty()) {
    throw input_error("{}: the folder holds no images, .npy or .npz files", folder.string());
  }
  label_by_folder(files);
  return files;
}

/// Relative to the list; failing that, with Windows separators, or relative to where we run.
fs::path resolve(const fs::path& list, std::string name) {
  fs::path beside = (list.parent_path() / name).lexically_normal();
  if (is_file(list.parent_path() / name))
    return is_file(beside) ? beside : list.parent_path() / name;
  std::ranges::replace(name, '\\', '/');
  for (const fs::path& other : {list.parent_path() / name, fs::path(name)}) {
    if (is_file(other)) return other;
  }
  return beside;
}

std::vector<Listed> read_list(const fs::path& list, Context& context) {
  const std::string contents = read_text(list);
  std::vector<Listed> files;
  for (const TableRow& row : about(list.string(), [&] { return parse_table(contents); })) {
    if (sample_kind(row.name) != SampleKind::kNone) {
      files.push_back({resolve(list, row.name), row.label});
    } else if (!files.empty()) {
      context.warn(text("{}: line {} names no sample, and is skipped", list.string(), row.line));
    }
  }
  if (files.empty()) {
    throw input_error("{}: is not a list of image or array files, nor a .npy or .npz file",
                      list.string());
  }
  return files;
}

Source image_files(const std::vector<Listed>& files, const SourceRequest& request,
                   Context& context) {
  Source source;
  source.preprocessor = about(request.path.string(), [&] {
    return std::make_shared<const Preprocessor>(request.inputs, request.images, context);
  });
  const size_t batch = source.preprocessor->batch();
  const size_t count = count_batches(files.size(), batch, request, context);
  for (size_t sample = 0; sample < count; ++sample) {
    const auto part = std::span(files).subspan(sample * batch, batch);
    Entry& entry = source.entries.emplace_back(Entry{.name = part[0].path.string()});
    for (const Listed& file : part) entry.labels.push_back(file.label);
    if (std::ranges::contains(entry.labels, "")) entry.labels.clear();
    entry.read = [own = std::vector(part.begin(), part.end()), with = source.preprocessor] {
      Tensors pixels;
      for (const Listed& file : own) {
        const Bytes bytes = read_file(file.path);
        pixels.push_back(
            with->to_pixels(about(file.path.string(), [&] { return decode_image(bytes.view); })));
        if (pixels.back().shape() != pixels.front().shape()) {
          throw input_error("{}: differs in size from the rest of its batch", file.path.string());
        }
      }
      return Tensors{concatenate(pixels)};
    };
  }
  return source;
}

void refuse_preprocessing(const SourceRequest& request) {
  if (!request.images.preprocess) return;
  throw input_error("{}: holds ready feeds, which --preprocess does not apply to; leave it out",
                    request.path.string());
}

Source from_files(const std::vector<Listed>& files, const SourceRequest& request,
                  Context& context) {
  Source source;
  if (sample_kind(files.front().path.string()) == SampleKind::kImage) {
    source = image_files(files, request, context);
  } else {
    refuse_preprocessing(request);
    for (const Listed& file : files) {
      source.entries.push_back(feed_file(file.path, request.inputs));
      if (!file.label.empty()) source.entries.back().labels = {file.label};
    }
  }
  for (const Listed& file : files) source.files.push_back(file.path);
  return source;
}

Source from_test_sets(const std::vector<fs::path>& sets, const SourceRequest& request) {
  refuse_preprocessing(request);
  Source source;
  for (const fs::path& set : sets) {
    source.entries.push_back({.name = set.string(), .read = [set, inputs = request.inputs] {
                                return read_test_inputs(set, inputs);
                              }});
    source.files.append_range(test_files(set));
  }
  return source;
}

Source open_path(const SourceRequest& request, Context& context) {
  const fs::path& path = request.path;
  if (const auto sets = find_test_sets(path); !sets.empty()) return from_test_sets(sets, request);
  if (is_folder(path)) {
    Source source = from_files(list_folder(path), request, context);
    for (Entry& entry : source.entries) entry.has_order = false;
    return source;
  }

  const Bytes file = read_file(path);
  const SampleKind kind = sample_kind(path.string());
  Source source;
  if (kind == SampleKind::kArrays || looks_like_npy(file.view) || looks_like_npz(file.view)) {
    source = stacked_arrays(request, context);
  } else if (kind == SampleKind::kImage) {
    source = from_files({{path, ""}}, request, context);
  } else {
    source = from_files(read_list(path, context), request, context);
  }
  source.files.push_back(path);
  return source;
}

}  // namespace

void report_skipped(const std::vector<std::string>& failures, size_t total,
                    const DataSource& source, Context& context) {
  if (failures.size() * 2 > total) {
    if (total == 1) throw input_error("{}", failures.front());
    throw input_error("{} ({} of the {} samples cannot be used)", failures.front(), failures.size(),
                      total);
  }
  for (size_t i = 0; i < std::min(failures.size(), kNamedSkips); ++i) {
    context.warn(text("skipped {}", failures[i]));
  }
  if (failures.size() > kNamedSkips) {
    context.warn(text("skipped {} more in {}", failures.size() - kNamedSkips, source_name(source)));
  }
}

void keep_subset(std::vector<Entry>& entries, size_t count, uint64_t seed) {
  std::vector<size_t> chosen = indices(entries.size());
  shuffle(chosen, ~seed);  // Not the order in which they are split later.
  chosen.resize(std::min(count, chosen.size()));
  std::ranges::sort(chosen);
  std::vector<Entry> kept;
  for (const size_t index : chosen) kept.push_back(std::move(entries[index]));
  entries = std::move(kept);
}

Source open_source(const DataSource& source, std::span<const ValueInfo> inputs,
                   const ImageOptions& images, Context& context, std::string_view kind) {
  const SourceRequest request{source_name(source), inputs, images};
  if (source.read) refuse_preprocessing(request);
  if (!source.read && (source.size != 0 || !source.labels.empty()))
    throw input_error("a data source's `size` and `labels` go with `read`, not with a path");
  Source opened = source.read ? own_source(source, kind, inputs) : open_path(request, context);
  for (size_t i = 0; i < opened.entries.size(); ++i) opened.entries[i].index = i;
  return opened;
}

Source made_up_source(std::span<const ValueInfo> inputs, size_t count, uint64_t seed,
                      int64_t unknown_size) {
  Source source;
  for (size_t i = 0; i < count; ++i) {
    source.entries.push_back(
        {.name = text("random sample {}", i),
         .read = [=] { return random_feed(inputs, Random(seed).next() + i, unknown_size); },
         .index = i});
  }
  return source;
}

std::string source_name(const DataSource& source) {
  return source.read ? "the data source" : source.path.string();
}

}  // namespace onnxtune
