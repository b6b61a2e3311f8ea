#include "data/readers.h"

#include "base/random.h"
#include "data/random_feed.h"

namespace onnxtune::data {
namespace {

Listing list_files(SampleFiles found, const SourceRequest& request) {
  const auto files = std::make_shared<const SampleFiles>(std::move(found));
  Listing listing = reader_of_file(files->names.front())->list_files(files, request);
  listing.rows = files->names.size();
  listing.row_name = [files](size_t row) { return files->name(row); };
  listing.has_file_names = true;
  return listing;
}

Listing list_path(const SourceRequest& request) {
  for (const SampleReader* reader : kReaders) {
    if (auto listing = reader->list_path ? reader->list_path(request) : std::nullopt)
      return std::move(*listing);
  }
  const fs::path& path = request.path;
  if (is_folder(path)) {
    Listing listing = list_files(list_folder(path), request);
    listing.has_order = false;
    return listing;
  }
  Listing listing = list_files(reader_of_file(path.string()) ? SampleFiles{.names = {path}}
                                                             : read_list(path, request.warnings),
                               request);
  listing.files.push_back(path);
  return listing;
}

}  // namespace

const SampleReader* reader_of_file(std::string_view name) {
  const std::string extension = lower_case(name.substr(std::min(name.rfind('.'), name.size())));
  for (const SampleReader* reader : kReaders) {
    if (std::ranges::contains(reader->extensions, extension)) return reader;
  }
  return nullptr;
}

Listing list_samples(const DataSource& source, std::span<const ValueInfo> inputs,
                     const ImageOptions& images, exec::Warnings& warnings, const TextRequest& text,
                     std::string_view kind, const RunReference& reference) {
  const SourceRequest request{source_name(source), inputs, images, warnings, text, reference};
  if (!source.read && (source.size != 0 || !source.labels.empty()))
    throw input_error("a data source's `size` and `labels` go with `read`, not with a path");
  Listing listing = source.read ? own_samples(source, kind, request) : list_path(request);
  listing.name = request.path;
  return listing;
}

Listing made_up_samples(std::span<const ValueInfo> inputs, size_t count, uint64_t seed,
                        int64_t unknown_size) {
  const auto name = [](size_t row) { return text("random sample {}", row); };
  const auto open = [=](size_t row) {
    return Entry{name(row),
                 [=] { return random_feed(inputs, Random(seed).next() + row, unknown_size); }};
  };
  return {.name = "random data", .rows = count, .row_name = name, .open_row = open};
}

std::string source_name(const DataSource& source) {
  return source.read ? "the data source" : source.path.string();
}

}  // namespace onnxtune::data
