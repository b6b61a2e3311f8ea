#pragma once

#include "tasks/metric.h"

// Models that predict the next token. Their first output is logits, [rows, tokens, vocabulary].
// With an encoder, the second is the tokens that they generate.

namespace onnxtune::tasks {

using DecodeTokens = std::function<std::string(std::span<const int64_t>)>;

/// `has_targets` says that the samples' own next tokens are to be predicted. Otherwise the model
/// generates, and `decode`, which may be null, gives its text.
Task language_task(bool has_targets, const DecodeTokens& decode);

/// What the metrics need of the reference's logits, in a hundredth of their size: the likely tokens
/// of each position, and a seeded sample of the others.
Tensor logits_digest(const Tensor& logits, const data::Example& example);

constexpr std::string_view kTokenStatistic = "next tokens";

/// Code that goes by noise takes a tenth of the KL divergence for it, so that 0.1 nats is 20 dB.
double noise_of_tokens(const Stats& stats);

}  // namespace onnxtune::tasks
