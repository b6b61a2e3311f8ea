#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/option_id.h"
#include "base/value_info.h"
#include "onnxtune/options.h"

// Options about samples mean the same in every command, and none is ignored in silence. Each check
// throws InputError.

namespace onnxtune::data {

/// Refuses options that make no sense together.
void check_sample_options(const DataOptions& options);

/// Refuses the options about text if no source is text.
void check_text_options(const DataOptions& options, std::span<const ValueInfo> inputs);

/// For when there are no samples: refuses every option that is about them.
void refuse_without_samples(const DataOptions& options);

enum class SampleUse : std::uint8_t { kRunning, kScoring };

/// For a command that does not calibrate: refuses what it would not read.
void refuse_unread_samples(const DataOptions& options, SampleUse use);

/// The first that is given of the options that refine `preprocess`.
std::optional<OptionId> image_refinement(const ImageOptions& images);

}  // namespace onnxtune::data
