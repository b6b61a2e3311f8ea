#include "tasks/detection/box_agreement.h"

#include <cmath>
#include <ranges>

#include "tasks/share_metric.h"

// The metrics of a detector that need no labels.

namespace onnxtune::tasks {
namespace {

/// A box is unchanged if the other side has one of its class, this close in place and in score.
constexpr double kSameOverlap = 0.7;
constexpr float kSameScore = 0.15F;

/// Proposals that score less on both sides are background.
constexpr float kLeastObject = 0.02F;
/// What a shift of the edges, as a share of the box's size, weighs against one of the score's root.
constexpr double kEdgeWeight = 12;

/// The confident boxes of `own`.
std::vector<ComparedBox> compared_with(std::span<const Box> own, std::span<const Box> others) {
  std::vector<ComparedBox> compared;
  std::vector<bool> taken(others.size());
  for (const Box& box : own) {
    if (box.score < kConfidentScore) break;
    std::optional<size_t> best;
    double most = kSameOverlap;
    for (size_t i = 0; i < others.size(); ++i) {
      const Box& other = others[i];
      if (taken[i] || other.label != box.label || std::abs(other.score - box.score) > kSameScore)
        continue;
      // A box without area overlaps nothing, not even itself.
      const bool same = std::tie(box.left, box.top, box.right, box.bottom) ==
                        std::tie(other.left, other.top, other.right, other.bottom);
      if (const double overlap = same ? 1 : overlap_of(box, other); overlap >= most) {
        most = overlap;
        best = i;
      }
    }
    compared.push_back({box, best.has_value()});
    if (best) taken[*best] = true;
  }
  return compared;
}

double edge_shift(const Box& first, const Box& second) {
  const auto squared = [](double shift, double side) {
    const double share = shift == 0 ? 0 : std::abs(shift / side);
    return share < 0.25 ? share * share : 0.25 * 0.25;
  };
  const double width = first.right - first.left;
  const double height = first.bottom - first.top;
  return (squared(second.left - first.left, width) + squared(second.right - first.right, width) +
          squared(second.top - first.top, height) + squared(second.bottom - first.bottom, height)) /
         4;
}

void add_error(const Proposals& expected, const Proposals& got, Share& error) {
  const auto root = [](float score) { return score > 0 ? std::sqrt(std::min(score, 1.0F)) : 0; };
  for (size_t i = 0; i < expected.size(); ++i) {
    const bool comparable = got.size() == expected.size();
    const bool is_object =
        expected.ceiling(i) >= kLeastObject || (comparable && got.ceiling(i) >= kLeastObject);
    if (!is_object) continue;
    const Box first = expected.box(i);
    const Box second = comparable ? got.box(i) : Box();
    const double weight = std::pow(root(first.score), 2);
    error.total += weight;
    error.changed += kEdgeWeight * weight * edge_shift(first, second);
    for (const int32_t label : std::set{first.label, second.label})
      error.changed += std::pow(
          root(expected.score(i, label)) - (comparable ? root(got.score(i, label)) : 0), 2);
  }
}

struct BoxAgreement : ShareMetric {
  BoxAgreement() : ShareMetric(agreement_info(), /*slow=*/true) {}

  bool applies(const Task& task) const override { return task.detector.has_value(); }
  std::string_view statistic() const override { return "boxes"; }

  const Metric& for_limit(const Task& task, const std::string& model) const override {
    if (task.detector.value_or(DetectorHead()).objects > 0) return *this;
    throw input_error(
        "{}: finds no object in the samples, so there is no box to keep; check @preprocess, or "
        "give samples that it finds something in",
        model);
  }

  Stats observe(const Observation& seen) const override {
    const DetectorHead head = seen.task.detector.value_or(DetectorHead());
    Share share;
    for (size_t image = 0; image < images_in(head, seen.reference); ++image) {
      const auto both = compare_boxes(head, seen.example, seen.reference, seen.outputs, image);
      for (const ComparedBox& box : std::views::join(both)) {
        ++share.total;
        share.changed += box.matched ? 0 : 1;
      }
    }
    return Stats().add<Share>({share});
  }
};

/// Layers and plans are ranked by it. Boxes that are ready to use have no fixed places to compare.
struct BoxError : Metric {
  BoxError() : Metric({"box_error", "box error", Unit::kNumber, Better::kLower}) {}

  bool applies(const Task& task) const override {
    return task.detector && task.detector->kind != Detector::kBoxes && task.detector->objects > 0;
  }
  Stats observe(const Observation& seen) const override {
    return Stats().add<Share>({box_error(seen)});
  }

  double reduce(StatsList stats) const override {
    const Share sum = pooled_share(stats);
    return sum.changed / std::max(sum.total, 1.0);
  }
};

const Metrics::Add<BoxAgreement> box_metric(MetricId::kBoxAgreement);
const Metrics::Add<BoxError> box_error_metric(MetricId::kBoxError);

}  // namespace

std::array<std::vector<ComparedBox>, 2> compare_boxes(const DetectorHead& head,
                                                      const data::Example& example,
                                                      const Tensors& reference,
                                                      const Tensors& outputs, size_t image) {
  const auto boxes = [&](const Tensors& side) {
    return Proposals(head, side, example, image).detections(kConfidentScore - kSameScore);
  };
  const std::vector<Box> expected = boxes(reference);
  const std::vector<Box> got = boxes(outputs);
  return {compared_with(expected, got), compared_with(got, expected)};
}

Share box_error(const Observation& seen) {
  const DetectorHead head = seen.task.detector.value_or(DetectorHead());
  Share error;
  for (size_t image = 0; image < images_in(head, seen.reference); ++image) {
    add_error(Proposals(head, seen.reference, seen.example, image),
              Proposals(head, seen.outputs, seen.example, image), error);
  }
  return error;
}

}  // namespace onnxtune::tasks
