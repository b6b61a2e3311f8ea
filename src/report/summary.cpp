#include "report/summary.h"

#include <set>

#include "metrics/budget.h"
#include "quant/network.h"
#include "report/comparison.h"
#include "report/text_table.h"

namespace onnxtune {
namespace {

std::string model_name(const Json& record) {
  return one_line(fs::path(record["model"]["path"].get<std::string>()).filename().string());
}

std::string budget_text(const Json& json) {
  const auto limit = [&](const char* key) {
    return json[key].is_null() ? std::nullopt : std::optional(json[key].get<double>());
  };
  const Budget budget{limit("min_agreement"), limit("max_accuracy_drop"), limit("min_sqnr"),
                      limit("min_cosine"), limit("confidence")};
  return describe(budget) + (json["is_default"].get<bool>() ? " (the default for this model)" : "");
}

std::string legend(const Json& record, const Json& model, std::string_view kind) {
  const Json& fidelity = model["fidelity"];
  const Json& scoring = record["scoring"];
  const Json budget = record.value("budget", Json());
  const bool for_answers = budget.is_null() || !budget["min_agreement"].is_null() ||
                           !budget["max_accuracy_drop"].is_null();
  const std::string answers =
      for_answers && scoring["outputs"] > 1 && !scoring["class_output"].is_null()
          ? text("Top-1 is read from the output '{}'.\n",
                 one_line(scoring["class_output"].get<std::string>()))
          : "";
  return answers + text(
                       "Measured on {}; each end of an interval holds with {:g}% confidence.\n"
                       "Timed on {}, with {}.\n",
                       counted(fidelity["samples"], text("{} sample", kind)),
                       fidelity["confidence"].get<double>() * 100,
                       record["machine"]["engine"].get<std::string>(),
                       counted(record["machine"]["threads"], "thread"));
}

std::string notes(const Json& run, const std::vector<Column>& columns) {
  std::string lines;
  std::set<std::string> verdicts;
  bool weight_only = false;
  for (const auto& [name, pick] : columns) {
    verdicts.insert(pick["verdict"].get<std::string>());
    if (pick["point"] == 0) {
      lines +=
          text("Nothing within budget is faster than float here, so {} computes in float.\n", name);
    } else if (!pick["formats"].contains("int8") && !pick["formats"].contains("int8-dynamic")) {
      weight_only = true;
    }
  }
  if (weight_only)
    lines += "Weight-only formats shrink the file; memory use and arithmetic stay float.\n";
  if (verdicts.contains("estimated")) {
    lines +=
        "estimated: the estimate is within budget, but that is not proven; --confidence asks for "
        "proof.\n";
  }
  if (verdicts.contains("insufficient")) {
    const Json& needed = run["budget"]["held_out_needed"];
    lines += "insufficient: the estimate is within budget, but ";
    lines += needed.is_null()
                 ? "no number of samples proves a budget of no loss.\n"
                 : text("proof takes at least {} held-out samples.\n", needed.get<size_t>());
  }
  return lines;
}

std::string shape_text(const Json& shape) {
  if (shape.is_null()) return "";
  std::vector<std::string> dims;
  for (const Json& dim : shape) {
    if (dim.is_null()) {
      dims.emplace_back("?");
    } else {
      dims.push_back(dim.is_string() ? dim.get<std::string>() : dim.dump());
    }
  }
  return text("[{}]", join(dims));
}

std::string values_table(const Json& values) {
  std::vector<TextRow> rows;
  for (const Json& value : values) {
    rows.push_back({value["name"],
                    value["type"].is_null() ? "not a tensor" : value["type"].get<std::string>(),
                    shape_text(value["shape"])});
  }
  return format_table(rows);
}

std::string layers_table(const Json& layers) {
  if (layers.empty()) return "  none with a float32 weight\n";
  std::vector<TextRow> rows{{"name", "operator", "weight", "size", "can take"}};
  for (const Json& layer : layers) {
    std::vector<std::string> formats;
    for (const Format format : kFormats) {
      if (format != Format::kFp32 && !layer["excluded"].contains(to_string(format)))
        formats.emplace_back(to_string(format));
    }
    const std::string note = join(formats, " ");
    rows.push_back({layer["name"], layer["op"], shape_text(layer["shape"]),
                    byte_count(layer["weight_bytes"]), note});
  }
  return format_table(rows);
}

}  // namespace

std::string run_summary(const Json& run, const fs::path& folder) {
  std::vector<Column> columns;
  std::vector<std::string> files;
  for (const auto& entry : run["picks"].items()) {
    if (entry.value()["file"].is_null()) continue;
    columns.emplace_back(entry.key(), entry.value());
    files.push_back(entry.value()["file"]);
  }
  if (columns.empty()) return {};
  const Json& samples = run["data"]["samples"];
  return text(
      "{}: {}\n\n{}\n{}{}Calibrated on {}, and tried {} on {} others, in {:.0f} s.\n"
      "Wrote {}, with {} and run.json, to {}\n",
      model_name(run), budget_text(run["budget"]), comparison_table(run, columns, run["budget"]),
      notes(run, columns), legend(run, columns.front().second, "held-out"),
      counted(samples["calibration"], "sample"), counted(run["points"].size() - 1, "plan"),
      samples["search"].get<size_t>(), run["seconds"].get<double>(), join(files),
      files.size() == 1 ? "its plan" : "their plans", one_line(folder.string()));
}

std::string quantize_summary(const Json& record) {
  const Json& output = record["output"];
  std::string measured =
      output["fidelity"].is_null()
          ? "The result loads, but its accuracy is unknown; --data measures it, and rounds "
            "better.\n"
          : legend(record, output,
                   output["measured_on"] == "held_out" ? "held-out" : "calibration");
  if (!record["data"].is_null() && record["data"]["random"].get<bool>()) {
    measured =
        "Calibrated on random data: fit for timing, but not for judging accuracy or for use.\n";
  } else if (output["formats"].contains("fp16") && !output["fidelity"].is_null()) {
    measured +=
        "This engine computes halves in float32, so true half arithmetic will add some error.\n";
  }
  return text("{}\n\n{}\n{}Wrote {}\n", model_name(record),
              comparison_table(record, {{"converted", output}}, Json()), measured,
              one_line(output["path"].get<std::string>()));
}

std::string inspect_summary(const Json& record) {
  const auto counts = [](const Json& object) {
    std::vector<std::string> parts;
    for (const auto& entry : object.items())
      parts.push_back(entry.key() + " " + entry.value().dump());
    return one_line(join(parts));
  };
  return text(
      "{}: {}, of which weights {}\nIR version {}; opset {}\n\nInputs\n{}\nOutputs\n{}\n"
      "Operators\n  {}\n\nLayers\n{}",
      model_name(record), byte_count(record["model"]["bytes"]), byte_count(record["weight_bytes"]),
      record["ir_version"].dump(), counts(record["opsets"]), values_table(record["inputs"]),
      values_table(record["outputs"]), counts(record["operators"]), layers_table(record["layers"]));
}

}  // namespace onnxtune
