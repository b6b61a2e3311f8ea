#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "report/number_text.h"
#include "report/summary.h"
#include "report/text_table.h"

namespace onnxtune::reporting {
namespace {

std::string worst_sqnr_text(const results::Conversion& conversion) {
  std::vector<double> all;
  for (const results::ConversionTrial& trial : conversion.trials) {
    if (trial.sqnr_db) all.push_back(*trial.sqnr_db);
  }
  return all.empty() ? "" : decibel_text(std::ranges::min(all));
}

/// "batch_size 1, 2, 3", for each free axis.
std::vector<std::string> tried_sizes(const results::Conversion& conversion) {
  std::map<std::string, std::set<int64_t>> tried;
  for (const results::ConversionTrial& trial : conversion.trials) {
    for (const auto& [axis, size] : trial.sizes) tried[axis].insert(size);
  }
  std::vector<std::string> parts;
  for (const auto& [axis, sizes] : tried) {
    std::vector<std::string> numbers;
    for (const int64_t size : sizes) numbers.push_back(std::to_string(size));
    parts.push_back(text("{} at {}", axis, join(numbers)));
  }
  return parts;
}

std::vector<std::string> proof_sentences(const results::Conversion& conversion) {
  size_t given = 0;
  size_t made_up = 0;
  for (const results::ConversionTrial& trial : conversion.trials)
    (trial.on_data ? given : made_up) += trial.samples;
  std::vector<std::string> counts;
  if (given > 0) counts.push_back(text("{} of the data", counted(given, "sample")));
  if (made_up > 0) counts.push_back(counted(made_up, "made-up sample"));
  if (counts.empty()) return {};
  std::vector<std::string> sentences{text("Compared on {}: the source on {}, the result on {}.",
                                          join(counts, " and "), conversion.source_engine,
                                          conversion.engine)};
  if (const auto sizes = tried_sizes(conversion); !sizes.empty())
    sentences.push_back(text("Free axes: {}.", join(sizes, "; ")));
  if (!conversion.untried_axes.empty())
    sentences.push_back(
        text("The source took no other size of {}.", join(conversion.untried_axes)));
  for (const std::string& bridge : conversion.bridges)
    sentences.push_back(text("Note: {}.", bridge));
  return sentences;
}

std::string conversion_text(const results::Conversion& conversion) {
  std::vector<std::string> sentences = proof_sentences(conversion);
  if (!conversion.reason.empty()) sentences.push_back(conversion.reason + ".");
  if (const auto& layer = conversion.first_divergence) {
    sentences.push_back(
        text("The first layer at fault is {} ({}): {}.", layer->path, layer->op, layer->cause));
  }
  if (conversion.status != results::Proof::kAgrees && !conversion.path.empty())
    sentences.push_back("Kept aside as " + conversion.path.string());
  const std::string title = conversion.converters.empty() ? std::string(to_string(conversion.via))
                                                          : join(conversion.converters, ", then ");
  return text("\n{}\n{}", one_line(title), lines_of(sentences, "  "));
}

}  // namespace

std::string convert_summary(const ConvertResult& result) {
  std::vector<TextRow> rows{{"via", "result", "worst SQNR", "limit", "size", "latency"}};
  std::string details;
  for (const results::Conversion& one : result.conversions) {
    rows.push_back({std::string(to_string(one.via)), std::string(to_string(one.status)),
                    worst_sqnr_text(one), one.min_sqnr ? decibel_text(*one.min_sqnr) : "",
                    one.bytes > 0 ? byte_count(one.bytes) : "",
                    one.latency_ms ? duration_text(*one.latency_ms) : ""});
    details += conversion_text(one);
  }
  return format_table(rows) + details +
         (result.output.empty() ? "" : "\n" + lines_of({"Wrote " + result.output.string()}));
}

}  // namespace onnxtune::reporting
