#include "report/diff_words.h"

#include <ranges>

#include "diff/agreement.h"
#include "diff/links.h"
#include "report/comparison.h"

namespace onnxtune {
namespace {

std::string quoted_node(const Json& name, const Json& op) {
  return text("'{}' ({})", name.get<std::string>(), op.get<std::string>());
}

std::string fault_sentence(const Json& found) {
  const double db = found.at("sqnr_db");
  const std::string size = db == -kExactDb ? "Its result has another shape, or NaN or infinity"
                           : found.at("method") == "bisection"
                               ? text("The graph up to it gives {}", decibel_text(db))
                               : text("On the same input it gives {}", decibel_text(db));
  const Json& before = found.at("before");
  return text("The first layer at fault is {}: {}{}. {}, for {}.",
              quoted_node(found.at("node"), found.at("op")), found.at("cause").get<std::string>(),
              before.is_null() ? "" : text(", before '{}'", before.get<std::string>()), size,
              found.at("sample").get<std::string>());
}

std::string no_fault_sentence(const Json& comparison) {
  const Json& layers = comparison.at("layers");
  const auto own_db = [](const Json& layer) {
    return layer.at("own").is_null() ? kExactDb : layer.at("own").at("sqnr_db").get<double>();
  };
  const Json& worst = *std::ranges::min_element(layers, {}, own_db);
  const std::string none = text("None of {} is at fault", counted(layers.size(), "layer"));
  if (own_db(worst) >= to_db(kFloatNoise)) {
    const bool differs = comparison.at("sqnr_db").at("estimate") < to_db(kFloatNoise);
    return none + (differs ? ", yet the outputs differ: small errors grow, or the inputs or the "
                             "outputs do not mean the same."
                           : ".");
  }
  const bool shows = comparison.at("sqnr_db").at("estimate") < to_db(kSameNoise);
  return text(
      "{}: {}. The largest error of its own is that of {}, at {}.", none,
      shows ? "none stands out from the rounding in all" : "no difference reaches the outputs",
      quoted_node(worst.at("name"), worst.at("op")), decibel_text(own_db(worst)));
}

}  // namespace

std::string percent_text(double share) {
  // One change in thousands must not look like none.
  return text("{:.1f}%", share < 1 ? std::min(share * 100, 99.9) : 100);
}

std::string decibel_text(double db) {
  if (db == -kExactDb) return "unlike";
  return db == kExactDb ? "exact" : text("{:.1f} dB", db);
}

std::string cell_name(const Json& record, const Json& index) {
  return record.at("cells").at(index.get<size_t>()).at("name");
}

std::string latency_text(const Json& cell) {
  const Json& latency = cell.at("latency_ms");
  if (latency.is_null()) return {};
  const std::string median = duration_text(latency.at("estimate"));
  const double unit = median.ends_with("us") ? 1000 : 1;
  return text("{} [{:.4g}, {:.4g}]", median, latency.at("low").get<double>() * unit,
              latency.at("high").get<double>() * unit);
}

std::vector<std::string> cell_alerts(const Json& record) {
  std::vector<std::string> alerts;
  const Json& cells = record.at("cells");
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::string name = cells[i].at("name");
    if (cells[i].at("status") == "failed")
      alerts.push_back(text("{} failed: {}", name, cells[i].at("reason").get<std::string>()));
    if (record.at("reference") == i && !alerts.empty())
      alerts.push_back(text("The reference is {} instead.", name));
    const Json& repeat = cells[i].at("repeat");
    if (repeat.is_null() || repeat.at("deterministic").get<bool>()) continue;
    alerts.push_back(text("{} is not deterministic: in {} runs, {} varied, by up to {:.3g}.", name,
                          repeat.at("runs").dump(), counted(repeat.at("varying_samples"), "sample"),
                          repeat.at("largest_error").get<double>()));
  }
  return alerts;
}

std::vector<std::string> comparison_notes(const Json& comparison) {
  std::vector<std::string> notes;
  for (const Json& bridge : comparison.at("bridges"))
    notes.push_back(text("Note: {}.", bridge.get<std::string>()));
  for (const Json& output : comparison.at("outputs")) {
    if (output.at("incomparable") == 0) continue;
    notes.push_back(text("The output '{}' has another shape, or NaN or infinity on one side.",
                         output.at("name").get<std::string>()));
  }
  if (const Json& ids = comparison.at("id_agreement"); !ids.is_null())
    notes.push_back(text("Integer and text outputs are the same on {} of the samples.",
                         percent_text(ids.at("estimate"))));
  return notes;
}

std::vector<std::string> layer_sentences(const Json& comparison) {
  if (const Json& problem = comparison.at("layers_problem"); !problem.is_null())
    return {text("The layers were not compared: {}.", problem.get<std::string>())};
  const Json& layers = comparison.at("layers");
  if (layers.is_null()) return {};
  const Json& found = comparison.at("first_divergence");
  std::vector<std::string> sentences{found.is_null() ? no_fault_sentence(comparison)
                                                     : fault_sentence(found)};
  std::vector<std::string> others;
  for (size_t i = 0; i < layers.size() && !found.is_null(); ++i) {
    if (layers[i].at("at_fault").get<bool>() && found.at("layer") != i)
      others.push_back(layers[i].at("name"));
  }
  if (!others.empty()) sentences.push_back(text("Also at fault: {}.", join_some(others)));
  std::vector<std::string> telling;
  for (const Json& index : comparison.at("contrast_ranking")) {
    const Json& layer = layers.at(index.get<size_t>());
    if (telling.size() < 3 && layer.at("contrast") > 0)
      telling.push_back(text("{} ({:.1f})", layer.at("name").get<std::string>(),
                             layer.at("contrast").get<double>()));
  }
  if (!telling.empty())
    sentences.push_back(
        text("The samples that disagree stand out most, in deviations, at {}.", join(telling)));
  for (const Json& note : comparison.at("layer_notes"))
    sentences.push_back(text("Note: {}.", note.get<std::string>()));
  return sentences;
}

}  // namespace onnxtune
