#include <algorithm>
#include <cstdint>

#include "base/text.h"
#include "report/comparison.h"
#include "report/pages.h"
#include "report/placement_text.h"

namespace onnxtune::reporting {
namespace {

constexpr double kBoxWidth = 132;
constexpr double kBoxHeight = 30;
constexpr double kColumnStep = 146;
constexpr double kRowStep = 42;
constexpr double kGutter = 30;
constexpr size_t kLabelLength = 21;

struct Spot {
  size_t row = 0;
  size_t column = 0;

  double x() const { return kGutter + kColumnStep * static_cast<double>(column); }
  double y() const { return 10 + kRowStep * static_cast<double>(row); }
};

/// Each node lies below all that it reads, and under the first of those where there is room.
std::vector<Spot> lay_out(const std::vector<results::PlacedNode>& nodes) {
  std::vector<Spot> spots;
  std::vector<size_t> next_free;
  for (const results::PlacedNode& node : nodes) {
    Spot spot{.column = SIZE_MAX};
    for (const size_t source : node.sources)
      spot = {std::max(spot.row, spots[source].row + 1),
              std::min(spot.column, spots[source].column)};
    next_free.resize(std::max(next_free.size(), spot.row + 1));
    spot.column = std::max(next_free[spot.row], node.sources.empty() ? 0 : spot.column);
    next_free[spot.row] = spot.column + 1;
    spots.push_back(spot);
  }
  return spots;
}

/// The end of a name tells more than its start.
std::string label_of(const std::string& name) {
  if (name.size() <= kLabelLength) return name;
  size_t start = name.size() - kLabelLength + 1;
  while (start < name.size() && (static_cast<unsigned char>(name[start]) & 0xC0U) == 0x80U) ++start;
  return "…" + name.substr(start);
}

Markup edge_svg(const Spot& from, const Spot& to) {
  const double start = from.y() + kBoxHeight;
  if (to.row == from.row + 1) {
    return tag("path", {{"d", text("M{} {}L{} {}", from.x() + kBoxWidth / 2, start,
                                   to.x() + kBoxWidth / 2, to.y())}});
  }
  // Down the gap beside the boxes, so that it does not seem to join those between.
  return tag(
      "path",
      {{"d",
        text("M{} {}h-7V{}H{}", from.x(), start - 6, to.y() - 5, to.x() + kBoxWidth / 2) + "v5"}});
}

std::string node_style(const results::PlacedNode& node, const results::Placement& placement) {
  if (node.segment) return *node.segment % 2 == 0 ? "even" : "odd";
  const bool is_cause =
      node.incompatibility && placement.incompatible[*node.incompatibility].reason == node.reason;
  return is_cause ? "faulty" : "dragged";
}

Markup graph_svg(const CompatResult& result) {
  const std::vector<results::PlacedNode>& nodes = result.nodes;
  const std::vector<Spot> spots = lay_out(nodes);
  std::vector<double> right(nodes.size());
  Markup edges;
  for (size_t i = 0; i < nodes.size(); ++i) {
    right[spots[i].row] = std::max(right[spots[i].row], spots[i].x() + kColumnStep);
    for (const size_t source : nodes[i].sources) edges += edge_svg(spots[source], spots[i]);
  }
  Markup boxes;
  double width = 0;
  double height = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const results::PlacedNode& node = nodes[i];
    const std::string verdict = node.segment ? text("segment {}", *node.segment + 1) : node.reason;
    const std::string style = node_style(node, result);
    const auto line = [&](double x, double y, const char* kind, const std::string& words) {
      return tag("text",
                 {{"x", text("{}", x)}, {"y", text("{}", spots[i].y() + y)}, {"class", kind}},
                 words);
    };
    const double x = spots[i].x();
    Markup box = element("title", text("{}: {}", node.name, verdict)) +
                 tag("rect", {{"x", text("{}", x)},
                              {"y", text("{}", spots[i].y())},
                              {"rx", "5"},
                              {"width", text("{}", kBoxWidth)},
                              {"height", text("{}", kBoxHeight)}}) +
                 line(x + 6, 13, "op", label_of(node.op)) +
                 line(x + 6, 25, "name", label_of(node.name));
    double& free = right[spots[i].row];
    if (style == "faulty") {
      box += line(free, 19, "why", verdict);
      free += 6.8 * static_cast<double>(verdict.size()) + 20;
    }
    boxes += tag("g", {{"class", style}}, box);
    width = std::max(width, free);
    height = std::max(height, spots[i].y() + kRowStep);
  }
  return element(
      "div.scroll",
      tag("svg",
          {{"class", "graph"}, {"width", text("{:.0f}", width)}, {"height", text("{}", height)}},
          edges + boxes));
}

Entries incompatible_entries(const results::Placement::Incompatibility& found, size_t /*index*/) {
  return {{"node", "Node", text_cell(found.node)},
          {"stage", "Stage", word_cell(found.stage)},
          {"reason", "Reason", text_cell(found.reason)},
          {"others", "Others kept off", count_cell(found.nodes.size() - 1)}};
}

Entries problem_entries(const results::Placement::Problem& problem, size_t /*index*/) {
  return {{"reason", "Reason", text_cell(problem.reason)},
          {"places", "Places", count_cell(problem.places.size())},
          {"remedy", "Remedy", text_cell(problem.remedy)}};
}

}  // namespace

Files draw_compat(const CompatResult& result) {
  const std::string title = text("{} on {}", model_name(result.model), result.target.name);
  const std::vector<std::string> notes = compat_notes(result);
  Markup body = element("h1", title) + element("p.lead", notes.front()) +
                elements("p.note", std::span(notes).subspan(1)) +
                element("p.note", result.target.description) + warnings_html(result);
  Figures figures;
  const DataTable left =
      figures.keep("incompatible", table_of(result.incompatible, incompatible_entries));
  if (!left.rows.empty()) {
    body += element("h2", "Left behind") +
            element("section", to_html(table_of(result.problems, problem_entries))) +
            element("details", element("summary", "Node by node") + to_html(left));
  }
  body += element("h2", "The graph") +
          element("p.note",
                  "Device segments take turns in green and blue. Red nodes do not fit, and keep "
                  "the yellow ones off the device. Point at a node for more.") +
          graph_svg(result);
  return figures.finish(title, body);
}

}  // namespace onnxtune::reporting
