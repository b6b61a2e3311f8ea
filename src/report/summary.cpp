#include "report/summary.h"

#include <map>
#include <set>

#include "quant/network.h"
#include "report/comparison.h"
#include "report/placement_record.h"
#include "report/text_table.h"
#include "tasks/budget.h"

namespace onnxtune {
namespace {

std::string model_name(const Json& record) {
  return one_line(fs::path(record.at("model").at("path").get<std::string>()).filename().string());
}

/// "; default guard on the other outputs: SQNR >= 30 dB on 'boxes'", or nothing.
std::string guards_text(const Json& guards) {
  std::map<std::string, std::vector<std::string>> by_limit;
  for (const Json& guard : guards) {
    const std::string limit =
        guard.contains("min_sqnr")
            ? text("SQNR >= {:g} dB on", guard.at("min_sqnr").get<double>())
            : text("{:g}% unchanged in", guard.at("min_unchanged").get<double>() * 100);
    by_limit[limit].push_back(text("'{}'", one_line(guard.at("output").get<std::string>())));
  }
  std::vector<std::string> parts;
  for (const auto& [limit, outputs] : by_limit)
    parts.push_back(text("{} {}", limit, join_some(outputs, 3)));
  return parts.empty() ? "" : "; default guard on the other outputs: " + join(parts, " and ");
}

std::string legend(const Json& record, const Json& model, std::string_view kind) {
  const Json& fidelity = model.at("fidelity");
  const size_t copies = fidelity.value("near_copies", size_t{0});
  const Json& scoring = record.at("scoring");
  const Json budget = record.value("budget", Json());
  const bool for_answers = budget.is_null() || !budget.at("min_agreement").is_null() ||
                           !budget.at("max_accuracy_drop").is_null();
  std::string answers =
      for_answers && scoring.at("outputs") > 1 && !scoring.at("class_output").is_null()
          ? text("Top-1 is read from the output '{}'.\n",
                 one_line(scoring.at("class_output").get<std::string>()))
          : "";
  if (const auto unjudged = scoring.value("unjudged", std::vector<std::string>());
      !unjudged.empty())
    answers += text("Not judged, as no tensor: {}.\n", one_line(join_some(unjudged)));
  return answers +
         text(
             "Measured on {}; each end of an interval holds with {:g}% confidence.\n"
             "Timed on {}, with {}.\n",
             counted(fidelity.at("samples"), text("{} sample", kind)) +
                 (copies > 0 ? text(" and {} near-cop{}", copies, copies == 1 ? "y" : "ies") : ""),
             fidelity.at("confidence").get<double>() * 100,
             record.at("machine").at("engine").get<std::string>(),
             counted(record.at("machine").at("threads"), "thread"));
}

std::string notes(const Json& run, const std::vector<Column>& columns) {
  std::string lines;
  std::set<std::string> verdicts;
  bool weight_only = false;
  for (const auto& [name, pick] : columns) {
    verdicts.insert(pick.at("verdict").get<std::string>());
    if (pick.at("point") == 0) {
      lines += text("{} faster than float here, so {} computes in float.\n",
                    run.at("stopped").is_null() ? "Nothing within budget is"
                                                : "No plan so far is within budget and",
                    name);
    } else if (!pick.at("formats").contains("int8") &&
               !pick.at("formats").contains("int8-dynamic")) {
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
    const Json& needed = run.at("budget").at("held_out_needed");
    lines += "insufficient: the estimate is within budget, but ";
    lines += needed.is_null()
                 ? "no number of samples proves a budget of no loss.\n"
                 : text("proof takes at least {} held-out samples.\n", needed.get<size_t>());
  }
  return lines;
}

/// What the target takes of a model, and what is not known about that.
std::string device_notes(const Json& record, const std::vector<Column>& columns) {
  std::string lines;
  for (const auto& [name, model] : columns) {
    if (const Json device = model.value("device", Json()); !device.is_null())
      lines += (columns.size() > 1 ? name + ": " : "") +
               share_sentence(record.at("target"), device) + "\n";
  }
  const Json target = record.value("target", Json::object());
  if (target.value("tested", Json()) == Json(false)) lines += text("{}\n", kUntestedNote);
  if (const Json split = target.value("split", Json()); !split.is_null())
    lines +=
        text("The parts to run in turn are in the folder {}\n", one_line(split.get<std::string>()));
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

std::string layers_table(const Json& layers) {
  if (layers.empty()) return "  none with a float32 weight\n";
  std::vector<TextRow> rows{{"name", "operator", "weight", "size", "can take"}};
  for (const Json& layer : layers) {
    std::vector<std::string> formats;
    for (const Format format : kFormats) {
      if (format != Format::kFp32 && !layer.at("excluded").contains(to_string(format)))
        formats.emplace_back(to_string(format));
    }
    const std::string note = join(formats, " ");
    rows.push_back({layer.at("name"), layer.at("op"), shape_text(layer.at("shape")),
                    byte_count(layer.at("weight_bytes")), note});
  }
  return format_table(rows);
}

}  // namespace

std::string budget_text(const Json& json) {
  const auto limit = [&](const char* key) {
    return json.at(key).is_null() ? std::nullopt : std::optional(json.at(key).get<double>());
  };
  Budget budget{limit("min_agreement"), limit("max_accuracy_drop"), limit("min_sqnr"),
                limit("min_cosine"), limit("confidence")};
  if (const Json own = json.value("own_score", Json()); !own.is_null())
    budget.own_score = {.name = own.at("name"), .max_drop = own.at("max_drop")};
  return describe(budget) +
         (json.at("is_default").get<bool>() ? " (the default for this model)" : "") +
         guards_text(json.value("guards", Json::array()));
}

std::string pick_notes(const Json& run) {
  const std::vector<Column> columns = pick_columns(run);
  return notes(run, columns) + device_notes(run, columns) +
         legend(run, columns.front().second, "held-out");
}

std::string stop_note(const Json& run) {
  if (run.at("stopped").is_null()) return {};
  return text(
      "Stopped early by {}, so this is the best so far and not the best there is; give it more "
      "time, and it carries on.\n",
      run.at("stopped") == "time_limit" ? "the time limit" : "an interrupt");
}

std::string run_summary(const Json& run, const fs::path& folder) {
  const std::vector<Column> columns = pick_columns(run);
  if (columns.empty()) return {};
  std::vector<std::string> files;
  for (const auto& [name, pick] : columns) files.push_back(pick.at("file"));
  const Json& samples = run.at("data").at("samples");
  return text(
      "{}: {}\n\n{}\n{}{}Calibrated on {}, and tried {} on up to {} others, in {:.0f} s.\n"
      "Wrote {} and report.html to {}\n",
      model_name(run), budget_text(run.at("budget")),
      format_table(comparison_rows(run, columns, run.at("budget"))), stop_note(run),
      pick_notes(run), counted(samples.at("calibration"), "sample"),
      counted(run.at("points").size() - 1, "plan"), samples.at("search").get<size_t>(),
      run.at("seconds").get<double>(), join(files), one_line(folder.string()));
}

std::string quantize_summary(const Json& record) {
  const Json& output = record.at("output");
  const Json& made_up = output.at("made_up_sqnr_db");
  std::string measured =
      output.at("fidelity").is_null()
          ? text(
                "The result {}, but its accuracy is unknown; --data measures it, and rounds "
                "better.\n",
                made_up.is_null()
                    ? "loads"
                    : text("keeps {:.0f} dB on made-up samples", made_up.get<double>()))
          : legend(record, output,
                   output.at("measured_on") == "held_out" ? "held-out" : "calibration");
  if (!record.at("data").is_null() && record.at("data").at("random").get<bool>()) {
    measured =
        "Calibrated on random data: fit for timing, but not for judging accuracy or for use.\n";
  } else if (output.at("formats").contains("fp16") && !output.at("fidelity").is_null() &&
             !record.at("machine").at("true_halves").get<bool>()) {
    measured +=
        "This engine computes halves in float32; --engine reference measures true half "
        "arithmetic.\n";
  }
  const std::vector<Column> columns{{"converted", output}};
  const Json& device = output.at("device");
  return text("{}\n\n{}{}\n{}{}Wrote {}\n", model_name(record),
              format_table(comparison_rows(record, columns, Json())),
              device.is_null() ? "" : placement_tables(device), device_notes(record, columns),
              measured, one_line(output.at("path").get<std::string>()));
}

std::string values_table(const Json& values) {
  std::vector<TextRow> rows;
  for (const Json& value : values) {
    rows.push_back(
        {value.at("name"),
         value.at("type").is_null() ? "not a tensor" : value.at("type").get<std::string>(),
         shape_text(value.at("shape"))});
  }
  return format_table(rows);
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
      model_name(record), byte_count(record.at("model").at("bytes")),
      byte_count(record.at("weight_bytes")), record.at("ir_version").dump(),
      counts(record.at("opsets")), values_table(record.at("inputs")),
      values_table(record.at("outputs")), counts(record.at("operators")),
      layers_table(record.at("layers")));
}

}  // namespace onnxtune
