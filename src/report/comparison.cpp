#include "report/comparison.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "base/text.h"
#include "report/budget_text.h"
#include "report/number_text.h"
#include "report/task_words.h"

namespace onnxtune::reporting {
namespace {

using results::QuantizedModel;

std::string bare_number(double value, Unit unit) {
  const int digits = std::abs(value) > 2 ? 2 : 5;
  return text("{:.{}f}", unit == Unit::kShare ? value * 100 : value,
              unit == Unit::kNumber ? digits : 1);
}

std::string number_text(std::optional<double> value, Unit unit) {
  if (!value) return {};
  if (unit == Unit::kDecibels && *value == results::kExactDb) return "exact";
  return bare_number(*value, unit) + (unit == Unit::kShare      ? "%"
                                      : unit == Unit::kDecibels ? " dB"
                                                                : "");
}

struct ComparisonTable {
  std::vector<const QuantizedModel*> models;
  std::vector<TextRow> rows{{"", "float"}};

  void add_column(const std::string& title, const QuantizedModel& model) {
    rows.front().push_back(title);
    models.push_back(&model);
  }

  void add(const std::string& title, const std::string& for_float,
           const std::function<std::string(const QuantizedModel&)>& cell) {
    rows.push_back({title, for_float});
    for (const QuantizedModel* model : models) rows.back().push_back(cell(*model));
  }

  void add_figure(const std::string& title, const std::string& for_float,
                  const std::function<std::string(const results::Metrics&)>& cell) {
    add(title, for_float,
        [&](const QuantizedModel& model) { return model.fidelity ? cell(*model.fidelity) : ""; });
  }

  /// Nothing if it was not measured.
  void add_interval(const std::string& title, const std::string& name, Unit unit) {
    if (const auto& first = models.front()->fidelity; !first || !first->interval(name)) return;
    add_figure(title, "", [&](const results::Metrics& measured) {
      return interval_text(measured.interval(name), unit);
    });
  }
};

void add_size_and_latency(ComparisonTable& table, size_t float_bytes) {
  table.add("size", byte_count(float_bytes), [](const QuantizedModel& model) {
    return text("{} ({})", byte_count(model.bytes), ratio_text(model.size_ratio));
  });
  const std::optional<results::Latency>& first = table.models.front()->latency;
  if (!first) return;
  if (first->modelled) {
    return table.add("modelled cost", ratio_text(1), [](const QuantizedModel& model) {
      return ratio_text(model.latency.value_or(results::Latency()).ratio);
    });
  }
  // One float time for all columns, so that their times compare as their ratios do.
  const double float_ms = first->float_ms;
  table.add("latency", duration_text(float_ms), [&](const QuantizedModel& model) {
    const results::Latency latency = model.latency.value_or(results::Latency());
    return text("{} ({} ±{:.2f})", duration_text(float_ms * latency.ratio),
                ratio_text(latency.ratio), (latency.q3 - latency.q1) / 2);
  });
}

/// Of the first pick of a column.
template <typename Member>
auto picked(Member results::PickedModel::* member) {
  return [member](const QuantizedModel& model) -> const Member& {
    return static_cast<const results::PickedModel&>(model).*
           member;  // NOLINT(*-static-cast-downcast)
  };
}

void add_phase(ComparisonTable& table, const std::string& title,
               std::optional<results::TokenSpeed> results::PickedModel::* member) {
  const std::optional<results::TokenSpeed>& first = picked(member)(*table.models.front());
  if (!first) return;
  const auto speed = [&](double ratio) {
    const double ms = first->latency.float_ms * ratio;
    return first->tokens == 0
               ? duration_text(ms)
               : text("{:.0f} tokens/s", 1000 * static_cast<double>(first->tokens) / ms);
  };
  table.add(title, speed(1), [&](const QuantizedModel& model) {
    const std::optional<results::TokenSpeed>& own = picked(member)(model);
    return own ? speed(own->latency.ratio) : "";
  });
}

void add_memory(ComparisonTable& table, const std::optional<results::Memory>& of_float) {
  if (!of_float) return;
  const auto cell = [](const std::optional<results::Memory>& memory) {
    return memory ? text("{}; {}", byte_count(memory->loaded), byte_count(memory->peak)) : "";
  };
  table.add("memory; peak", cell(of_float), [&](const QuantizedModel& model) {
    return cell(picked(&results::PickedModel::memory)(model));
  });
}

void add_own_score(ComparisonTable& table, const std::string& name, double reference) {
  table.add_figure(name, number_text(reference, Unit::kNumber),
                   [&](const results::Metrics& measured) {
                     const auto drop = measured.interval("own_score_drop");
                     return drop ? number_text(reference - drop->estimate, Unit::kNumber) : "";
                   });
  table.add_interval(name + " drop", "own_score_drop", Unit::kNumber);
}

void add_task_metric(ComparisonTable& table, const results::Metrics& first, const std::string& name,
                     Unit unit = Unit::kShare) {
  table.add_figure(
      own_label(name), number_text(first.number("reference_" + name), unit),
      [&](const results::Metrics& measured) { return number_text(measured.number(name), unit); });
}

bool guards_signals(const results::Budget& budget) {
  return std::ranges::any_of(
      budget.guards, [](const results::Guard& guard) { return guard.min_sqnr.has_value(); });
}

/// "21.3 dB, channel 4 of 'boxes'". Release 0.2.0 stored only the figure.
std::string worst_channel_text(const results::Scoring& scoring, const results::Metrics& measured) {
  std::string cell = number_text(measured.number("worst_channel_sqnr_db"), Unit::kDecibels);
  const std::optional<double> channel = measured.number("worst_channel");
  if (!channel || cell == "exact") return cell;
  cell += text(", channel {:.0f}", *channel);
  for (size_t i = 0; scoring.names.size() > 1 && i < scoring.names.size(); ++i) {
    if (measured.number("worst_channel_output") == static_cast<double>(i))
      cell += text(" of '{}'", one_line(scoring.names[i]));
  }
  return cell;
}

/// Without a budget, it shows what suits any model.
void add_fidelity(ComparisonTable& table, const results::Fidelity& first,
                  const results::Budget* budget, const results::Scoring& scoring) {
  if (!budget || limits_answers(*budget) || budget->limits.contains("max_kl")) {
    const std::string counted = agreement_title(scoring);
    table.add_interval(counted == "top-1" ? "agreement" : counted, "agreement", Unit::kShare);
  }
  if (first.number("accuracy")) add_task_metric(table, first, "accuracy");
  const std::vector<MetricInfo> further = further_metrics(first);
  if (budget) {
    for (const auto& [info, limit] : limited_metrics(*budget)) {
      if (info.name != "agreement" && info.name != "sqnr_db" &&
          !std::ranges::contains(further, info.name, &MetricInfo::name))
        table.add_interval(info.label, info.name, info.unit);
    }
    if (const auto reference = first.number("reference_own_score"); reference && budget->own_score)
      add_own_score(table, one_line(budget->own_score->name), *reference);
    if (guards_signals(*budget))
      table.add_interval("other outputs", "other_sqnr_db", Unit::kDecibels);
  }
  for (const MetricInfo& info : further) {
    if (first.number(info.drop_in)) add_task_metric(table, first, info.drop_in, info.own_unit);
    table.add_figure(info.label, "", [&](const results::Metrics& measured) {
      return interval_text(figure_named(measured, info.name), info.unit);
    });
  }
  table.add_interval("ids unchanged", "id_agreement", Unit::kShare);
  if (budget && !budget->limits.contains("min_sqnr")) return;
  table.add_interval("SQNR", "sqnr_db", Unit::kDecibels);
  if (!first.number("worst_channel_sqnr_db")) return;
  table.add_figure("worst channel", "no limit",
                   std::bind_front(worst_channel_text, std::cref(scoring)));
}

/// The limited figures again, for the picks that were also tested in batches.
void add_batches(ComparisonTable& table, const TuneResult& run) {
  std::map<const QuantizedModel*, results::Fidelity> tested;
  for (const auto& [name, pick] : shipped_picks(run)) {
    for (const results::Trial& trial : pick.trials) {
      if (trial.point == pick.point && trial.in_batches) tested[&pick] = *trial.in_batches;
    }
  }
  if (tested.empty()) return;
  std::vector<MetricInfo> shown;
  for (const LimitedMetric& limited : limited_metrics(run.budget)) shown.push_back(limited.info);
  if (guards_signals(run.budget))
    shown.push_back({"other_sqnr_db", "other outputs", Unit::kDecibels});
  shown.push_back({"id_agreement", "ids unchanged", Unit::kShare});
  for (const MetricInfo& info : shown) {
    if (!tested.begin()->second.interval(info.name)) continue;
    table.add(info.label + " in batches", "", [&](const QuantizedModel& model) {
      return tested.contains(&model) ? interval_text(tested[&model].interval(info.name), info.unit)
                                     : "the same";
    });
  }
}

void add_formats(ComparisonTable& table, size_t layers) {
  table.add("layers", text("{} fp32", layers), [](const QuantizedModel& model) {
    std::vector<std::string> parts;
    for (const auto& [format, count] : model.formats) parts.push_back(text("{} {}", count, format));
    return join(parts);
  });
}

/// The picks of each column of the table: those that are the same file share one.
std::vector<std::vector<ShippedPick>> pick_columns(const TuneResult& run) {
  std::vector<std::vector<ShippedPick>> columns;
  for (const ShippedPick& pick : shipped_picks(run)) {
    const auto same = std::ranges::find(
        columns, pick.model.point, [](const auto& column) { return column.front().model.point; });
    (same == columns.end() ? columns.emplace_back() : *same).push_back(pick);
  }
  return columns;
}

/// A file that one pick tested first, and another as a reserve, has two verdicts.
std::string verdict_cell(const std::vector<ShippedPick>& picks) {
  const results::Verdict first = picks.front().model.verdict;
  std::vector<std::string> parts;
  bool alike = true;
  for (const auto& [name, pick] : picks) {
    parts.push_back(text("{} as {}", to_string(pick.verdict), name));
    alike = alike && pick.verdict == first;
  }
  return alike ? std::string(to_string(first)) : join(parts);
}

}  // namespace

std::string interval_text(const std::optional<results::Interval>& interval, Unit unit) {
  if (!interval) return {};
  if (interval->estimate == results::kExactDb) return "exact";
  if (std::isnan(interval->low)) return number_text(interval->estimate, unit);
  const auto end = [&](double value) {
    return std::abs(value) == results::kExactDb ? "?" : bare_number(value, unit);
  };
  return text("{} [{}, {}]", number_text(interval->estimate, unit), end(interval->low),
              end(interval->high));
}

bool limits_answers(const results::Budget& budget) {
  return std::ranges::any_of(limited_metrics(budget), [](const LimitedMetric& limited) {
    return limited.info.name == "agreement" || !limited.info.drop_in.empty();
  });
}

std::vector<ShippedPick> shipped_picks(const TuneResult& run) {
  std::vector<ShippedPick> picks;
  for (const auto& [name, pick] : run.picks) {
    if (pick.point) picks.push_back({name, pick});
  }
  return picks;
}

std::string pick_file_name(const results::PickedModel& pick) {
  return one_line((pick.folder.empty() ? pick.file : pick.folder / "").string());
}

std::string model_name(const results::ModelFile& model) {
  return (model.folder.empty() ? model.path : model.folder).filename();
}

std::vector<TextRow> comparison_rows(const TuneResult& run) {
  ComparisonTable table;
  TextRow verdicts{"verdict", ""};
  for (const std::vector<ShippedPick>& column : pick_columns(run)) {
    std::vector<std::string> names;
    for (const ShippedPick& pick : column) names.push_back(pick.name);
    table.add_column(join(names, " = "), column.front().model);
    verdicts.push_back(verdict_cell(column));
  }
  add_size_and_latency(table, run.model.bytes);
  add_phase(table, "prompt", &results::PickedModel::prompt);
  add_phase(table, "decoding", &results::PickedModel::decoding);
  add_memory(table, run.float_memory);
  if (const auto& first = table.models.front()->fidelity) {
    const bool has_limit = !limited_metrics(run.budget).empty() || run.budget.own_score;
    add_fidelity(table, *first, has_limit ? &run.budget : nullptr, run.scoring);
    add_batches(table, run);
    if (run.options.strategy == Strategy::kStepwise && first->number("dissimilarity")) {
      table.add_figure("dissimilarity", "", [](const results::Metrics& measured) {
        return three_digits(measured.number("dissimilarity").value_or(0));
      });
    }
  }
  add_formats(table, run.layers.size());
  table.rows.push_back(verdicts);
  return table.rows;
}

std::vector<TextRow> comparison_rows(const QuantizeResult& result) {
  ComparisonTable table;
  table.add_column("converted", result.output);
  add_size_and_latency(table, result.model.bytes);
  if (const auto& fidelity = result.output.fidelity)
    add_fidelity(table, *fidelity, nullptr, result.scoring.value_or(results::Scoring()));
  add_formats(table, result.layers.size());
  return table.rows;
}

}  // namespace onnxtune::reporting
