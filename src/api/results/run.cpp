#include <cfloat>
#include <cmath>
#include <ranges>

#include "api/results/model.h"
#include "graph/wiring.h"
#include "stats/spread.h"

namespace onnxtune::api {
namespace {

results::Element element_result(long double value, DataType type) {
  if (type == DataType::kBool) return value != 0;
  if (type == DataType::kUint64) return static_cast<uint64_t>(value);
  if (!has_fractions(type)) return static_cast<int64_t>(value);
  if (type == DataType::kDouble || !std::isfinite(value)) return static_cast<double>(value);
  // By way of the shortest digits that give the same float32, so that 0.1 stays 0.1.
  return parse_number<double>(text("{}", static_cast<float>(value))).value_or(0);
}

std::vector<results::Element> elements_result(const Tensor& tensor) {
  if (tensor.type() == DataType::kString) return {std::from_range, strings_of(tensor)};
  std::vector<results::Element> elements;
  for (const long double value : numbers_of(tensor))
    elements.push_back(element_result(value, tensor.type()));
  return elements;
}

results::Timing::Seconds seconds_result(std::vector<double> seconds) {
  const stats::Spread spread = stats::spread_of(std::move(seconds));
  return {spread.count, spread.min, spread.max, spread.mean, spread.deviation, spread.median};
}

results::Check check_result(const eval::OutputCheck& check, const std::string& output,
                            const graph::Node* node) {
  results::Check result{
      .output = output,
      .node = node ? std::optional(node->name) : std::nullopt,
      .op = node ? node->op : "",
      .compared = check.after_softmax ? results::Compared::kSoftmax : results::Compared::kValues,
      .passed = check.failed_samples == 0,
      .values = check.values,
      .mismatches = check.mismatches,
      .failed_samples = check.failed_samples,
      .largest_error = std::min(check.largest_difference, DBL_MAX),
      .problem = check.problem};
  for (const auto& [sample, mismatch] : check.worst) {
    result.worst.push_back({sample, mismatch.position, elements_result(mismatch.actual).at(0),
                            elements_result(mismatch.expected).at(0)});
  }
  return result;
}

std::string check_failure(const results::Check& check) {
  const std::string subject =
      check.node ? text("the first node to fail is '{}': its output", *check.node) : "the output";
  const std::string cause = check.problem.empty()
                                ? text("differs from the reference in {} of {}", check.mismatches,
                                       counted(check.values, "value"))
                                : check.problem;
  return text("{} '{}' {}", subject, check.output, cause);
}

}  // namespace

std::vector<results::Value> tensors_result(const Tensors& tensors,
                                           std::span<const ValueInfo> declared,
                                           bool with_elements) {
  std::vector<results::Value> values;
  for (size_t i = 0; i < tensors.size(); ++i) {
    results::Value& value = values.emplace_back(declared[i].name);
    if (!tensors[i].defined()) continue;
    value.type = to_string(tensors[i].type());
    std::vector<results::Dim>& shape = value.shape.emplace();
    for (const int64_t size : tensors[i].shape()) shape.push_back({size});
    if (with_elements) value.values = elements_result(tensors[i]);
  }
  return values;
}

results::Timing timing_result(const std::vector<double>& seconds, size_t warmup) {
  return {warmup, seconds_result(seconds), seconds_result(stats::middle_half(seconds))};
}

void add_verification(RunResult& result, const VerifyOptions& options,
                      std::span<const eval::OutputCheck> checks, const graph::Graph& graph) {
  if (!options.against) return;
  // In the order of the nodes, where those are known, so that the first failure is the cause.
  const graph::Wiring wiring(graph);
  std::multimap<std::optional<size_t>, results::Check> by_node;
  for (const eval::OutputCheck& check : checks) {
    const std::string& output = result.outputs[check.output].name;
    const std::optional<size_t> node = wiring.producer(output);
    by_node.emplace(node, check_result(check, output, node ? &graph.nodes[*node] : nullptr));
  }
  for (const auto& [node, check] : by_node) {
    if (!check.passed && result.failure.empty())
      result.failure = one_line(text("{}: {}", result.model.path.string(), check_failure(check)));
  }
  result.verification = {.against = *options.against,
                         .rtol = options.rtol.value_or(tasks::kUsualRtol),
                         .atol = options.atol.value_or(tasks::kUsualAtol),
                         .scaled = {!options.rtol, !options.atol},
                         .softmax_axis = options.softmax_axis,
                         .passed = result.failure.empty(),
                         .checks = {std::from_range, std::views::values(by_node)}};
}

}  // namespace onnxtune::api
