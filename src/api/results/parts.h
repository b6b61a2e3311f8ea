#pragma once

#include <map>

#include "eval/evaluator.h"
#include "eval/timing.h"
#include "exec/context.h"
#include "formats/prepared.h"
#include "graph/load.h"
#include "onnxtune/results.h"
#include "target/partition.h"
#include "tasks/answers.h"
#include "tasks/criteria.h"

// From what the commands found to the parts that their public results share.

namespace onnxtune::api {

results::Interval to_result(const stats::Interval& interval);
results::Fidelity to_result(const tasks::Fidelity& fidelity);
results::Latency to_result(const eval::Latency& latency);
results::ModelFile to_result(const graph::ModelFile& file);
results::Interface to_result(const InterfaceOptions& options);
results::Budget to_result(const Budget& budget);
std::vector<results::Value> to_result(const std::vector<ValueInfo>& values);

template <typename T>
auto to_result(const std::optional<T>& value) {
  return value.transform([](const T& held) { return to_result(held); });
}

template <typename T>
std::optional<T> only_if(bool condition, T value) {
  return condition ? std::optional(std::move(value)) : std::nullopt;
}

std::vector<std::string> format_names(const std::vector<Format>& formats);

/// The budget as it was applied, with the default limit of each output that it does not cover.
results::Budget budget_result(const tasks::Criteria& criteria, const Budget& given,
                              const tasks::Task& task);
results::Data data_result(const DataOptions& options, const data::Dataset& data);
results::Scoring scoring_result(const tasks::Task& task);
std::optional<results::ClassFigures> classes_result(const tasks::ClassFigures& figures);
results::Machine machine_result(const engine::Engine& engine, const exec::Context& context);
/// Empty for one rank.
std::vector<results::Rank> ranks_result(const exec::Context& context);
std::optional<results::Stop> stop_result(const exec::Context& context);

results::Layer layer_result(const quant::Network& network, const formats::SearchSpace& space,
                            size_t index);
/// What a runtime must have to run that plan.
void add_needs(results::QuantizedModel& result, const formats::Prepared& model,
               const quant::Plan& plan);
results::Build build_result(const quant::Plan& plan, size_t bytes, size_t float_bytes,
                            const std::optional<eval::Latency>& latency);

results::Target target_result(const target::Target& target, const fs::path& split = {});
results::Placement placement_result(const target::ShapedModel& model, const target::Target& target,
                                    const target::Partition& placed);
/// The same for a network that has a device, with its rewrites.
results::Placement placement_result(const quant::Network& network, const quant::Plan& plan,
                                    const target::Partition& placed);

}  // namespace onnxtune::api
