#include "report/placement_text.h"

#include <algorithm>
#include <map>
#include <ranges>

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

std::string more_text(size_t count) { return text("  and {} more; @json lists all\n", count); }

std::string places_text(const std::vector<std::string>& places) {
  return places.size() == 1 ? text("at '{}'", places.front()) : text("in {} places", places.size());
}

/// Nothing if there is only the row of titles.
std::string table_start(std::vector<TextRow> rows) {
  constexpr size_t kRowsShown = 8;
  const size_t left = rows.size() - std::min(rows.size(), kRowsShown + 1);
  rows.resize(rows.size() - left);
  if (rows.size() == 1) return {};
  return "\n" + format_table(rows) + (left > 0 ? more_text(left) : "");
}

std::string integers_text(const results::Target::Integers& integers) {
  return text("{}, {}", integers.is_signed ? "signed" : "unsigned",
              integers.symmetric ? "symmetric" : "asymmetric");
}

}  // namespace

std::string untested_text(const results::Target& target) {
  return target.tested_on.empty()
             ? "This target is written from documentation, and is untested on hardware."
             : one_line(text("This target is untested on hardware; its rules were checked on {}.",
                             target.tested_on));
}

std::string assignment_text(const results::Assignment& assignment) {
  std::map<std::string, size_t> counts;
  for (const results::Assignment::Node& node : assignment.left) ++counts[node.op];
  std::vector<std::string> left;
  for (const auto& [op, count] : counts) left.push_back(text("{} {}", count, op));
  return one_line(text("{} took {}{}, and left {} to the CPU.", assignment.provider,
                       counted(assignment.taken.size(), "node"),
                       assignment.segments ? " in " + counted(*assignment.segments, "segment") : "",
                       left.empty() ? "none" : join_some(left, 6)));
}

std::string rewrites_text(const results::Placement& placement) {
  std::vector<std::string> all;
  for (const auto& [name, nodes] : placement.rewrites)
    all.push_back(text("{} ({})", name, counted(nodes.size(), "place")));
  return all.empty()
             ? ""
             : one_line(text("Rewritten, with the same results: {}.", join(all, "; "))) + "\n";
}

std::string share_text(const results::Target& target, const results::Placement& placement) {
  const auto whole = [](double count) {
    return count > 0 ? static_cast<size_t>(std::min(count, 1e18)) : 0;
  };
  const results::Placement::Share& nodes = placement.node_count;
  const std::optional<double> macs = placement.macs.share;
  const size_t segments = placement.segments.size();
  if (target.catch_all && placement.incompatible.empty()) {
    return one_line(text(
        "{} has a rule for any operator, so its rules cannot show whether this model runs there.",
        target.name));
  }
  return one_line(text(
      "{} on {}, with {} of {}{}{}.{}", counted(segments, "segment"), target.name,
      whole(nodes.fitting), counted(whole(nodes.total), "node"),
      nodes.share ? text(" ({})", percent_text(*nodes.share)) : "",
      macs && segments < 2 ? text(" and {} of the multiply-accumulates", percent_text(*macs)) : "",
      segments < 2 ? "" : " Each takes a trip to the device and back."));
}

std::string placement_text(const results::Placement& placement) {
  constexpr size_t kProblemsShown = 12;
  std::string lines;
  for (const auto& [reason, remedy, places] :
       placement.problems | std::views::take(kProblemsShown)) {
    lines += "  " + one_line(text("{}, {}", reason, places_text(places))) + "\n";
    if (!remedy.empty()) lines += text("    -> {}\n", one_line(remedy));
  }
  if (placement.problems.size() > kProblemsShown)
    lines += more_text(placement.problems.size() - kProblemsShown);
  std::vector<TextRow> segments{{"segment", "nodes", "from", "to", "MACs", "in", "out"}};
  for (const auto& [nodes, macs, inputs, outputs] : placement.segments) {
    segments.push_back({std::to_string(segments.size()), std::to_string(nodes.size()),
                        nodes.front(), nodes.back(), three_digits(macs), transfer_text(inputs),
                        transfer_text(outputs)});
  }
  return (lines.empty() ? "" : "\nLeft behind\n" + lines) + table_start(segments);
}

std::vector<std::string> compat_notes(const CompatResult& result) {
  const results::Target& target = result.target;
  std::vector<std::string> notes{share_text(target, result)};
  if (const auto& layers = result.integer_layers; layers && layers->total > 0) {
    std::vector<std::string> others;
    for (const auto& [reason, count] : layers->others)
      others.push_back(text("{} ({})", reason, count));
    others.resize(std::min<size_t>(others.size(), 3));
    notes.push_back(one_line(
        text("{} of {} can compute in int8.{}", layers->count, counted(layers->total, "layer"),
             others.empty() ? "" : text(" Not the others: {}.", join(others, "; ")))));
  }
  if (!result.rewrites.empty()) notes.emplace_back(trim(rewrites_text(result)));
  if (const auto& probe = result.probe) {
    notes.push_back(text("Probed in {} on {}, with {}.", probe->format, probe->engine,
                         counted(probe->trials, "trial")));
  }
  notes.push_back(
      text("Its formats: {}. Integer weights: {} bits, {}, per {}. Activations: {}. Input: {}.",
           join(target.formats), target.weights.bits, integers_text(target.weights),
           target.weights.per_channel ? "channel" : "tensor", integers_text(target.activations),
           target.input_type));
  if (target.tested == false) notes.push_back(untested_text(target));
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
