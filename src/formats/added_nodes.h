#pragma once

#include "formats/analyse.h"
#include "quant/device.h"

// Holds the nodes that quantizing adds to a model against the target, as the model's own are.

namespace onnxtune::formats {

/// Why a layer cannot take a format on its target.
struct RefusedFormat {
  size_t layer = 0;
  Format format = Format::kFp32;
  std::string reason;
};

/// Lowers each layer that fits `partitioner` alone, in each format that it can take, and checks the
/// nodes that this adds. It needs no samples.
std::vector<RefusedFormat> refused_formats(const Analysis& analysis,
                                           const target::ShapedModel& model,
                                           const target::Partitioner& partitioner);

/// Throws InputError if the target rules out a QuantizeLinear, DequantizeLinear or Cast that
/// `finished` adds to the network, as converting its inputs and outputs does.
void check_conversions(const graph::Model& finished, const quant::Network& network);

}  // namespace onnxtune::formats
