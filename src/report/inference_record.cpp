#include "report/inference_record.h"

#include <cfloat>
#include <cmath>

#include "base/value_json.h"
#include "graph/wiring.h"
#include "report/fields.h"
#include "stats/spread.h"

namespace onnxtune {
namespace {

/// JSON has no NaN and no infinity, so those are text.
Json number_json(long double value, DataType type) {
  if (type == DataType::kBool) return value != 0;
  if (!has_fractions(type))
    return value < 0 ? Json(static_cast<int64_t>(value)) : Json(static_cast<uint64_t>(value));
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  if (type == DataType::kDouble) return static_cast<double>(value);
  // By way of the shortest digits that give the same float32, so that 0.1 stays 0.1.
  return parse_number<double>(text("{}", static_cast<float>(value))).value_or(0);
}

Json elements_json(const Tensor& tensor) {
  if (tensor.type() == DataType::kString) return strings_of(tensor);
  Json elements = Json::array();
  for (const long double value : numbers_of(tensor))
    elements.push_back(number_json(value, tensor.type()));
  return elements;
}

Json tensors_json(const Tensors& tensors, std::span<const ValueInfo> values, bool with_elements) {
  Json list = Json::array();
  for (size_t i = 0; i < tensors.size(); ++i) {
    Json entry{{"name", values[i].name}, {"type", nullptr}, {"shape", nullptr}};
    if (tensors[i].defined()) {
      entry.update({{"type", to_string(tensors[i].type())}, {"shape", tensors[i].shape()}});
      if (with_elements) entry["values"] = elements_json(tensors[i]);
    }
    list.push_back(std::move(entry));
  }
  return list;
}

Json spread_json(std::vector<double> seconds) {
  const Spread spread = spread_of(std::move(seconds));
  return {{"runs", spread.count},
          {"min", spread.min},
          {"max", spread.max},
          {"mean", spread.mean},
          {"deviation", spread.deviation},
          {"median", spread.median}};
}

Json timing_json(const InferenceRecord& record) {
  if (record.seconds.empty()) return {};
  return {{"warmup", record.options.warmup},
          {"all", spread_json(record.seconds)},
          {"middle_half", spread_json(middle_half(record.seconds))}};
}

Json check_json(const OutputCheck& check, const std::string& output, const Node* node) {
  Json worst = Json::array();
  for (const auto& [sample, mismatch] : check.worst) {
    worst.push_back({{"sample", sample},
                     {"position", mismatch.position},
                     {"actual", elements_json(mismatch.actual).at(0)},
                     {"expected", elements_json(mismatch.expected).at(0)}});
  }
  return {{"output", output},
          {"node", node ? Json(node->name) : Json()},
          {"op", node ? Json(node->op) : Json()},
          {"compared", check.after_softmax ? "softmax" : "values"},
          {"passed", check.failed_samples == 0},
          {"values", check.values},
          {"mismatches", check.mismatches},
          {"failed_samples", check.failed_samples},
          {"largest_error", std::min(check.largest_difference, DBL_MAX)},
          {"problem", check.problem.empty() ? Json() : Json(check.problem)},
          {"worst", worst}};
}

/// In the order of the nodes, where those are known, so that the first failure is the cause.
Json checks_json(const InferenceRecord& record) {
  const Graph nothing;
  const Graph& graph = record.graph ? *record.graph : nothing;
  const Wiring wiring(graph);
  std::multimap<std::optional<size_t>, Json> by_node;
  for (const OutputCheck& check : record.checks) {
    const std::string& output = record.signature.outputs[check.output].name;
    const std::optional<size_t> node = wiring.producer(output);
    by_node.emplace(node, check_json(check, output, node ? &graph.nodes[*node] : nullptr));
  }
  Json checks = Json::array();
  for (auto& [node, check] : by_node) checks.push_back(std::move(check));
  return checks;
}

Json failure_json(const InferenceRecord& record, const Json& checks) {
  for (const Json& check : checks) {
    if (check.at("passed")) continue;
    const std::string output = check.at("output");
    const std::string subject = check.at("node").is_null()
                                    ? text("the output '{}'", output)
                                    : text("the first node to fail is '{}': its output '{}'",
                                           check.at("node").get<std::string>(), output);
    const std::string cause =
        check.at("problem").is_null()
            ? text("differs from the reference in {} of {}", check.at("mismatches").dump(),
                   counted(check.at("values"), "value"))
            : check.at("problem").get<std::string>();
    return one_line(text("{}: {} {}", record.name, subject, cause));
  }
  return {};
}

}  // namespace

void InferenceRecord::add_sample(const std::string& sample, const Tensors& feed,
                                 const Tensors& outputs) {
  samples.push_back({{"name", sample},
                     {"inputs", tensors_json(feed, signature.inputs, options.print_input)},
                     {"outputs", tensors_json(outputs, signature.outputs, options.print_output)}});
}

Json inference_json(const InferenceRecord& record) {
  const VerifyOptions& verify = record.options.verify;
  const Json checks = checks_json(record);
  const Json failure = failure_json(record, checks);
  Json verification;
  if (verify.against) {
    verification = {{"against", to_string(*verify.against)},
                    {"rtol", verify.rtol.value_or(kUsualRtol)},
                    {"atol", verify.atol.value_or(kUsualAtol)},
                    {"scaled", {{"rtol", !verify.rtol}, {"atol", !verify.atol}}},
                    {"softmax_axis", or_null(verify.softmax_axis)},
                    {"passed", failure.is_null()},
                    {"checks", checks}};
  }
  Json json = new_record("onnxtune-inference", 1);
  json.update({{"model", {{"path", record.name}}},
               {"seed", record.context.seed()},
               {"machine", machine_json(record.engine, record.context)},
               {"inputs", values_json(record.signature.inputs)},
               {"outputs", values_json(record.signature.outputs)},
               {"compiled", text_or_null(record.origin)},
               {"load_seconds", record.load_seconds},
               {"samples", record.samples},
               {"timing", timing_json(record)},
               {"verification", verification},
               {"saved_ref", path_json(record.options.save_ref)},
               {"failure", failure},
               {"warnings", record.context.warnings.all()}});
  json["machine"]["engine"] = record.settings;
  return json;
}

}  // namespace onnxtune
