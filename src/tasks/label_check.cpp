#include "tasks/label_check.h"

#include <numeric>

#include "tasks/embedding.h"
#include "tasks/entities.h"
#include "tasks/heads.h"
#include "tasks/masks.h"

namespace onnxtune::tasks {
namespace {

constexpr uint16_t kVoidPixel = 255;

LabelProblem check_tags(Task& task, const TaskEvidence& evidence) {
  constexpr size_t kTellingEntities = 30;
  for (const data::Category& tag : evidence.labels.categories) task.label_tags.push_back(tag.name);
  if (!std::ranges::any_of(task.class_names,
                           [](const std::string& name) { return !name.starts_with("LABEL_"); }))
    return {"the model's tags have no names; put its config.json, with id2label, beside it"};
  size_t entities = 0;
  size_t found = 0;
  for (size_t i = 0; i < evidence.samples && found < kTellingEntities; ++i) {
    const data::Example example = evidence.example(i);
    const std::set<Entity> given = entities_of(given_tags(task, example, evidence.reference(i)));
    for (const Entity& entity : entities_of(labelled_tags(task, example))) {
      ++entities;
      found += given.contains(entity) ? 1 : 0;
    }
  }
  if (entities == 0) return {"they tag no entity"};
  if (entities < kTellingEntities || 30 * found >= entities) return {};
  return near_chance(text("the model finds {} of their {} entities; it tags {}, and they tag {}",
                          found, entities, join_some(task.class_names), join_some(task.label_tags)),
                     evidence.labels);
}

/// How masks are numbered: as the model's classes, from 1 with 0 for unlabelled, or in black and
/// white. A map of classes may have 1 or 255 for white.
std::vector<std::vector<int64_t>> mask_numberings(size_t classes, bool is_map,
                                                  const std::set<uint16_t>& values) {
  if ((classes == 2 || is_map) && values == std::set<uint16_t>{0, kVoidPixel}) {
    std::vector both(is_map ? 2 : 1, std::vector<int64_t>(kVoidPixel + 1));
    both.back().back() = kVoidPixel;
    both.front().back() = 1;
    return both;
  }
  std::vector<std::vector<int64_t>> all;
  for (const int64_t first : {0, -1}) {
    std::vector<int64_t> own(classes - first);
    std::ranges::iota(own, first);
    if (std::ranges::all_of(
            values, [&](uint16_t value) { return value < own.size() || value == kVoidPixel; }))
      all.push_back(std::move(own));
  }
  return all;
}

LabelProblem check_masks(Task& task, const TaskEvidence& evidence) {
  const PositionHead head = task.positions.value_or(PositionHead());
  std::set<uint16_t> values;
  std::string highest;
  std::map<std::pair<uint16_t, int32_t>, double> pixels;
  for (size_t i = 0; i < evidence.samples; ++i) {
    const data::Example example = evidence.example(i);
    if (!example.read_mask) continue;
    const Tensor mask = example.read_mask();
    const std::span<const uint16_t> own = mask.values<uint16_t>();
    for (size_t at = 0; at < own.size(); ++at) {
      if (at > 0 && own[at] == own[at - 1]) continue;
      if (values.insert(own[at]).second && own[at] != kVoidPixel && own[at] >= head.scores)
        highest = text("the mask of {} has class {}", example.name, own[at]);
    }
    if (i >= kFormSamples) continue;
    const std::vector<int32_t> given =
        pixel_classes(head, evidence.reference(i)[head.output], data::frame_of(example.truth),
                      mask.dim(1), mask.dim(0));
    for (size_t at = 0; at < own.size(); at += 7) ++pixels[{own[at], given[at]}];
  }
  // A map of classes does not say how many there are.
  const size_t classes =
      head.scores == 0
          ? std::max<size_t>(kVoidPixel, *values.rbegin() == kVoidPixel ? 0 : *values.rbegin() + 1)
          : std::max<size_t>(head.scores, 2);
  const std::vector<std::vector<int64_t>> numberings =
      mask_numberings(classes, head.scores == 0, values);
  if (numberings.empty()) return {text("{}, and the model's are 0 to {}", highest, classes - 1)};
  const auto accuracy = [&](const std::vector<int64_t>& numbering) {
    double right = 0;
    double total = 0;
    for (const auto& [pair, count] : pixels) {
      const int64_t truth = class_in_mask(numbering, pair.first);
      if (truth < 0 || pair.second == kNoClass) continue;
      total += count;
      right += truth == pair.second ? count : 0;
    }
    return right / std::max(total, 1.0);
  };
  task.class_of_label = std::ranges::max(numberings, {}, accuracy);
  const double right = accuracy(task.class_of_label);
  if (right >= std::max(0.05, 0.5 / static_cast<double>(classes))) return {};
  return near_chance(text("the model gets {:.0f}% of the pixels right; the masks may number the "
                          "classes in another order, or else {}",
                          100 * right, blame_preprocessing()),
                     evidence.labels);
}

LabelProblem check_pairs(const Task& task, const TaskEvidence& evidence) {
  if (pair_similarity(task.embedding.value_or(EmbeddingHead()), evidence.example(0),
                      evidence.reference(0)))
    return {};
  return {"they score pairs of texts, and the model does not give a vector for each of the two"};
}

}  // namespace

std::string blame_preprocessing() {
  return text(
      "the likely cause is wrong preprocessing, so check @preprocess, @mean, @std and @bgr");
}

LabelProblem near_chance(const std::string& problem, const LabelSet& labels) {
  if (labels.at_chance == AtChance::kReported || labels.found_beside) return {problem};
  throw input_error("{}; or, if the labels are not for this model, give @no-labels", problem);
}

void warn_of_labels(const Task& task, exec::Warnings& warnings) {
  if (!task.label_problem.reason.empty())
    warnings.warn("the labels are not used: " + task.label_problem.reason);
}

void check_labels(Task& task, const TaskEvidence& evidence) {
  data::Example all;
  for (size_t i = 0; i < evidence.samples; ++i) {
    data::Example example = evidence.example(i);
    all.truth.merge(example.truth);
    if (example.read_mask) all.read_mask = example.read_mask;
  }
  const auto has = [&](std::string_view field) { return all.truth.contains(field); };
  LabelProblem& problem = task.label_problem;
  if (task.transcribe && has(data::kTranscriptField)) {
    problem = check_transcripts(task, evidence);
  } else if (task.classifier.output && (has(data::kClassesField) || has(data::kClassSetField))) {
    problem = check_classes(task, evidence);
  } else if (has(data::kBoxesField)) {
    problem = task.detector
                  ? check_boxes(task, evidence)
                  : LabelProblem{text(
                        "they are boxes, and no @detector is sure to fit the outputs; name one")};
  } else if (all.read_mask) {
    problem = task.has_positions(Role::kPixels)
                  ? check_masks(task, evidence)
                  : LabelProblem{"they are masks, and no output has scores for each pixel"};
  } else if (has(data::kTagsField)) {
    problem = task.has_positions(Role::kTokens)
                  ? check_tags(task, evidence)
                  : LabelProblem{"they are tags, and no output has scores for each token"};
  } else if (has(data::kSimilarityField)) {
    problem = task.embedding
                  ? check_pairs(task, evidence)
                  : LabelProblem{"they score pairs of texts, and no output is an embedding"};
  } else {
    return;
  }
  task.labelled = problem.reason.empty();
}

}  // namespace onnxtune::tasks
