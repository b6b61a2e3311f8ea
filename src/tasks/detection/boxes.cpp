#include "tasks/detection/boxes.h"

#include <cmath>

namespace onnxtune::tasks {
namespace {

constexpr size_t kMostDetections = 300;
/// Suppression takes time by the square of this.
constexpr size_t kMostCandidates = 10000;

/// The overlap at which a weaker box of a class is suppressed, as each family is evaluated.
std::optional<double> suppression_of(Detector kind) {
  if (kind == Detector::kDetr || kind == Detector::kBoxes) return std::nullopt;
  return kind == Detector::kSsd ? 0.45 : 0.65;
}

size_t cells_along(double side, size_t stride) {
  return static_cast<size_t>(std::ceil(side / static_cast<double>(stride)));
}

/// The column, the row and the stride of one of YOLOX's cells.
std::array<double, 3> grid_cell(size_t cell, InputSize input) {
  for (size_t stride = 8;; stride *= 2) {
    const size_t columns = cells_along(input.width, stride);
    const size_t cells = columns * cells_along(input.height, stride);
    if (cell < cells) {
      const size_t row = cell / columns;
      return {static_cast<double>(cell % columns), static_cast<double>(row),
              static_cast<double>(stride)};
    }
    cell -= cells;
  }
}

bool has_objectness(Detector kind) { return kind == Detector::kYolox || kind == Detector::kYolov5; }

}  // namespace

double overlap_of(const Box& first, const Box& second) {
  const double width = std::min(first.right, second.right) - std::max(first.left, second.left);
  const double height = std::min(first.bottom, second.bottom) - std::max(first.top, second.top);
  const bool meet = width > 0 && height > 0;
  if (!meet) return 0;
  const double both = width * height;
  return both / (second.is_crowd ? first.area() : first.area() + second.area() - both);
}

std::vector<Box> labelled_boxes(const data::Example& example) {
  constexpr size_t kColumns = 6;
  const std::span<const double> all = data::field_of<double>(example.truth, data::kBoxesField);
  std::vector<Box> boxes;
  for (size_t start = 0; start < all.size(); start += kColumns) {
    const std::span<const double> v = all.subspan(start, kColumns);
    boxes.push_back(
        {v[0], v[1], v[0] + v[2], v[1] + v[3], 1, static_cast<int32_t>(v[4]), v[5] != 0});
  }
  return boxes;
}

size_t images_in(const DetectorHead& head, const Tensors& outputs) {
  const Tensor& boxes = outputs.at(head.boxes);
  return boxes.rank() == 3 ? boxes.dim(0) : 1;
}

bool is_grid_count(size_t cells, InputSize input) {
  size_t total = 0;
  for (size_t stride = 8; stride <= 64; stride *= 2) {
    total += cells_along(input.width, stride) * cells_along(input.height, stride);
    if (stride >= 32 && total == cells) return true;
  }
  return false;
}

Proposals::Proposals(const DetectorHead& head, const Tensors& outputs, const data::Example& example,
                     size_t image)
    : head_(head),
      frame_(data::frame_of(example.truth)
                 .value_or(data::Frame{head.input.width, head.input.height, head.input.width,
                                       head.input.height})) {
  const Tensor& boxes = outputs.at(head.boxes);
  const size_t images = images_in(head, outputs);
  if (boxes.rank() < 2 || boxes.size() == 0 || image >= images) return;
  const size_t rows = boxes.dim(boxes.rank() - (head.anchors_last ? 1 : 2));
  const auto read = [&](Table& table, size_t output, size_t columns) {
    if (!outputs.at(output).is_plain() || outputs[output].size() != images * rows * columns)
      return false;
    table = {convert(outputs[output], DataType::kFloat), image * rows * columns,
             head.anchors_last ? 1 : columns, head.anchors_last ? rows : 1};
    return true;
  };
  const bool is_ready = head.kind == Detector::kBoxes;
  if (head.scores == head.boxes) {
    const size_t first_score = has_objectness(head.kind) ? 5 : 4;
    if (!read(boxes_, head.boxes, is_ready ? 6 : first_score + head.classes)) return;
    scores_ = labels_ = boxes_;
    scores_.start += first_score * boxes_.column_step;
    labels_.start += 5 * boxes_.column_step;
  } else if (!read(boxes_, head.boxes, 4) ||
             !read(scores_, head.scores, is_ready ? 1 : head.classes) ||
             (head.labels && !read(labels_, *head.labels, 1))) {
    return;
  }
  size_ = rows;
  for (size_t row = 0; head.has_no_object && row < rows; ++row) {
    double total = 0;
    for (size_t c = 0; c < head.classes; ++c) total += std::exp(double{scores_.at(row, c)});
    log_totals_.push_back(static_cast<float>(std::log(total)));
  }
}

float Proposals::ceiling(size_t proposal) const {
  return has_objectness(head_.kind) ? boxes_.at(proposal, 4) : best_class(proposal).second;
}

float Proposals::score(size_t proposal, int32_t label) const {
  if (head_.kind == Detector::kBoxes) return scores_.at(proposal, 0);
  const float own = scores_.at(proposal, label);
  if (has_objectness(head_.kind)) return own * boxes_.at(proposal, 4);
  if (head_.kind != Detector::kDetr) return own;
  return head_.has_no_object ? std::exp(own - log_totals_[proposal]) : 1 / (1 + std::exp(-own));
}

std::pair<int32_t, float> Proposals::best_class(size_t proposal) const {
  if (head_.kind == Detector::kBoxes) {
    const float label = labels_.floats.defined() ? labels_.at(proposal, 0) : 0;
    return {label >= 0 && label < 1e6F ? std::lround(label) : 0, score(proposal, 0)};
  }
  int32_t best = head_.kind == Detector::kSsd ? 1 : 0;
  const auto end = static_cast<int32_t>(head_.classes) - (head_.has_no_object ? 1 : 0);
  for (int32_t label = best + 1; label < end; ++label) {
    if (scores_.at(proposal, label) > scores_.at(proposal, best)) best = label;
  }
  return {best, score(proposal, best)};
}

std::array<double, 4> Proposals::corners(size_t proposal) const {
  std::array<double, 4> v{};
  for (size_t i = 0; i < v.size(); ++i) v.at(i) = boxes_.at(proposal, i);
  if (head_.kind == Detector::kSsd || head_.kind == Detector::kBoxes) return v;
  if (head_.kind == Detector::kYolox) {
    const auto [column, row, stride] =
        grid_cell(proposal, {frame_.input_width, frame_.input_height});
    v = {(v[0] + column) * stride, (v[1] + row) * stride, std::exp(v[2]) * stride,
         std::exp(v[3]) * stride};
  }
  return {v[0] - v[2] / 2, v[1] - v[3] / 2, v[0] + v[2] / 2, v[1] + v[3] / 2};
}

Box Proposals::box(size_t proposal) const {
  const auto [label, best] = best_class(proposal);
  const auto [left, top, right, bottom] = corners(proposal);
  const auto x = [&](double at) {
    return (at * (head_.in_shares ? frame_.input_width : 1) - frame_.left) / frame_.scale_x;
  };
  const auto y = [&](double at) {
    return (at * (head_.in_shares ? frame_.input_height : 1) - frame_.top) / frame_.scale_y;
  };
  return {x(left), y(top), x(right), y(bottom), best, label};
}

std::vector<std::pair<size_t, size_t>> Proposals::sources(size_t proposal, int32_t label) const {
  std::vector all{std::pair(head_.scores, scores_.place(proposal, label))};
  for (size_t column = 0; column < (has_objectness(head_.kind) ? 5U : 4U); ++column)
    all.emplace_back(head_.boxes, boxes_.place(proposal, column));
  return all;
}

std::vector<Box> Proposals::detections(float least) const {
  std::vector<Box> candidates;
  for (size_t i = 0; i < size_; ++i) {
    if (!(ceiling(i) >= least)) continue;
    const Box found = box(i);
    if (found.score >= least && std::isfinite(found.area())) candidates.push_back(found);
  }
  std::ranges::stable_sort(candidates, std::greater(), &Box::score);
  const std::optional<double> suppression = suppression_of(head_.kind);
  if (!suppression) return candidates;
  candidates.resize(std::min(candidates.size(), kMostCandidates));
  std::vector<Box> kept;
  for (const Box& candidate : candidates) {
    if (kept.size() < kMostDetections && std::ranges::none_of(kept, [&](const Box& better) {
          return better.label == candidate.label && overlap_of(better, candidate) > *suppression;
        }))
      kept.push_back(candidate);
  }
  return kept;
}

}  // namespace onnxtune::tasks
