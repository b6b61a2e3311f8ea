#pragma once

#include "data/source.h"

namespace onnxtune {

/// One .npy or .npz whose first axis counts samples.
Source stacked_arrays(const SourceRequest& request, Context& context);

/// A .npy or .npz that holds one feed.
Entry feed_file(const fs::path& path, std::span<const ValueInfo> inputs);

/// The samples that the calling program reads. Each is named by `kind` and its index.
Source own_source(const DataSource& source, std::string_view kind,
                  std::span<const ValueInfo> inputs);

/// An array of classes, or of one-hot rows, as the text that a label file would hold.
std::vector<std::string> labels_from(const Tensor& array);

/// How many whole batches `items` make. Warns of a remainder, and throws InputError for none.
size_t count_batches(size_t items, size_t batch, const SourceRequest& request, Context& context);

}  // namespace onnxtune
