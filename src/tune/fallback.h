#pragma once

#include "eval/evaluator.h"
#include "formats/prepared.h"
#include "tasks/criteria.h"

// How `quantize --to` decides which layers do not get the format that was asked for.

namespace onnxtune::tuning {

/// A layer that got a safer format.
struct Fallback {
  size_t layer = 0;
  std::string reason;
};

struct Conversion {
  quant::Plan plan;
  std::vector<Fallback> fallbacks;
};

/// `format` wherever a layer can take it; elsewhere the first fallback that is safer and that it
/// can take, or else fp32.
Conversion convert_all(const formats::Prepared& model, Format format);

/// Moves to safer formats the layers that ruin the model alone, and then the worst of the rest
/// while the whole is still ruined.
void rescue(Conversion& conversion, const formats::Prepared& model,
            const eval::Evaluator& evaluator, std::span<const size_t> samples, bool made_up);

/// Moves the worst layers to safer formats, and as few as it can, until the budget should hold on
/// `held_out` new samples. Without that number, the budget is only a default, and may be exceeded
/// a few times over.
void keep_budget(Conversion& conversion, const formats::Prepared& model,
                 const eval::Evaluator& evaluator, std::span<const size_t> samples,
                 const tasks::Criteria& criteria, std::optional<size_t> held_out);

}  // namespace onnxtune::tuning
