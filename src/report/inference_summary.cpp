#include <ranges>

#include "base/text.h"
#include "report/summary.h"
#include "report/text_table.h"

namespace onnxtune {
namespace {

constexpr size_t kShownOutputs = 8;
constexpr size_t kShownFailures = 3;

std::string element_text(const Json& element, bool quoted) {
  if (element.is_string() && !quoted) return one_line(element.get<std::string>());
  return element.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// One line for each row of the last axis, after its position.
std::string tensor_text(const Json& tensor, std::string_view role) {
  if (!tensor.contains("values")) return {};
  const auto shape = tensor.at("shape").get<Shape>();
  const std::string type = tensor.at("type");
  std::string lines = one_line(
      text("{} '{}': {} {}", role, tensor.at("name").get<std::string>(), type, to_string(shape)));
  const Json& values = tensor.at("values");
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
    lines += ' ' + element_text(values[i], type == "string");
  }
  return lines + '\n';
}

std::string printed_samples(const Json& samples) {
  std::string all;
  for (const Json& sample : samples) {
    std::string lines;
    for (const Json& tensor : sample.at("inputs")) lines += tensor_text(tensor, "Input");
    for (const Json& tensor : sample.at("outputs")) lines += tensor_text(tensor, "Output");
    if (lines.empty()) continue;
    all += samples.size() > 1 ? text("\n{}\n", element_text(sample.at("name"), false)) : "\n";
    all += lines;
  }
  return all;
}

std::string outputs_text(const Json& samples) {
  Json outputs = samples.front().at("outputs");
  const size_t hidden = outputs.size() - std::min(outputs.size(), kShownOutputs);
  outputs.erase(outputs.end() - static_cast<ptrdiff_t>(hidden), outputs.end());
  const std::string first = element_text(samples.front().at("name"), false);
  return text("\nOutputs for {}{}\n{}{}", first,
              samples.size() > 1 ? text(", the first of {} samples", samples.size()) : "",
              values_table(outputs), hidden > 0 ? text("  and {} more\n", hidden) : "");
}

std::string timing_text(const Json& timing) {
  const auto milliseconds = [](const Json& seconds) {
    const double value = seconds.get<double>() * 1000;
    return value >= 1000 ? text("{:.0f}", value) : text("{:.4g}", value);
  };
  if (timing.at("all").at("runs") == 1) {
    return text("\nOne run took {} ms; -w and -n time it properly.\n",
                milliseconds(timing.at("all").at("min")));
  }
  std::vector<TextRow> rows{{"ms", "runs", "min", "max", "mean", "deviation", "median"}};
  for (const auto& [key, title] : {std::pair{"all", "all"}, {"middle_half", "middle half"}}) {
    TextRow row{title, timing.at(key).at("runs").dump()};
    for (const std::string& figure : std::views::drop(rows.front(), 2))
      row.push_back(milliseconds(timing.at(key).at(figure)));
    rows.push_back(std::move(row));
  }
  return text("\nTime, after {}\n{}", counted(timing.at("warmup"), "warm-up run"),
              format_table(rows));
}

std::string failed_check_text(const Json& check, bool several_samples) {
  std::string subject = text("'{}'", check.at("output").get<std::string>());
  if (!check.at("node").is_null()) {
    subject += text(" of the {} node '{}'", check.at("op").get<std::string>(),
                    check.at("node").get<std::string>());
  }
  if (check.at("compared") == "softmax") subject += ", after softmax,";
  if (!check.at("problem").is_null())
    return one_line(text("{} {}", subject, check.at("problem").get<std::string>())) + '\n';
  std::vector<TextRow> rows{{"at", "got", "expected", several_samples ? "sample" : ""}};
  for (const Json& entry : check.at("worst")) {
    rows.push_back({to_string(entry.at("position").get<Shape>()),
                    element_text(entry.at("actual"), false),
                    element_text(entry.at("expected"), false),
                    several_samples ? entry.at("sample").get<std::string>() : ""});
  }
  return text("{} differs in {} of {}. The worst:\n{}", one_line(subject),
              check.at("mismatches").dump(), counted(check.at("values"), "value"),
              format_table(rows));
}

std::string verification_text(const Json& verification, size_t samples) {
  const std::string against =
      verification.at("against") == "ref" ? "the reference" : "stock ONNX Runtime";
  const auto tolerance_text = [&](const char* key) {
    return text("{} {:g}{}", key, verification.at(key).get<double>(),
                verification.at("scaled").at(key).get<bool>() ? " scaled" : "");
  };
  const std::string tolerance = text("{}, {}", tolerance_text("rtol"), tolerance_text("atol"));
  std::string failures;
  size_t failed = 0;
  size_t values = 0;
  double largest = 0;
  for (const Json& check : verification.at("checks")) {
    values += check.at("values").get<size_t>();
    largest = std::max(largest, check.at("largest_error").get<double>());
    if (!check.at("passed") && ++failed <= kShownFailures)
      failures += '\n' + failed_check_text(check, samples > 1);
  }
  if (failed == 0) {
    return text("\nPassed: {} match {} ({}). The largest difference is {:.3g}.\n",
                counted(values, "value"), against, tolerance, largest);
  }
  return text("\nFailed: {} of {} against {} ({}).{}\n{}", failed,
              counted(verification.at("checks").size(), "check"), against, tolerance,
              failed > kShownFailures ? " These are the first; --json has all." : "", failures);
}

}  // namespace

std::string inference_summary(const Json& record, bool with_signature) {
  const Json& machine = record.at("machine");
  const Json& origin = record.at("compiled");
  std::string how = text("Loaded in {:.3g} s", record.at("load_seconds").get<double>());
  if (origin == "compiled") how.replace(0, 6, "Compiled and saved");
  if (origin == "cached") how = "Taken from the cache";
  if (origin == "loaded") how = "Loaded as it was compiled";
  std::string summary =
      text("{} on {}, with {}\n{}.\n", element_text(record.at("model").at("path"), false),
           machine.at("engine").get<std::string>(), counted(machine.at("threads"), "thread"), how);
  if (with_signature) {
    summary += text("\nInputs\n{}\nOutputs\n{}", values_table(record.at("inputs")),
                    values_table(record.at("outputs")));
  }
  const Json& samples = record.at("samples");
  if (samples.empty()) return summary;
  summary += printed_samples(samples);
  if (!with_signature && !samples.front().at("outputs").front().contains("values"))
    summary += outputs_text(samples);
  summary += timing_text(record.at("timing"));
  if (!record.at("verification").is_null())
    summary += verification_text(record.at("verification"), samples.size());
  if (!record.at("saved_ref").is_null())
    summary +=
        text("\nWrote the inputs and outputs to {}\n", element_text(record.at("saved_ref"), false));
  return summary;
}

}  // namespace onnxtune
