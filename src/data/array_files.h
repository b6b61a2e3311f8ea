#pragma once

#include "data/sample_files.h"
#include "data/source.h"

// Sources that give the arrays of one sample at a time.

namespace onnxtune {

/// Each .npy or .npz holds one feed, or pixels. The caller names and counts the rows.
Listing array_files(const std::shared_ptr<const SampleFiles>& files, const SourceRequest& request,
                    Warnings& warnings);

/// The samples that the calling program reads. Each is named by `kind` and its index.
Listing own_samples(const DataSource& source, std::string_view kind, const SourceRequest& request,
                    Warnings& warnings);

}  // namespace onnxtune
