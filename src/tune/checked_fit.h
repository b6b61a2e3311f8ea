#pragma once

#include "pipeline/float_model.h"
#include "target/fit.h"

namespace onnxtune::tuning {

/// Applies target::fit() to a normalised form of `source`, and returns the rewrites. If they change
/// the results on `feeds`, it warns and leaves the model as it is.
std::vector<results::Rewrite> fit_checked(graph::Model& model, const pipeline::FloatModel& source,
                                          const target::Target& target,
                                          const std::set<std::string>& kept,
                                          const std::vector<Tensors>& feeds,
                                          const engine::Engine& engine, exec::Warnings& warnings);

}  // namespace onnxtune::tuning
