#include "report/comparison.h"

#include <cmath>
#include <functional>

#include "base/text.h"
#include "metrics/fidelity.h"
#include "report/text_table.h"

namespace onnxtune {
namespace {

struct Unit {
  double factor;
  int decimals;
  std::string_view suffix;
};

constexpr Unit kPercent{100, 1, "%"};
constexpr Unit kDecibels{1, 1, " dB"};
constexpr Unit kPlain{1, 5, ""};

std::string number_text(const Json& value, const Unit& unit) {
  return text("{:.{}f}{}", value.get<double>() * unit.factor, unit.decimals, unit.suffix);
}

std::string interval_text(const Json& interval, const Unit& unit) {
  if (interval["estimate"] == kExactDb) return "exact";
  const auto end = [&](const char* key) {
    const bool open = std::abs(interval[key].get<double>()) == kExactDb;
    return open ? "?" : number_text(interval[key], {unit.factor, unit.decimals, ""});
  };
  return text("{} [{}, {}]", number_text(interval["estimate"], unit), end("low"), end("high"));
}

std::string duration_text(double milliseconds) {
  if (milliseconds < 0.1) return text("{:.1f} us", milliseconds * 1000);
  return text("{:.{}f} ms", milliseconds, milliseconds < 10 ? 2 : 1);
}

std::string formats_text(const Json& formats) {
  std::vector<std::string> parts;
  for (const auto& entry : formats.items()) {
    parts.push_back(text("{} {}", entry.value().get<size_t>(), entry.key()));
  }
  return join(parts);
}

class Comparison {
 public:
  explicit Comparison(const std::vector<Column>& columns) : columns_(&columns) {
    rows_.push_back({"", "float"});
    for (const Column& column : columns) rows_.back().push_back(column.first);
  }

  void add(std::string title, std::string for_float,
           const std::function<std::string(const Json&)>& cell) {
    rows_.push_back({std::move(title), std::move(for_float)});
    for (const Column& column : *columns_) rows_.back().push_back(cell(column.second));
  }

  void add_interval(std::string title, const char* key, const Unit& unit) {
    add(std::move(title), "",
        [&](const Json& model) { return interval_text(model["fidelity"][key], unit); });
  }

  std::string table() const { return format_table(rows_); }

 private:
  const std::vector<Column>* columns_;
  std::vector<TextRow> rows_;
};

void add_latency(Comparison& comparison, const Json& first) {
  // One float time for all columns, so that their times compare as their ratios do.
  const double float_ms = first["float_ms"];
  comparison.add("latency", duration_text(float_ms), [&](const Json& model) {
    const Json& latency = model["latency"];
    const double ratio = latency["ratio"];
    const double spread = (latency["q3"].get<double>() - latency["q1"].get<double>()) / 2;
    return text("{} ({:.2f}x ±{:.2f})", duration_text(float_ms * ratio), ratio, spread);
  });
}

void add_fidelity(Comparison& comparison, const Json& first, const Json& budget) {
  const auto limits = [&](const char* key) {
    return budget.contains(key) && !budget[key].is_null();
  };
  const bool for_answers = limits("min_agreement") || limits("max_accuracy_drop");
  if (!first["agreement"].is_null() && (for_answers || budget.is_null())) {
    comparison.add_interval("agreement", "agreement", kPercent);
  }
  if (!first["accuracy"].is_null()) {
    comparison.add(
        "accuracy", number_text(first["float_accuracy"], kPercent),
        [](const Json& model) { return number_text(model["fidelity"]["accuracy"], kPercent); });
  }
  if (limits("max_accuracy_drop"))
    comparison.add_interval("accuracy drop", "accuracy_drop", kPercent);
  if (limits("min_cosine")) comparison.add_interval("cosine", "cosine", kPlain);
  if (!limits("min_sqnr") && !budget.is_null()) return;
  comparison.add_interval("SQNR", "sqnr_db", kDecibels);
  if (first["worst_channel_sqnr_db"].is_null()) return;
  comparison.add("worst channel", "", [](const Json& model) {
    const Json& worst = model["fidelity"]["worst_channel_sqnr_db"];
    return worst == kExactDb ? "exact" : number_text(worst, kDecibels);
  });
}

}  // namespace

std::string comparison_table(const Json& record, const std::vector<Column>& columns,
                             const Json& budget) {
  const Json& first = columns.front().second;
  Comparison comparison(columns);
  comparison.add("size", byte_count(record["model"]["bytes"]), [](const Json& model) {
    return text("{} ({:.2f}x)", byte_count(model["bytes"]), model["size_ratio"].get<double>());
  });
  if (!first["latency"].is_null()) add_latency(comparison, first["latency"]);
  if (!first["fidelity"].is_null()) add_fidelity(comparison, first["fidelity"], budget);
  comparison.add("layers", text("{} fp32", record["layers"].size()),
                 [](const Json& model) { return formats_text(model["formats"]); });
  if (first.contains("verdict")) {
    comparison.add("verdict", "",
                   [](const Json& model) { return model["verdict"].get<std::string>(); });
  }
  return comparison.table();
}

}  // namespace onnxtune
