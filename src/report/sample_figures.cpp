#include "report/sample_figures.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "report/task_words.h"
#include "tasks/speech/transcript.h"

namespace onnxtune::reporting {
namespace {

constexpr size_t kClassesShown = 8;

Markup jpeg_html(const std::string& base64) {
  return tag("img", {{"alt", ""}, {"src", "data:image/jpeg;base64," + base64}});
}

/// Those that the other side lacks stand out, and have their names.
Markup boxes_html(const std::vector<results::DrawnBox>& boxes) {
  Markup drawn;
  for (const results::DrawnBox& box : boxes) {
    const std::string name = text("{} {:.2f}", box.name, box.score);
    drawn += tag("span",
                 {{"class", box.matched ? "box" : "box changed"},
                  {"title", name},
                  {"style", text("left:{:.1f}%;top:{:.1f}%;width:{:.1f}%;height:{:.1f}%",
                                 box.left * 100, box.top * 100, (box.right - box.left) * 100,
                                 (box.bottom - box.top) * 100)}},
                 box.matched ? Markup() : element("i", name));
  }
  return drawn;
}

/// The picture as each side answers it; nothing if it has no boxes and no masks.
std::optional<Markup> both_sides_html(const results::ChangedSample& sample,
                                      const results::SampleView& view,
                                      const std::vector<std::string>& thumbnails,
                                      const SideNames& sides) {
  const auto side = [&](const std::string& name, size_t picture, const Markup& boxes) {
    return element("div", element("div.frame", jpeg_html(thumbnails[picture]) + boxes) +
                              element("p.note", name));
  };
  if (view.reference_mask && view.mask)
    return side(sides.reference, *view.reference_mask, {}) + side(sides.model, *view.mask, {});
  if (!sample.thumbnail || !view.has_boxes()) return std::nullopt;
  return side(sides.reference, *sample.thumbnail, boxes_html(view.reference_boxes)) +
         side(sides.model, *sample.thumbnail, boxes_html(view.boxes));
}

Markup words_html(const std::vector<results::TaggedWord>& words) {
  Markup line;
  for (const auto& [word, before, after, label] : words) {
    const std::string title = label.empty() ? "" : "labelled " + label;
    if (before != after) {
      line +=
          tag("mark", {{"title", title}}, word + element("sub", text("{} → {}", before, after)));
    } else {
      line += before == "O" ? Markup(word)
                            : tag("u", {{"title", title}}, word) + element("sub", before);
    }
    line += " ";
  }
  return element("p.words", line);
}

/// Both texts, with the words marked that the other lacks.
Markup texts_html(const std::string& before, const std::string& after, const SideNames& sides) {
  const auto words_of = [](std::string_view all) {
    std::vector<std::string_view> words;
    for (const auto word : std::views::split(all, ' ')) {
      if (!word.empty()) words.emplace_back(word);
    }
    return words;
  };
  const std::array words{words_of(before), words_of(after)};
  std::array<Markup, 2> lines;
  std::array<size_t, 2> next{};
  for (const tasks::Edit edit : tasks::edit_script(words[0], words[1])) {
    for (const size_t side : {0, 1}) {
      if (edit == (side == 0 ? tasks::Edit::kInserted : tasks::Edit::kDeleted)) continue;
      const std::string word(words.at(side)[next.at(side)++]);
      lines.at(side) += (edit == tasks::Edit::kKept ? Markup(word) : element("mark", word)) + " ";
    }
  }
  return element("p.note", sides.reference) + element("p.text", lines[0]) +
         element("p.note", sides.model) + element("p.text", lines[1]);
}

Markup class_lines(const results::ChangedSample& sample, const results::SampleView& view) {
  if (!sample.reference_class) return {};
  const auto named = [](const std::string& name, std::optional<int64_t> number) {
    return !name.empty() ? name : number ? std::to_string(*number) : "null";
  };
  const std::string noun = view.reference_class.empty() ? "class " : "";
  const std::string after = named(view.top_class, sample.top_class);
  Markup lines = sample.reference_class == sample.top_class
                     ? element("p", "still " + noun + after)
                     : element("p.estimated",
                               text("{}{} → {}", noun,
                                    named(view.reference_class, sample.reference_class), after));
  if (sample.label) lines += element("p.note", "labelled " + named(view.label, sample.label));
  if (sample.kl_divergence) lines += element("p.note", text("KL {:.2g}", *sample.kl_divergence));
  return lines;
}

Markup sample_figure(const results::ChangedSample& sample,
                     const std::vector<std::string>& thumbnails, const SideNames& sides) {
  const results::SampleView view = sample.view.value_or(results::SampleView());
  Markup caption =
      tag("p", {{"title", sample.name}}, element("b", fs::path(sample.name).filename().string()));
  if (!view.words.empty()) {
    caption += words_html(view.words);
  } else if (!view.text.empty()) {
    caption += element("p.text", view.text);
  }
  if (view.reference_output && view.output) {
    if (!view.label.empty())
      caption += element("p.note", "transcript") + element("p.text", view.label);
    return element("figure.wide", element("figcaption", caption + texts_html(*view.reference_output,
                                                                             *view.output, sides)));
  }
  caption += class_lines(sample, view);
  caption +=
      element("p.note", view.changed_share ? text("{:.0f}% changed", *view.changed_share * 100)
                                           : text("{:.1f} dB", sample.sqnr_db));
  caption = element("figcaption", caption);
  if (const std::optional<Markup> both = both_sides_html(sample, view, thumbnails, sides))
    return element("figure.wide", caption + element("div.sides", *both));
  if (!view.text.empty()) return element("figure.wide", caption);
  return element(
      "figure", (sample.thumbnail ? jpeg_html(thumbnails[*sample.thumbnail]) : Markup()) + caption);
}

DataTable classes_table(const std::vector<results::ClassFigures::Class>& classes,
                        const SideNames& sides) {
  const auto points = [](double share) {
    return number_cell(share, [](double value) { return text("{:.1f}", value * 100); });
  };
  return table_of(classes, [&](const results::ClassFigures::Class& one, size_t) -> Entries {
    return {{"class", "Class", text_cell(one.name)},
            {"count", "In the labels", count_cell(one.count)},
            {"reference", sides.reference, points(one.reference)},
            {"value", sides.model, points(one.value)},
            {"drop", "Drop", points(one.reference - one.value)}};
  });
}

}  // namespace

Markup samples_html(const std::vector<results::ChangedSample>& samples,
                    const std::vector<std::string>& thumbnails, const SideNames& sides) {
  Markup shown;
  bool has_boxes = false;
  for (const results::ChangedSample& sample : samples) {
    shown += sample_figure(sample, thumbnails, sides);
    has_boxes = has_boxes || (sample.view && sample.view->has_boxes());
  }
  const Markup legend = element(
      "p.note", "A box in orange has no match on the other side, in its class, place and score.");
  return (has_boxes ? legend : Markup()) + element("div.samples", shown);
}

Markup classes_html(const std::optional<results::ClassFigures>& classes, const SideNames& sides,
                    const std::string& file, Figures& figures) {
  if (!classes) return {};
  figures.keep(file, classes_table(classes->classes, sides));
  std::vector<results::ClassFigures::Class> lost = classes_that_lost(*classes);
  if (lost.empty()) return {};
  lost.resize(std::min(lost.size(), kClassesShown));
  return element("h3", text("The classes that lost most {}", own_label(classes->metric))) +
         element("p.note",
                 "In points. A drop counts for more in a class that the labels have more of.") +
         to_html(classes_table(lost, sides));
}

}  // namespace onnxtune::reporting
