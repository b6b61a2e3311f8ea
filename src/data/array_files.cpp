// Readers that give the arrays of one sample at a time: a feed, or pixels.

#include "base/own_arrays.h"
#include "data/arrays.h"
#include "data/image/pixel_arrays.h"
#include "data/readers.h"

namespace onnxtune::data {
namespace {

/// Its `read` gives an array for each input, as it was stored.
using OpenArrays = std::function<Entry(size_t row)>;

std::vector<Tensors> first_readable(size_t rows, const OpenArrays& open) {
  std::vector<Tensors> samples;
  for (size_t row = 0; row < rows && samples.size() < kProbedSamples; ++row) {
    try {
      samples.push_back(open(row).read());
    } catch (const InputError&) {
      continue;  // It is reported when the samples are read.
    }
    const auto is_float = [](const Tensor& array) { return is_floating(array.type()); };
    if (std::ranges::all_of(samples.back(), is_float)) break;
  }
  return samples;
}

Tensors as_feed(Tensors arrays, const SourceRequest& request) {
  refuse_pixels(arrays, request);
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = as_input(arrays[i], request.inputs[i]);
  return arrays;
}

/// `images` is how many each row must hold, unless the model's batch is free.
Tensors as_pixels(const Tensor& array, const ImageProcessor& processor, size_t images,
                  const ValueInfo& input) {
  Tensor pixels = pixels_from(array, processor);
  const bool free = input.dims && input.dims->size() == 4 && !input.dims->front().fixed();
  if (!free && pixels.dim(0) != images) throw wrong_shape(input, array.shape());
  return {std::move(pixels)};
}

Listing list_arrays(size_t rows, const OpenArrays& open, const SourceRequest& request) {
  const std::vector<Tensors> probed = first_readable(rows, open);
  const std::shared_ptr<const ImageProcessor> with = image_processor_for(probed, request);
  Listing listing{.rows = rows, .processor = with};
  if (with && count_images(probed.front().front().shape()) == 1) listing.batch = with->batch();
  const size_t images = with ? with->batch() / listing.batch : 0;
  const auto shared = std::make_shared<const SourceRequest>(request);
  listing.open_row = [=](size_t index) {
    Entry row = open(index);
    row.read = [shared, with, images, name = row.name, read = std::move(row.read)] {
      const Tensors arrays = read();
      return about(name, [&] {
        return with ? as_pixels(arrays.front(), *with, images, shared->inputs.front())
                    : as_feed(arrays, *shared);
      });
    };
    return row;
  };
  return listing;
}

/// Undefined if the file has no labels.
Tensor labels_in(const fs::path& path, std::span<const ValueInfo> inputs) {
  try {
    const std::optional<StoredArray> labels = match_arrays(path, inputs).labels;
    return labels ? labels->read() : Tensor();
  } catch (const InputError&) {
    return {};
  }
}

/// The labels of a file's batch. A single row is left as it is, since only all files together show
/// whether it is one-hot.
std::string as_one_row(const Tensor& array) {
  LabelColumn rows;
  rows.add_rows(array);
  if (rows.size() > 1) rows.decode_one_hot();
  return rows.grouped(0, 1, rows.size())[0];
}

/// Prefers the classes in a list, then those stored in the files, then the names of folders.
LabelColumn labels_of(const SampleFiles& files, std::span<const ValueInfo> inputs) {
  if (!files.list.empty() && files.labels.missing() < files.names.size()) return files.labels;
  LabelColumn labels;
  for (size_t file = 0; file < files.names.size(); ++file) {
    const bool is_archive = lower_case(files.names[file]).ends_with(".npz");
    const Tensor array = is_archive ? labels_in(files.locate(file), inputs) : Tensor();
    if (array.defined() && !may_be_classes(array, 1)) return files.labels;
    labels.add(array.defined() && array.size() > 0 ? as_one_row(array) : "");
  }
  labels.decode_one_hot();
  return labels.missing() < labels.size() ? labels : files.labels;
}

Tensors own_tensors(Arrays arrays, std::span<const ValueInfo> inputs) {
  std::map<std::string, Tensor> named;
  ArrayTypes types;
  for (auto& array : arrays) {
    named[array.first] =
        about(text("'{}'", array.first), [&] { return to_tensor(std::move(array.second)); });
    types[array.first] = named[array.first].type();
  }
  Tensors tensors;
  for (const std::string& key : keys_of_inputs(types, inputs)) tensors.push_back(named[key]);
  return tensors;
}

constexpr std::array<std::string_view, 2> kArrayExtensions{".npy", ".npz"};

Listing list_array_files(const std::shared_ptr<const SampleFiles>& files,
                         const SourceRequest& request) {
  const std::span<const ValueInfo> inputs = request.inputs;
  const auto open = [files, inputs](size_t row) {
    const fs::path path = files->locate(row);
    const auto read = [path, inputs] {
      Tensors arrays;
      for (const StoredArray& array : match_arrays(path, inputs).for_inputs)
        arrays.push_back(array.read());
      return arrays;
    };
    return Entry{path, read, path};
  };
  Listing listing = list_arrays(files->names.size(), open, request);
  listing.own_labels = [files, inputs] { return labels_of(*files, inputs); };
  return listing;
}

}  // namespace

const SampleReader kArrayFileReader{.extensions = kArrayExtensions, .list_files = list_array_files};

Listing own_samples(const DataSource& source, std::string_view kind, const SourceRequest& request) {
  if (!source.path.empty()) throw input_error("a data source has a path or `read`, not both");
  if (source.size == 0) throw input_error("the data source has no samples; set its size");
  if (source.labels.size() % source.size != 0) {
    throw input_error("the data source has {} for {}", counted(source.labels.size(), "label"),
                      counted(source.size, "sample"));
  }
  const auto name = [kind = std::string(kind)](size_t row) { return text("{} {}", kind, row); };
  const auto read = std::make_shared<const decltype(source.read)>(source.read);
  const auto open = [name, read, inputs = request.inputs](size_t row) {
    return Entry{name(row), [=] {
                   return about(name(row), [&] { return own_tensors((*read)(row), inputs); });
                 }};
  };
  Listing listing = list_arrays(source.size, open, request);
  listing.row_name = name;
  listing.own_labels = [classes = source.labels, size = source.size] {
    LabelColumn labels;
    for (const int64_t label : classes) labels.add(std::to_string(label));
    return classes.empty() ? labels : labels.grouped(0, size, classes.size() / size);
  };
  return listing;
}

}  // namespace onnxtune::data
