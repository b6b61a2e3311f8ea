#include <ranges>

#include "graph/wiring.h"
#include "tasks/heads.h"

// Which outputs have a row for each thing that the graph selects.

namespace onnxtune::tasks {
namespace {

/// Operators that move or scale rows, and mix none with another.
bool keeps_rows(const graph::Node& node) {
  return node.named({"Add",
                     "Cast",
                     "Clip",
                     "Concat",
                     "DequantizeLinear",
                     "Div",
                     "Exp",
                     "Expand",
                     "Flatten",
                     "Floor",
                     "Identity",
                     "Max",
                     "Min",
                     "Mod",
                     "Mul",
                     "Pad",
                     "QuantizeLinear",
                     "Reshape",
                     "Sigmoid",
                     "Slice",
                     "Split",
                     "Squeeze",
                     "Sub",
                     "Tile",
                     "Transpose",
                     "Unsqueeze",
                     "Where",
                     "Gather",
                     "GatherElements",
                     "GatherND"});
}

struct Selection {
  size_t node = 0;
  /// The rows are things that were selected. Without that, they are the best scores in order.
  bool gathers = false;

  auto operator<=>(const Selection&) const = default;
};

/// The last one that a value comes from.
std::optional<Selection> selection_behind(const graph::Graph& graph, const graph::Wiring& wiring,
                                          const std::string& output) {
  std::optional<Selection> last;
  std::set<std::pair<std::string, bool>> seen;
  for (std::vector<std::pair<std::string, bool>> open{{output, false}}; !open.empty();) {
    const auto [value, is_index] = open.back();
    open.pop_back();
    const std::optional<size_t> producer = wiring.producer(value);
    if (!producer || !seen.emplace(value, is_index).second) continue;
    const graph::Node& node = graph.nodes[*producer];
    if (node.named({"NonMaxSuppression", "NonZero", "TopK"}))
      last = std::max(
          last, std::optional(Selection{*producer, is_index || node.op == "NonMaxSuppression"}));
    for (size_t i = 0; keeps_rows(node) && i < node.inputs.size(); ++i)
      open.emplace_back(node.inputs[i], is_index || (i == 1 && node.op.starts_with("Gather")));
  }
  return last;
}

/// The first whose size varies; or else the one of TopK's size, or the first that is not 1.
std::optional<size_t> row_axis(std::span<const Tensors> samples, size_t output, const Tensor* top) {
  const Tensor& first = samples[0][output];
  if (!first.is_plain()) return std::nullopt;
  for (size_t axis = 0; axis < first.rank() && !top; ++axis) {
    if (std::ranges::any_of(samples, [&](const Tensors& other) {
          return other[output].rank() == first.rank() && other[output].dim(axis) != first.dim(axis);
        }))
      return axis;
  }
  for (size_t axis = 0; axis < std::min<size_t>(first.rank(), 2); ++axis) {
    if (first.dim(axis) != 1 && (!top || numbers_of(*top).at(0) == first.dim(axis))) return axis;
  }
  return std::nullopt;
}

bool has_as_many_rows(std::span<const Tensors> samples, RowSet::Column first,
                      RowSet::Column second) {
  return std::ranges::all_of(samples, [&](const Tensors& outputs) {
    return first.axis < outputs[first.output].rank() &&
           second.axis < outputs[second.output].rank() &&
           outputs[first.output].dim(first.axis) == outputs[second.output].dim(second.axis);
  });
}

}  // namespace

std::vector<RowSet> find_rows(const TaskEvidence& evidence) {
  if (!evidence.graph) return {};
  const graph::Graph& graph = *evidence.graph;
  const graph::Wiring wiring(graph);
  std::vector<std::pair<Selection, size_t>> selected;
  for (size_t i = 0; i < evidence.signature.outputs.size(); ++i) {
    const std::optional<Selection> found =
        selection_behind(graph, wiring, evidence.signature.outputs[i].name);
    if (found && evidence.given_role(i) != Role::kIgnore) selected.emplace_back(*found, i);
  }
  if (selected.empty()) return {};
  std::vector<Tensors> samples;
  for (size_t i = 0; i < std::min(evidence.samples, kFormSamples); ++i)
    samples.push_back(evidence.reference(i));

  std::ranges::stable_partition(selected, [](const auto& entry) { return entry.first.gathers; });
  std::map<size_t, RowSet> sets;
  for (const auto& [selection, output] : selected) {
    const graph::Node& node = graph.nodes[selection.node];
    const std::optional<size_t> axis =
        row_axis(samples, output, node.is("TopK") ? graph.constant(node.input(1)) : nullptr);
    if (!axis || (!selection.gathers && !sets.contains(selection.node))) continue;
    std::vector<RowSet::Column>& columns = sets[selection.node].columns;
    if (columns.empty() || has_as_many_rows(samples, columns[0], {output, *axis}))
      columns.push_back({output, *axis});
  }
  // Ids alone are a ranking, whose first place counts.
  std::erase_if(sets, [&](const auto& entry) {
    return graph.nodes[entry.first].is("TopK") &&
           std::ranges::all_of(entry.second.columns, [&](const RowSet::Column& column) {
             return holds_ids(samples.front()[column.output]);
           });
  });
  return {std::from_range, std::views::values(sets)};
}

}  // namespace onnxtune::tasks
