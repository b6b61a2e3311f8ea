#include "report/placement_text.h"

#include <algorithm>

#include "base/text.h"
#include "report/number_text.h"
#include "report/page_parts.h"
#include "report/summary.h"
#include "report/text_table.h"

namespace onnxtune::reporting {
namespace {

std::string transfer_text(const std::vector<results::Placement::Transfer>& values) {
  double bytes = 0;
  for (const results::Placement::Transfer& value : values) {
    if (!value.bytes) return "unknown";
    bytes += *value.bytes;
  }
  return size_text(bytes);
}

/// Nothing if there is only the row of titles.
std::string table_start(std::vector<TextRow> rows) {
  constexpr size_t kRowsShown = 20;
  const size_t left = rows.size() - std::min(rows.size(), kRowsShown + 1);
  rows.resize(rows.size() - left);
  if (rows.size() == 1) return {};
  return "\n" + format_table(rows) +
         (left > 0 ? text("  and {} more; @json lists all\n", left) : "");
}

std::string integers_text(const results::Target::Integers& integers) {
  return text("{}, {}", integers.is_signed ? "signed" : "unsigned",
              integers.symmetric ? "symmetric" : "asymmetric");
}

}  // namespace

std::string share_text(const results::Target& target, const results::Placement& placement) {
  const auto whole = [](double count) {
    return count > 0 ? static_cast<size_t>(std::min(count, 1e18)) : 0;
  };
  const results::Placement::Share& nodes = placement.node_count;
  const std::optional<double> macs = placement.macs.share;
  return one_line(text("{} takes {} of {}{}{}, in {}.", target.name, whole(nodes.fitting),
                       counted(whole(nodes.total), "node"),
                       nodes.share ? text(" ({})", percent_text(*nodes.share)) : "",
                       macs ? text(" and {} of the multiply-accumulates", percent_text(*macs)) : "",
                       counted(placement.segments.size(), "segment")));
}

std::string placement_text(const results::Placement& placement) {
  std::vector<TextRow> segments{{"segment", "nodes", "from", "to", "MACs", "in", "out"}};
  for (const auto& [nodes, macs, inputs, outputs] : placement.segments) {
    segments.push_back({std::to_string(segments.size()), std::to_string(nodes.size()),
                        nodes.front(), nodes.back(), three_digits(macs), transfer_text(inputs),
                        transfer_text(outputs)});
  }
  std::vector<TextRow> left{{"left behind", "with", "why"}};
  for (const results::Placement::Incompatibility& found : placement.incompatible) {
    const size_t others = found.nodes.size() - 1;
    left.push_back({found.node, others > 0 ? counted(others, "other") : "", found.reason});
  }
  return table_start(segments) + table_start(left);
}

std::vector<std::string> compat_notes(const CompatResult& result) {
  const results::Target& target = result.target;
  std::vector<std::string> notes{share_text(target, result)};
  if (const auto& probe = result.probe) {
    notes.push_back(text("Probed in {} on {}, with {}.", probe->format, probe->engine,
                         counted(probe->trials, "trial")));
  }
  notes.push_back(
      text("Its formats: {}. Integer weights: {} bits, {}, per {}. Activations: {}. Input: {}.",
           join(target.formats), target.weights.bits, integers_text(target.weights),
           target.weights.per_channel ? "channel" : "tensor", integers_text(target.activations),
           target.input_type));
  if (target.tested == false) notes.emplace_back(kUntestedTarget);
  if (!result.exact_sizes) {
    notes.emplace_back(text(
        "Sizes that are left open count as 1, and the work inside bodies as 0; @shape fixes the "
        "inputs."));
  }
  return notes;
}

std::string compat_summary(const CompatResult& result, const fs::path& folder) {
  return lines_of(compat_notes(result)) + placement_text(result) +
         (folder.empty() ? "" : text("\nWrote {}\n", one_line((folder / kPageFile).string())));
}

}  // namespace onnxtune::reporting
