#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/value_info.h"
#include "data/model_config.h"
#include "data/processor.h"

namespace onnxtune::data {

/// Whether a model has an input for token ids.
bool takes_token_ids(std::span<const ValueInfo> inputs);

/// Whether it is a causal language model: by its cache, or else by its architecture.
bool predicts_tokens(std::span<const ValueInfo> inputs, const ModelConfig& config);

/// Makes a text model's feed from three fields, each int64 [rows, positions]: the ids, the token
/// mask and the token types. It knows the inputs by their names.
class TextProcessor final : public Processor {
 public:
  enum class Use : std::uint8_t { kIds, kMask, kTypes, kPositions, kNoPast, kUnknown };

  /// The first token gets `first_position`. Throws InputError for an input that text cannot fill.
  TextProcessor(std::span<const ValueInfo> inputs, int64_t first_position);

  /// Each is nothing if the model leaves it open.
  std::optional<size_t> fixed_rows() const { return fixed_size(0); }
  std::optional<size_t> fixed_length() const { return fixed_size(1); }

  Tensors to_feed(const Tensors& fields) const override;
  uint64_t hash() const override;

 private:
  std::optional<size_t> fixed_size(size_t axis) const;

  std::vector<ValueInfo> inputs_;
  std::vector<Use> uses_;
  int64_t first_position_;
};

}  // namespace onnxtune::data
