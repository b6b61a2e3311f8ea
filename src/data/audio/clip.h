#pragma once

#include <cstdint>
#include <vector>

#include "base/files.h"

namespace onnxtune::data {

/// A file's sound at `rate` samples a second, mixed to one channel, and cut to `most` samples.
/// Throws InputError, naming the file, if it is not audio, is truncated, or is too short to use.
std::vector<float> read_clip(const fs::path& path, size_t rate, size_t most = SIZE_MAX);

/// By the file's header; 0 if that cannot be read.
double clip_seconds(const fs::path& path);

}  // namespace onnxtune::data
