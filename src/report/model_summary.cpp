// The terminal text of `inspect` and `run`.

#include <algorithm>
#include <span>
#include <variant>

#include "base/tensor.h"
#include "base/text.h"
#include "onnxtune/format.h"
#include "report/comparison.h"
#include "report/json/result_json.h"
#include "report/placement_text.h"
#include "report/summary.h"
#include "report/task_words.h"
#include "report/text_table.h"

namespace onnxtune::reporting {
namespace {

constexpr size_t kShownOutputs = 8;
constexpr size_t kShownFailures = 3;

std::string values_table(std::span<const results::Value> values,
                         const std::optional<results::Scoring>& scoring = {}) {
  std::vector<TextRow> rows;
  for (const results::Value& value : values) {
    std::vector<std::string> dims;
    for (const auto& [size, symbol] : value.shape.value_or(std::vector<results::Dim>()))
      dims.push_back(size >= 0 ? std::to_string(size) : symbol.empty() ? "?" : symbol);
    rows.push_back({value.name, value.type.empty() ? "not a tensor" : value.type,
                    value.shape ? text("[{}]", join(dims)) : ""});
    if (scoring) rows.back().push_back(role_text(*scoring, rows.size() - 1));
  }
  return format_table(rows);
}

std::string layers_table(const std::vector<results::Layer>& layers) {
  if (layers.empty()) return "  none with a float32 weight\n";
  std::vector<TextRow> rows{{"name", "operator", "weight", "size", "can take"}};
  for (const results::Layer& layer : layers) {
    std::vector<std::string> formats;
    for (const Format format : quantized_formats()) {
      if (!layer.excluded.contains(to_string(format))) formats.emplace_back(to_string(format));
    }
    rows.push_back({layer.name, layer.op, to_string(layer.shape), byte_count(layer.weight_bytes),
                    join(formats, " ")});
  }
  return format_table(rows);
}

/// With the digits that the JSON has.
std::string element_text(const results::Element& element, bool quoted) {
  const Json json = json_of(element);
  if (json.is_string() && !quoted) return one_line(json.get<std::string>());
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// One line for each row of the last axis, after its position.
std::string tensor_text(const results::Value& tensor, std::string_view role) {
  if (!tensor.values || !tensor.shape) return {};
  const std::vector<results::Element>& values = *tensor.values;
  Shape shape;
  for (const results::Dim& dim : *tensor.shape) shape.push_back(dim.size);
  std::string lines =
      one_line(text("{} '{}': {} {}", role, tensor.name, tensor.type, to_string(shape)));
  const size_t width = shape.empty() ? 1 : shape.back();
  Shape row(shape.size() - std::min<size_t>(shape.size(), 1));
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % width == 0) {
      lines += row.empty() ? "\n " : text("\n  {}", to_string(row));
      for (size_t axis = row.size(); axis-- > 0;) {
        row[axis] = (row[axis] + 1) % shape[axis];
        if (row[axis] != 0) break;
      }
    }
    lines += ' ' + element_text(values[i], tensor.type == "string");
  }
  return lines + '\n';
}

std::string printed_samples(const std::vector<results::RunSample>& samples) {
  std::string all;
  for (const results::RunSample& sample : samples) {
    std::string lines;
    for (const results::Value& tensor : sample.inputs) lines += tensor_text(tensor, "Input");
    for (const results::Value& tensor : sample.outputs) lines += tensor_text(tensor, "Output");
    if (lines.empty()) continue;
    all += (samples.size() > 1 ? text("\n{}\n", one_line(sample.name)) : "\n") + lines;
  }
  return all;
}

std::string outputs_text(const results::RunSample& first, size_t samples) {
  const size_t shown = std::min(first.outputs.size(), kShownOutputs);
  const size_t hidden = first.outputs.size() - shown;
  return text("\nOutputs for {}{}\n{}{}", one_line(first.name),
              samples > 1 ? text(", the first of {} samples", samples) : "",
              values_table(std::span(first.outputs).first(shown)),
              hidden > 0 ? text("  and {} more\n", hidden) : "");
}

std::string timing_text(const results::Timing& timing) {
  const auto ms = [](double seconds) {
    const double value = seconds * 1000;
    return value >= 1000 ? text("{:.0f}", value) : text("{:.4g}", value);
  };
  if (timing.all.runs == 1)
    return text("\nOne run took {} ms; @warmup and @n-iteration time it properly.\n",
                ms(timing.all.min));
  const auto row = [&](const char* title, const results::Timing::Seconds& s) {
    return TextRow{title,      std::to_string(s.runs), ms(s.min),   ms(s.max),
                   ms(s.mean), ms(s.deviation),        ms(s.median)};
  };
  return text("\nTime, after {}\n{}", counted(timing.warmup, "warm-up run"),
              format_table({{"ms", "runs", "min", "max", "mean", "deviation", "median"},
                            row("all", timing.all),
                            row("middle half", timing.middle_half)}));
}

std::string failed_check_text(const results::Check& check, bool several_samples) {
  std::string subject = text("'{}'", check.output);
  if (check.node) subject += text(" of the {} node '{}'", check.op, *check.node);
  if (check.compared == results::Compared::kSoftmax) subject += ", after softmax,";
  if (!check.problem.empty()) return one_line(text("{} {}", subject, check.problem)) + '\n';
  std::vector<TextRow> rows{{"at", "got", "expected", several_samples ? "sample" : ""}};
  for (const auto& [sample, position, actual, expected] : check.worst) {
    rows.push_back({to_string(position), element_text(actual, false), element_text(expected, false),
                    several_samples ? sample : ""});
  }
  return text("{} differs in {} of {}. The worst:\n{}", one_line(subject), check.mismatches,
              counted(check.values, "value"), format_table(rows));
}

std::string verification_text(const results::Verification& verification, size_t samples) {
  const std::string against =
      verification.against == Reference::kStored ? "the reference" : "stock ONNX Runtime";
  const std::string tolerance =
      text("rtol {:g}{}, atol {:g}{}", verification.rtol, verification.scaled.rtol ? " scaled" : "",
           verification.atol, verification.scaled.atol ? " scaled" : "");
  std::string failures;
  size_t failed = 0;
  size_t values = 0;
  double largest = 0;
  for (const results::Check& check : verification.checks) {
    values += check.values;
    largest = std::max(largest, check.largest_error);
    if (!check.passed && ++failed <= kShownFailures)
      failures += '\n' + failed_check_text(check, samples > 1);
  }
  if (failed == 0) {
    return text("\nPassed: {} match {} ({}). The largest difference is {:.3g}.\n",
                counted(values, "value"), against, tolerance, largest);
  }
  return text("\nFailed: {} of {} against {} ({}).{}\n{}", failed,
              counted(verification.checks.size(), "check"), against, tolerance,
              failed > kShownFailures ? text(" These are the first; @json has all.") : "",
              failures);
}

std::string loading_text(const RunResult& result) {
  if (result.compiled == results::Compiled::kCached) return "Taken from the cache";
  if (result.compiled == results::Compiled::kLoaded) return "Loaded as it was compiled";
  return text("{} in {:.3g} s", result.compiled ? "Compiled and saved" : "Loaded",
              result.load_seconds);
}

}  // namespace

std::string inspect_summary(const InspectResult& result) {
  const auto counts = [](const auto& named) {
    std::vector<std::string> parts;
    for (const auto& [name, count] : named) parts.push_back(text("{} {}", name, count));
    return one_line(join(parts));
  };
  return text(
      "{}: {}, of which weights {}\nIR version {}; opset {}\n\nInputs\n{}\nOutputs\n{}\n"
      "Operators\n  {}\n\nLayers\n{}",
      one_line(model_name(result.model)), byte_count(result.model.bytes),
      byte_count(result.weight_bytes), result.ir_version, counts(result.opsets),
      values_table(result.inputs), values_table(result.outputs, result.scoring),
      counts(result.operators), layers_table(result.layers));
}

std::string inference_summary(const RunResult& result, bool with_signature) {
  std::string summary =
      text("{} on {}, with {}\n{}.\n", one_line(result.model.path.string()), result.machine.engine,
           counted(result.machine.threads, "thread"), loading_text(result));
  if (result.assignment) summary += assignment_text(*result.assignment) + "\n";
  if (with_signature) {
    summary += text("\nInputs\n{}\nOutputs\n{}", values_table(result.inputs),
                    values_table(result.outputs));
  }
  if (result.samples.empty()) return summary;
  summary += printed_samples(result.samples);
  const results::RunSample& first = result.samples.front();
  for (const results::RunSample& sample : result.samples) {
    if (sample.text) summary += text("{}: {}\n", one_line(sample.name), one_line(*sample.text));
  }
  if (!with_signature && !first.text && (first.outputs.empty() || !first.outputs.front().values))
    summary += outputs_text(first, result.samples.size());
  if (result.timing) summary += timing_text(*result.timing);
  if (result.machine.emulated)
    summary += "\nAn emulator's time is not the device's, so none is given.\n";
  if (result.verification)
    summary += verification_text(*result.verification, result.samples.size());
  if (!result.saved_ref.empty())
    summary += text("\nWrote the inputs and outputs to {}\n", one_line(result.saved_ref.string()));
  return summary;
}

}  // namespace onnxtune::reporting
