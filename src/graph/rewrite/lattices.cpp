#include "graph/rewrite/lattices.h"

namespace onnxtune::graph {
namespace {

std::vector<int64_t> integers(const Graph& graph, const std::string& value) {
  const Tensor* tensor = graph.constant(value);
  if (!tensor) return {};
  const Tensor wide = convert(*tensor, DataType::kInt64);
  return {std::from_range, wide.values<int64_t>()};
}

}  // namespace

Lattice lattice_of(const Graph& graph, const Wiring& wiring, const std::string& value,
                   const SizesOf& sizes) {
  const std::optional<size_t> producer = wiring.producer(value);
  if (!producer || !graph.nodes[*producer].is("Slice")) return {value};
  const Node& slice = graph.nodes[*producer];
  const std::vector<int64_t> starts = integers(graph, slice.input(1));
  const std::vector<int64_t> ends = integers(graph, slice.input(2));
  const std::vector<int64_t> axes = integers(graph, slice.input(3));
  const std::vector<int64_t> steps = integers(graph, slice.input(4));
  if (axes.empty() || starts.size() != axes.size() || ends.size() != axes.size() ||
      steps.size() != axes.size())
    return {value};
  Lattice lattice = lattice_of(graph, wiring, slice.input(0), sizes);
  const Shape image = sizes ? sizes(slice.input(0)) : Shape();
  const auto length = [&](int64_t axis) {
    return image.size() == 4 && image[axis + 2] > 0 ? image[axis + 2] : INT32_MAX;
  };
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i] < 0 ? axes[i] + 2 : axes[i] - 2;
    if (axis < 0 || axis > 1 || starts[i] < 0 || starts[i] >= steps[i] || ends[i] < length(axis) ||
        lattice.step.at(axis) != 1)
      return {value};
    lattice.start.at(axis) = starts[i];
    lattice.step.at(axis) = steps[i];
  }
  return lattice;
}

std::vector<Lattice> parts_of(const Graph& graph, const Wiring& wiring, const Node& node,
                              const SizesOf& sizes) {
  std::vector<Lattice> parts;
  if (node.is("SpaceToDepth")) {
    const auto block = node.attribute<int64_t>("blocksize", 0);
    for (int64_t i = 0; i < block * block && block <= 8; ++i)
      parts.push_back({node.input(0), {i / block, i % block}, {block, block}});
    return parts;
  }
  if (!node.is("Concat") || node.attribute<int64_t>("axis", 0) != 1) return {};
  std::set<std::array<int64_t, 2>> starts;
  for (const std::string& input : node.inputs) {
    const Lattice& part = parts.emplace_back(lattice_of(graph, wiring, input, sizes));
    if (part.source != parts[0].source || part.step != parts[0].step ||
        !starts.insert(part.start).second)
      return {};
  }
  const int64_t count = std::ssize(parts);
  const bool whole =
      count > 1 && count % parts[0].step[0] == 0 && count / parts[0].step[0] == parts[0].step[1];
  return whole ? parts : std::vector<Lattice>();
}

Tensor interleaved(const Tensor& weight, std::span<const Lattice> parts) {
  const auto [down, across] = parts[0].step;
  const Shape& old = weight.shape();
  const Shape shape{old[0], old[1] / std::ssize(parts), old[2] * down, old[3] * across};
  std::vector<float> values(shape[0] * shape[1] * shape[2] * shape[3]);
  const float* next = weight.values<float>().data();
  for (int64_t filter = 0; filter < shape[0]; ++filter) {
    for (const Lattice& part : parts) {
      for (int64_t plane = filter * shape[1]; plane < (filter + 1) * shape[1]; ++plane) {
        for (int64_t row = part.start[0]; row < shape[2]; row += down) {
          for (int64_t column = part.start[1]; column < shape[3]; column += across)
            values[(plane * shape[2] + row) * shape[3] + column] = *next++;
        }
      }
    }
  }
  return {shape, std::move(values)};
}

}  // namespace onnxtune::graph
