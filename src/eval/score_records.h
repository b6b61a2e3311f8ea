#pragma once

#include "eval/timing.h"
#include "exec/journal.h"
#include "tasks/fidelity.h"

// Measurements as the journal holds them. Fields go by position, so new ones go at the end.

namespace onnxtune {

Record to_record(const Score& score);
Score score_from(const Record& record);

Json to_fields(const Tally& tally);
Tally tally_from(const Json& fields);

Json to_fields(const Latency& latency);
Latency latency_from(const Json& fields);

/// A short name for a list of samples, for keys.
std::string digest(std::span<const size_t> samples);

}  // namespace onnxtune
