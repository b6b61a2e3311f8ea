#include "data/source.h"

#include "base/random.h"
#include "base/stored_array.h"
#include "data/array_files.h"
#include "data/image/pixel_arrays.h"
#include "data/random_feed.h"
#include "data/row_listing.h"
#include "data/sample_files.h"
#include "data/stacked_arrays.h"
#include "data/table.h"
#include "data/test_data.h"

namespace onnxtune {
namespace {

constexpr size_t kNamedSkips = 10;

Listing image_files(const std::shared_ptr<const SampleFiles>& files, const SourceRequest& request,
                    Warnings& warnings) {
  Listing listing{.own_labels = [files] { return files->labels; }};
  listing.preprocessor = about(request.path.string(), [&] {
    return std::make_shared<const Preprocessor>(request.inputs, request.images, warnings);
  });
  listing.batch = listing.preprocessor->batch();
  open_row_by_row(listing, [files, with = listing.preprocessor](size_t row) {
    const fs::path path = files->locate(row);
    const auto read = [path, with] {
      const Bytes bytes = read_file(path);
      return Tensors{
          with->to_pixels(about(path.string(), [&] { return decode_image(bytes.view); }))};
    };
    return SeparateRow{path, read, path};
  });
  return listing;
}

Listing from_files(SampleFiles found, const SourceRequest& request, Warnings& warnings) {
  const auto files = std::make_shared<const SampleFiles>(std::move(found));
  Listing listing = sample_kind(files->names.front()) == SampleKind::kImage
                        ? image_files(files, request, warnings)
                        : array_files(files, request, warnings);
  listing.rows = files->names.size();
  listing.row_name = [files](size_t row) { return files->name(row); };
  listing.has_file_names = true;
  return listing;
}

Listing from_test_sets(const std::vector<fs::path>& sets, const SourceRequest& request) {
  refuse_preprocessing(request);
  Listing listing{.rows = sets.size(),
                  .row_name = [sets](size_t row) { return sets[row].string(); },
                  .has_file_names = true};
  open_row_by_row(listing, [sets, inputs = request.inputs](size_t row) {
    return SeparateRow{sets[row],
                       [set = sets[row], inputs] { return read_test_inputs(set, inputs); }};
  });
  for (const fs::path& set : sets) listing.files.append_range(test_files(set));
  return listing;
}

Listing list_path(const SourceRequest& request, Warnings& warnings) {
  const fs::path& path = request.path;
  if (const auto sets = find_test_sets(path); !sets.empty()) return from_test_sets(sets, request);
  if (is_folder(path)) {
    Listing listing = from_files(list_folder(path), request, warnings);
    listing.has_order = false;
    return listing;
  }

  const SampleKind kind = sample_kind(path.string());
  Listing listing;
  if (is_array_file(path) || kind == SampleKind::kArrays) {
    listing = stacked_arrays(request, warnings);
  } else if (kind == SampleKind::kImage) {
    listing = from_files({.names = {path}}, request, warnings);
  } else {
    listing = from_files(read_list(path, warnings), request, warnings);
  }
  listing.files.push_back(path);
  return listing;
}

}  // namespace

void report_skipped(const std::vector<std::string>& failures, size_t total,
                    const DataSource& source, Warnings& warnings) {
  if (failures.size() * 2 > total) {
    if (total == 1) throw input_error("{}", failures.front());
    throw input_error("{} ({} of the {} samples cannot be used)", failures.front(), failures.size(),
                      total);
  }
  for (size_t i = 0; i < std::min(failures.size(), kNamedSkips); ++i) {
    warnings.warn(text("skipped {}", failures[i]));
  }
  if (failures.size() > kNamedSkips) {
    warnings.warn(
        text("skipped {} more in {}", failures.size() - kNamedSkips, source_name(source)));
  }
}

Listing list_samples(const DataSource& source, std::span<const ValueInfo> inputs,
                     const ImageOptions& images, Warnings& warnings, std::string_view kind) {
  const SourceRequest request{source_name(source), inputs, images};
  if (!source.read && (source.size != 0 || !source.labels.empty()))
    throw input_error("a data source's `size` and `labels` go with `read`, not with a path");
  Listing listing =
      source.read ? own_samples(source, kind, request, warnings) : list_path(request, warnings);
  listing.name = request.path;
  return listing;
}

Listing made_up_samples(std::span<const ValueInfo> inputs, size_t count, uint64_t seed,
                        int64_t unknown_size) {
  const auto name = [](size_t row) { return text("random sample {}", row); };
  Listing listing{.name = "random data", .rows = count, .row_name = name};
  open_row_by_row(listing, [=](size_t row) {
    return SeparateRow{
        name(row), [=] { return random_feed(inputs, Random(seed).next() + row, unknown_size); }};
  });
  return listing;
}

std::string source_name(const DataSource& source) {
  return source.read ? "the data source" : source.path.string();
}

}  // namespace onnxtune
