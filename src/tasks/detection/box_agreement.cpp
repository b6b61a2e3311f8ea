#include "tasks/detection/box_agreement.h"

#include <cmath>
#include <ranges>

#include "base/random.h"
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

/// An object of the reference, and a random sign for each term of its box error.
struct ErrorTerms {
  size_t proposal;
  Box box;
  uint64_t signs;

  /// The signed sum of what add_error() squares, but for a constant.
  double sum(const Proposals& proposals) const {
    const Box own = proposals.box(proposal);
    const double edge = std::sqrt(kEdgeWeight / 4 * std::clamp(box.score, 0.0F, 1.0F));
    const double width = std::max(box.right - box.left, 1e-6);
    const double height = std::max(box.bottom - box.top, 1e-6);
    double total = 0;
    uint64_t bits = signs;
    for (const double term :
         {edge * own.left / width, edge * own.right / width, edge * own.top / height,
          edge * own.bottom / height,
          std::sqrt(std::max(0.0, double{proposals.score(proposal, box.label)}))})
      total += (bits /= 2) % 2 == 0 ? term : -term;
    return total;
  }
};

/// Adds the slopes of one image's terms to `slopes`, by output. Returns the weight of its objects.
double add_box_slopes(const DetectorHead& head, const Tensors& reference, size_t image,
                      Random& random, std::map<size_t, std::vector<float>>& slopes) {
  const Proposals expected(head, reference, {}, image);
  std::vector<ErrorTerms> objects;
  double weight = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (expected.ceiling(i) >= kLeastObject)
      weight += objects.emplace_back(i, expected.box(i), random.next()).box.score;
  }
  // No value serves two objects, so one difference gives a slope for each.
  for (size_t k = 0; !objects.empty() && k < expected.sources(0, 0).size(); ++k) {
    const size_t output = expected.sources(0, 0)[k].first;
    const auto place = [&](const ErrorTerms& one) {
      return expected.sources(one.proposal, one.box.label)[k].second;
    };
    const std::span<const float> before = reference[output].values<float>();
    std::vector<float> after(before.begin(), before.end());
    for (const ErrorTerms& one : objects)
      after[place(one)] += 1e-4F + 1e-3F * std::abs(before[place(one)]);
    Tensors moved = reference;
    moved[output] = Tensor(reference[output].shape(), after);
    const Proposals got(head, moved, {}, image);
    for (const ErrorTerms& one : objects) {
      const size_t at = place(one);
      slopes[output][at] =
          static_cast<float>(one.sum(got) - one.sum(expected)) / (after[at] - before[at]);
    }
  }
  return weight;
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

  std::vector<Tensors> directions(const Task& task,
                                  std::span<const Tensors> references) const override {
    const DetectorHead head = task.detector.value_or(DetectorHead());
    std::vector<std::map<size_t, std::vector<float>>> slopes(references.size());
    Random random(0);
    double weight = 0;
    for (const auto& [reference, own] : std::views::zip(references, slopes)) {
      for (const size_t output : {head.boxes, head.scores}) {
        if (reference.at(output).type() != DataType::kFloat) return {};
        own[output].resize(reference[output].size());
      }
      for (size_t image = 0; image < images_in(head, reference); ++image)
        weight += add_box_slopes(head, reference, image, random, own);
    }
    const auto scale = static_cast<float>(1 / std::sqrt(std::max(weight, 1.0)));
    std::vector<Tensors> all;
    for (const auto& [reference, own] : std::views::zip(references, slopes)) {
      all.emplace_back(reference.size());
      for (auto& [output, values] : own) {
        for (float& value : values) value *= scale;
        all.back()[output] = Tensor(reference[output].shape(), std::move(values));
      }
    }
    return all;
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
