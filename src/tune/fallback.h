#pragma once

#include "tune/workbench.h"

// How `quantize --to` decides which layers do not get the format that was asked for.

namespace onnxtune {

/// Below this SQNR, a model is taken to be ruined.
constexpr double kRuinedDb = 20;

/// A layer that got a safer format.
struct Fallback {
  size_t layer = 0;
  std::string reason;
};

struct Conversion {
  Plan plan;
  std::vector<Fallback> fallbacks;
};

/// `format` wherever a layer can take it; elsewhere the first of w8, w16 and fp32 that is
/// safer and that it can take.
Conversion convert_all(const Network& network, const Encodings& encodings, Format format);

/// Moves to safer formats the layers that ruin the model alone, and then the worst of the rest
/// while the whole is still ruined.
void rescue(Conversion& conversion, const Workbench& bench, std::span<const size_t> samples,
            bool made_up);

/// What is left of a model that is of no use, as in "keeps 3 dB"; empty for any other.
std::string describe_ruin(const Tally& total, bool made_up);

}  // namespace onnxtune
