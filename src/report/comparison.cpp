#include "report/comparison.h"

#include <cmath>
#include <functional>

#include "base/text.h"
#include "report/text_table.h"
#include "tasks/fidelity.h"

namespace onnxtune {
namespace {

struct Measure {
  double factor;
  int decimals;
  std::string_view suffix;
};

constexpr Measure kPercent{100, 1, "%"};
constexpr Measure kDecibels{1, 1, " dB"};
constexpr Measure kPlain{1, 5, ""};

std::string number_text(const Json& value, const Measure& unit) {
  return text("{:.{}f}{}", value.get<double>() * unit.factor, unit.decimals, unit.suffix);
}

std::string interval_text(const Json& interval, const Measure& unit) {
  if (interval.at("estimate") == kExactDb) return "exact";
  const auto end = [&](const char* key) {
    const bool open = std::abs(interval.at(key).get<double>()) == kExactDb;
    return open ? "?" : number_text(interval.at(key), {unit.factor, unit.decimals, ""});
  };
  return text("{} [{}, {}]", number_text(interval.at("estimate"), unit), end("low"), end("high"));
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

  void add_interval(std::string title, const char* key, const Measure& unit) {
    add(std::move(title), "",
        [&](const Json& model) { return interval_text(model.at("fidelity").at(key), unit); });
  }

  const std::vector<TextRow>& rows() const { return rows_; }

 private:
  const std::vector<Column>* columns_;
  std::vector<TextRow> rows_;
};

void add_latency(Comparison& comparison, const Json& first) {
  // One float time for all columns, so that their times compare as their ratios do.
  const double float_ms = first.at("float_ms");
  comparison.add("latency", duration_text(float_ms), [&](const Json& model) {
    const Json& latency = model.at("latency");
    const double ratio = latency.at("ratio");
    const double spread = (latency.at("q3").get<double>() - latency.at("q1").get<double>()) / 2;
    return text("{} ({:.2f}x ±{:.2f})", duration_text(float_ms * ratio), ratio, spread);
  });
}

void add_fidelity(Comparison& comparison, const Json& first, const Json& budget) {
  const auto limits = [&](const char* key) {
    return budget.contains(key) && !budget.at(key).is_null();
  };
  const bool for_answers = limits("min_agreement") || limits("max_accuracy_drop");
  if (!first.at("agreement").is_null() && (for_answers || budget.is_null())) {
    comparison.add_interval("agreement", "agreement", kPercent);
  }
  if (!first.at("accuracy").is_null()) {
    comparison.add("accuracy", number_text(first.at("reference_accuracy"), kPercent),
                   [](const Json& model) {
                     return number_text(model.at("fidelity").at("accuracy"), kPercent);
                   });
  }
  if (limits("max_accuracy_drop"))
    comparison.add_interval("accuracy drop", "accuracy_drop", kPercent);
  if (limits("min_cosine")) comparison.add_interval("cosine", "cosine", kPlain);
  if (limits("own_score")) {
    const std::string name = one_line(budget.at("own_score").at("name").get<std::string>());
    const double reference = first.at("reference_own_score");
    comparison.add(name, number_text(reference, kPlain), [&](const Json& model) {
      const double drop = model.at("fidelity").at("own_score_drop").at("estimate");
      return number_text(reference - drop, kPlain);
    });
    comparison.add_interval(name + " drop", "own_score_drop", kPlain);
  }
  const Json guards = budget.is_null() ? Json() : budget.value("guards", Json());
  if (std::ranges::any_of(guards, [](const Json& guard) { return guard.contains("min_sqnr"); }))
    comparison.add_interval("other outputs", "other_sqnr_db", kDecibels);
  if (!first.value("id_agreement", Json()).is_null())
    comparison.add_interval("ids unchanged", "id_agreement", kPercent);
  if (!limits("min_sqnr") && !budget.is_null()) return;
  comparison.add_interval("SQNR", "sqnr_db", kDecibels);
  if (first.at("worst_channel_sqnr_db").is_null()) return;
  comparison.add("worst channel", "", [](const Json& model) {
    const Json& worst = model.at("fidelity").at("worst_channel_sqnr_db");
    return worst == kExactDb ? "exact" : number_text(worst, kDecibels);
  });
}

}  // namespace

std::string duration_text(double milliseconds) {
  if (milliseconds < 0.1) return text("{:.1f} us", milliseconds * 1000);
  return text("{:.{}f} ms", milliseconds, milliseconds < 10 ? 2 : 1);
}

std::vector<Column> pick_columns(const Json& run) {
  std::vector<Column> columns;
  for (const auto& entry : run.at("picks").items()) {
    if (!entry.value().at("point").is_null()) columns.emplace_back(entry.key(), entry.value());
  }
  return columns;
}

std::vector<TextRow> comparison_rows(const Json& record, const std::vector<Column>& columns,
                                     const Json& budget) {
  const Json& first = columns.front().second;
  Comparison comparison(columns);
  comparison.add("size", byte_count(record.at("model").at("bytes")), [](const Json& model) {
    return text("{} ({:.2f}x)", byte_count(model.at("bytes")),
                model.at("size_ratio").get<double>());
  });
  if (!first.at("latency").is_null()) add_latency(comparison, first.at("latency"));
  if (!first.at("fidelity").is_null()) add_fidelity(comparison, first.at("fidelity"), budget);
  if (record.value("/options/strategy"_json_pointer, "") == "stepwise" &&
      !first.at("fidelity").at("dissimilarity").is_null()) {
    comparison.add("dissimilarity", "", [](const Json& model) {
      return number_text(model.at("fidelity").at("dissimilarity"), {1, 1, ""});
    });
  }
  comparison.add("layers", text("{} fp32", record.at("layers").size()),
                 [](const Json& model) { return formats_text(model.at("formats")); });
  if (first.contains("verdict")) {
    comparison.add("verdict", "",
                   [](const Json& model) { return model.at("verdict").get<std::string>(); });
  }
  return comparison.rows();
}

}  // namespace onnxtune
