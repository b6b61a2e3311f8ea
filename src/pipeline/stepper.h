#pragma once

#include <map>
#include <span>

#include "engine/engine.h"

namespace onnxtune::pipeline {

/// A loaded model: a session for each of its graphs.
using Sessions = std::span<const engine::Session* const>;

/// The graphs of a model that generates tokens, in the order of its files: an encoder if it has
/// one, the decoder, and the decoder of later steps if that is another.
struct GraphRoles {
  std::vector<Signature> signatures;
  bool has_encoder = false;

  size_t first_decoder() const { return has_encoder ? 1 : 0; }
  size_t later_decoder() const { return signatures.size() - 1; }
  /// Whether the decoder gives a cache that a later step takes back.
  bool has_cache() const;
};

/// What an input of a decoder is for, by the names that exporters give.
enum class DecoderInput : std::uint8_t {
  kIds,
  kMask,
  kPositions,
  kTypes,
  kPast,
  kHasPast,
  kEncoded,
  kEncoderMask,
  kUnknown,
};
DecoderInput decoder_input(const ValueInfo& input);

/// The place of the scores of the next token among a decoder's outputs.
size_t logits_output(std::span<const ValueInfo> outputs);

/// One sequence on its way through a decoder. It feeds the cache, the masks and the positions. A
/// copy carries on from the same place.
class Stepper {
 public:
  /// Runs the encoder, if there is one, on its part of `feed`. The arguments must outlive it.
  Stepper(const GraphRoles& roles, Sessions sessions, const Tensors& feed);

  /// Returns the logits of those tokens: [tokens, vocabulary].
  Tensor step(std::span<const int64_t> tokens);
  /// The time that the graphs have taken so far, by the engine's clock.
  double seconds() const { return seconds_; }

 private:
  Tensor value_for(const ValueInfo& input, std::span<const int64_t> tokens, int64_t past) const;

  const GraphRoles* roles_;
  Sessions sessions_;
  Tensor encoded_;
  Tensor encoder_mask_;
  std::vector<int64_t> tokens_;
  std::map<std::string, Tensor> cache_;
  double seconds_ = 0;
};

}  // namespace onnxtune::pipeline
