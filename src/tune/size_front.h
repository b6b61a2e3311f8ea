#pragma once

#include "tune/front.h"
#include "tune/sensitivity.h"

namespace onnxtune::tuning {

/// The formats that a layer can take, with what each costs. Integer arithmetic is listed only where
/// w8 is not allowed, since it adds error and saves no bytes.
std::vector<Choice> storage_choices(const formats::Prepared& model, const Sensitivity& sensitivity,
                                    size_t layer);

/// The plans with the least bytes for their error, among those of at most `max_bytes`.
/// Nothing here depends on a clock.
Front size_front(const formats::Prepared& model, const Sensitivity& sensitivity, size_t max_bytes);

}  // namespace onnxtune::tuning
