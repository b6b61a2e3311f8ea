#include <ranges>

#include "tasks/detection/boxes.h"
#include "tasks/label_check.h"

// Which of a detector's classes each category of the labels is.

namespace onnxtune::tasks {
namespace {

using Numbering = std::vector<int64_t>;

/// COCO's categories in the order of their ids, which start at 1 and have gaps.
constexpr std::string_view kCocoNames =
    ",person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,,"
    "backpack,umbrella,,,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,"
    "baseball glove,skateboard,surfboard,tennis racket,bottle,,wine "
    "glass,cup,fork,knife,spoon,bowl,"
    "banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,,dining table,,,toilet,,tv,laptop,mouse,remote,keyboard,cell phone,microwave,"
    "oven,toaster,sink,refrigerator,,book,clock,vase,scissors,teddy bear,hair drier,toothbrush";

std::vector<std::string> coco_names(bool with_gaps) {
  std::vector<std::string> names;
  for (const auto name : std::views::split(kCocoNames, ',')) {
    if (with_gaps || !name.empty()) names.emplace_back(std::from_range, name);
  }
  return names;
}

/// Without case and spaces, and with COCO's words for Pascal VOC's.
std::string plain_name(const std::string& name) {
  static const std::map<std::string, std::string> synonyms{{"aeroplane", "airplane"},
                                                           {"motorbike", "motorcycle"},
                                                           {"sofa", "couch"},
                                                           {"tvmonitor", "tv"}};
  std::string plain = lower_case(name);
  std::erase_if(plain, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return synonyms.contains(plain) ? synonyms.at(plain) : plain;
}

Numbering by_names(std::span<const data::Category> categories,
                   const std::vector<std::string>& names) {
  Numbering numbering;
  for (const data::Category& category : categories) {
    const auto found = std::ranges::find(names, plain_name(category.name), plain_name);
    numbering.push_back(found == names.end() || category.name.empty() ? -1 : found - names.begin());
  }
  return numbering;
}

/// The ways in which datasets and models number classes, the likeliest first.
std::vector<Numbering> numberings_of(std::span<const data::Category> categories, const Task& task) {
  std::vector<Numbering> all{by_names(categories, task.class_names)};
  const size_t classes = task.detector.value_or(DetectorHead()).classes;
  const std::vector<std::string> coco = coco_names(false);
  std::vector<data::Category> as_coco(categories.begin(), categories.end());
  for (data::Category& category : as_coco) {
    if (category.name.empty() && category.id >= 0 && category.id < std::ssize(coco))
      category.name = coco[category.id.value_or(0)];
  }
  if (classes == 0 || classes >= coco.size()) {
    all.push_back(by_names(as_coco, coco));
    all.push_back(by_names(as_coco, coco_names(true)));
  }
  for (const int64_t step : {0, 1, -1}) {
    Numbering by_id;
    Numbering by_place;
    for (const data::Category& category : categories) {
      by_id.push_back(category.id.value_or(std::ssize(by_place)) + step);
      by_place.push_back(std::ssize(by_place) + step);
    }
    all.push_back(std::move(by_id));
    all.push_back(std::move(by_place));
  }
  return all;
}

/// What the reference finds where the labels have objects.
struct Findings {
  size_t objects = 0;
  size_t covered = 0;                                   ///< By a confident box of any class.
  std::map<std::pair<int32_t, int32_t>, size_t> pairs;  ///< By category and class.
  std::map<int32_t, std::string> first_image;           ///< Of each category.

  Findings(const DetectorHead& head, const TaskEvidence& evidence) {
    constexpr size_t kObjectsCompared = 2000;
    for (size_t i = 0; i < evidence.samples; ++i) {
      const data::Example example = evidence.example(i);
      const std::vector<Box> labelled = labelled_boxes(example);
      for (const Box& object : labelled) first_image.try_emplace(object.label, example.name);
      if (objects < kObjectsCompared)
        add(labelled,
            Proposals(head, evidence.reference(i), example).detections(kConfidentScore / 3));
    }
  }

  void add(std::span<const Box> labelled, std::span<const Box> found) {
    for (const Box& object : labelled) {
      if (object.is_crowd) continue;
      ++objects;
      const auto best = std::ranges::find_if(
          found, [&](const Box& box) { return overlap_of(box, object) >= 0.5; });
      if (best == found.end()) continue;
      ++covered;
      ++pairs[{object.label, best->label}];
    }
  }

  size_t right_under(const Numbering& numbering) const {
    size_t right = 0;
    for (const auto& [pair, count] : pairs)
      right += numbering.at(pair.first) == pair.second ? count : 0;
    return right;
  }
};

std::string shown(const data::Category& category) {
  if (category.name.empty()) return text("class {}", category.id.value_or(0));
  return text("the class '{}'{}", category.name, category.id ? text(" ({})", *category.id) : "");
}

}  // namespace

LabelProblem check_boxes(Task& task, const TaskEvidence& evidence) {
  constexpr size_t kTellingObjects = 20;
  const DetectorHead head = task.detector.value_or(DetectorHead());
  const std::vector<data::Category>& categories = evidence.labels.categories;
  const Findings findings(head, evidence);
  if (findings.objects == 0) return {"they have no box"};
  const auto is_known = [&](int64_t number) {
    return number >= 0 && (head.classes == 0 || number < static_cast<int64_t>(head.classes) -
                                                             (head.has_no_object ? 1 : 0));
  };
  // Of two that fit as well, the one that gives more categories a class.
  const Numbering numbering =
      std::ranges::max(numberings_of(categories, task), {}, [&](const Numbering& own) {
        return std::pair(findings.right_under(own),
                         std::ranges::count_if(findings.first_image, [&](const auto& entry) {
                           return is_known(own.at(entry.first));
                         }));
      });
  const size_t right = findings.right_under(numbering);
  for (const auto& [category, image] : findings.first_image) {
    if (is_known(numbering.at(category))) continue;
    return {text(
        "{} has a box of {}, which is beyond the model's {}", image, shown(categories[category]),
        head.classes == 0
            ? "classes"
            : text("{} classes",
                   head.classes - (head.has_no_object || head.kind == Detector::kSsd ? 1 : 0)))};
  }
  if (findings.objects >= kTellingObjects && 20 * findings.covered < findings.objects) {
    return near_chance(
        text("read by @detector {}, the model finds {} of {} objects; {}", to_string(head.kind),
             findings.covered, findings.objects, blame_preprocessing()),
        evidence.labels);
  }
  if (findings.covered >= kTellingObjects && 5 * right < findings.covered) {
    return near_chance(
        text("the model finds {} objects, but gives only {} their class, so the labels likely "
             "number the classes in another order",
             findings.covered, right),
        evidence.labels);
  }
  task.class_of_label = numbering;
  for (size_t i = 0; i < numbering.size(); ++i) {
    if (!is_known(numbering[i]) || categories[i].name.empty() || numbering[i] > UINT16_MAX)
      continue;
    task.class_names.resize(std::max<size_t>(task.class_names.size(), numbering[i] + 1));
    task.class_names[numbering[i]] = categories[i].name;
  }
  return {};
}

}  // namespace onnxtune::tasks
