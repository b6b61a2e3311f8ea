#pragma once

#include "quant/encode.h"
#include "quant/writer.h"

// The steps of lower(), in order. Each takes the model as the one before left it.

namespace onnxtune {

struct Lowering {
  const Network& network;
  const Encodings& encodings;
  const Plan& plan;
  Model model;
  Namer namer;
  std::map<size_t, std::string> codes;  ///< By layer: the name of its stored weight.
};

/// Whether int8-dynamic stores the layer's codes as uint8, with a zero point of 128. ONNX Runtime's
/// ConvInteger takes int8 weights only from 1.24 on, and is several times slower with them.
inline bool has_unsigned_dynamic_codes(const Layer& layer) { return layer.op == "Conv"; }

/// Replaces each weight by its codes, and by nodes that decode them under the old name.
void lower_weights(Lowering& work);

/// Writes the corrected biases, and the static int8 regions.
void lower_int8(Lowering& work);

/// Replaces the nodes of int8-dynamic layers by integer ones.
void lower_dynamic(Lowering& work);

/// Puts the fp16 layers, and the safe nodes connected to them, in half precision.
void lower_half(Lowering& work);

}  // namespace onnxtune
