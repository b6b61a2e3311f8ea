#pragma once

#include "base/json.h"
#include "eval/evaluator.h"
#include "eval/timing.h"
#include "exec/context.h"
#include "formats/search_space.h"
#include "graph/load.h"
#include "tasks/criteria.h"
#include "tasks/scorer.h"

// The parts that several commands' JSON has in common.

namespace onnxtune {

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Null for what is empty.
Json text_or_null(std::string_view words);
Json path_json(const fs::path& path);
Json interval_json(const std::optional<Interval>& interval);

/// Format, version, and the version of onnxtune.
Json new_record(std::string_view format, int version);

Json model_json(const ModelFile& file);
Json interface_json(const InterfaceOptions& options);
Json data_json(const DataOptions& options, const Dataset& data);
/// The default limit of each output that the budget does not cover.
Json guards_json(const Guards& guards, const Task& task);
/// Which output holds the answers, and whether labels were used.
Json scoring_json(const Task& task);
/// Null for one rank.
Json ranks_json(const Context& context);
Json machine_json(const Engine& engine, const Context& context);
Json layer_json(const Network& network, const SearchSpace& space, size_t index);
Json latency_json(const std::optional<Latency>& latency);
Json fidelity_json(const Fidelity& fidelity);

/// Size, and layers per format.
Json build_json(const Plan& plan, size_t bytes, size_t float_bytes);

}  // namespace onnxtune
