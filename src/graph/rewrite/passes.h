#pragma once

#include <functional>
#include <optional>

#include "graph/graph.h"

// The passes of normalize(). Each covers the bodies inside the graph too, and keeps its results.

namespace onnxtune::graph {

/// Puts producers before readers, moving as little as it can. Throws InputError for a cycle, a
/// value that is never defined, or one that is defined twice.
void sort_nodes(Graph& graph);

/// Gives each node a name that is unique in its graph. Returns the names that were repeated.
std::vector<std::string> name_nodes(Graph& graph);

/// Inputs that have a stored value stop being inputs. Returns how many.
size_t fix_stored_inputs(Graph& graph);

/// Turns Constant nodes into constants.
void lift_constants(Graph& graph);

/// Removes Identity, and Dropout that is not training.
void remove_no_ops(Graph& graph);

/// Of nodes that compute the same, and of equal indices and scalars, keeps the first.
void merge_duplicates(Graph& top);

/// Runs a model that has no inputs. Nothing if it cannot be run.
using Evaluate = std::function<std::optional<Tensors>(const Model&)>;

/// Replaces nodes that read only constants by their results, unless that grows the file.
void fold_constants(Model& model, const Evaluate& evaluate);

/// Folds Gemm's alpha and beta into its constants, and makes a constant bias one per column.
void simplify_gemm(Graph& graph);

/// Folds BatchNormalization into the Conv, ConvTranspose or Gemm before it.
void fold_batch_norm(Graph& graph);

/// Folds SpaceToDepth, or strided Slices that are joined to the same effect, into the Conv after
/// it, whose kernel and strides grow.
void fold_space_to_depth(Graph& top);

}  // namespace onnxtune::graph
