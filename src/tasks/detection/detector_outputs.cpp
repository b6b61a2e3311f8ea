#include <cmath>

#include "tasks/detection/boxes.h"
#include "tasks/heads.h"

// Which outputs hold a detector's boxes, and which family's they are.

namespace onnxtune::tasks {
namespace {

/// A box in shares may reach out of the input, and one in pixels is far larger than this.
constexpr float kLargestShare = 4;
/// YOLOX's offsets and logarithms of sizes stay below this.
constexpr float kLargestRawValue = 30;

/// What one output holds in each of its columns, over some samples.
class Columns {
 public:
  Columns(std::span<const Tensors> samples, size_t output, bool anchors_last = false) {
    const Tensor& first = samples[0][output];
    if (!first.is_plain() || first.rank() < 2 || first.rank() > 3) return;
    rank_ = first.rank();
    const size_t axis = rank_ - (anchors_last ? 2 : 1);
    rows_ = first.dim(rank_ - (anchors_last ? 1 : 2));
    lows_.assign(first.dim(axis), INFINITY);
    highs_.assign(first.dim(axis), -INFINITY);
    for (const Tensors& outputs : samples) {
      if (outputs[output].rank() != rank_ || outputs[output].dim(axis) != size()) continue;
      const Tensor floats = convert(outputs[output], DataType::kFloat);
      const std::span<const float> values = floats.values<float>();
      const size_t step = anchors_last ? floats.dim(rank_ - 1) : 1;
      for (size_t i = 0; i < values.size(); ++i) {
        const size_t column = i / step % size();
        lows_[column] = std::min(lows_[column], values[i]);
        highs_[column] = std::max(highs_[column], values[i]);
      }
    }
  }

  size_t rank() const { return rank_; }
  size_t rows() const { return rows_; }
  size_t size() const { return lows_.size(); }
  bool within(size_t first, size_t end, float low, float high) const {
    for (size_t i = first; i < end; ++i) {
      if (lows_[i] < low || highs_[i] > high) return false;
    }
    return true;
  }
  bool are_scores(size_t first, size_t end) const { return within(first, end, -1e-3F, 1.001F); }
  bool in_shares() const { return within(0, 4, -kLargestShare, kLargestShare); }

 private:
  size_t rank_ = 0;
  size_t rows_ = 0;
  std::vector<float> lows_;
  std::vector<float> highs_;
};

/// Whether nearly all rows of `columns` values pass a test.
template <typename Test>
bool most_rows(std::span<const Tensors> samples, size_t output, size_t columns, const Test& test) {
  size_t rows = 0;
  size_t passed = 0;
  for (const Tensors& outputs : samples) {
    const Tensor floats = convert(outputs[output], DataType::kFloat);
    for (size_t start = 0; start + columns <= floats.size(); start += columns, ++rows)
      passed += test(floats.values<float>().subspan(start, columns)) ? 1 : 0;
  }
  return 20 * passed >= 19 * rows;
}

bool are_corners(std::span<const float> row) { return row[0] <= row[2] && row[1] <= row[3]; }

/// Fits a family to the outputs. Unless the user asked for it, only a sure fit counts.
class Fitter {
 public:
  Fitter(const TaskEvidence& evidence, InputSize input) : evidence_(&evidence), input_(input) {
    for (size_t i = 0; i < std::min(evidence.samples, kFormSamples); ++i)
      samples_.push_back(evidence.reference(i));
    for (size_t i = 0; i < evidence.signature.outputs.size(); ++i) {
      if (evidence.given_role(i).value_or(Role::kDetections) == Role::kDetections &&
          samples_[0][i].is_plain() && !evidence.signature.outputs[i].is_container)
        outputs_.push_back(i);
    }
  }

  std::optional<DetectorHead> fit(Detector kind, bool asked) const {
    for (const size_t output : outputs_) {
      if (!is_floating(samples_[0][output].type())) continue;
      std::optional<DetectorHead> head;
      if (kind == Detector::kBoxes) {
        head = ready_boxes(output, asked);
      } else if (kind == Detector::kSsd || kind == Detector::kDetr) {
        head = boxes_and_scores(kind, output, asked);
      } else {
        head = yolo(kind, output, kind == Detector::kYolov8, asked);
        if (!head && asked) head = yolo(kind, output, kind != Detector::kYolov8, asked);
      }
      if (head) return with_objects(*head);
    }
    return std::nullopt;
  }

 private:
  std::optional<DetectorHead> yolo(Detector kind, size_t output, bool anchors_last,
                                   bool asked) const {
    const Tensor& first = samples_[0][output];
    const size_t first_class = kind == Detector::kYolov8 ? 4 : 5;
    if (first.rank() != 3) return std::nullopt;
    const size_t anchors = first.dim(anchors_last ? 2 : 1);
    const bool on_grid = kind == Detector::kYolov5
                             ? is_grid_count(anchors, input_) ||
                                   (anchors % 3 == 0 && is_grid_count(anchors / 3, input_))
                             : is_grid_count(anchors, input_);
    if (!on_grid && (!asked || kind == Detector::kYolox)) return std::nullopt;
    const Columns columns(samples_, output, anchors_last);
    if (columns.size() <= first_class || !columns.are_scores(4, columns.size()))
      return std::nullopt;
    // Centres in pixels or shares cover the input. Raw offsets and sizes are small, and of any
    // sign.
    const bool is_raw = columns.within(0, 4, -kLargestRawValue, kLargestRawValue) &&
                        !columns.within(0, 4, -0.2F, kLargestRawValue);
    if (is_raw != (kind == Detector::kYolox)) return std::nullopt;
    // Only their layout tells YOLOv8's scores from YOLOv5's, and one anchor in three cannot be
    // v8's.
    if (kind == Detector::kYolov8 && anchors % 3 == 0 && is_grid_count(anchors / 3, input_))
      return std::nullopt;
    if (kind == Detector::kYolov5 && anchors_last && is_grid_count(anchors, input_))
      return std::nullopt;
    return DetectorHead{.kind = kind,
                        .boxes = output,
                        .scores = output,
                        .classes = columns.size() - first_class,
                        .anchors_last = anchors_last,
                        .in_shares = !is_raw && columns.in_shares()};
  }

  std::optional<DetectorHead> boxes_and_scores(Detector kind, size_t output, bool asked) const {
    const Tensor& first = samples_[0][output];
    if (first.rank() != 3 || first.dim(2) != 4 || (!asked && !is_named_box(output)))
      return std::nullopt;
    const Columns boxes(samples_, output);
    const bool has_corners = most_rows(samples_, output, 4, are_corners);
    if (kind == Detector::kSsd ? !has_corners : has_corners || !boxes.are_scores(0, 4))
      return std::nullopt;
    for (const size_t other : outputs_) {
      const Tensor& tensor = samples_[0][other];
      if (other == output || tensor.rank() != 3 || tensor.dim(1) != first.dim(1) ||
          tensor.size() == 0)
        continue;
      const size_t classes = tensor.dim(2);
      const bool are_scores = Columns(samples_, other).are_scores(0, classes);
      if (kind == Detector::kSsd
              ? classes < 2 || !most_rows(samples_, other, classes, is_distribution)
              : are_scores)
        continue;
      // Under a softmax, nearly every query has a class or "no object" that scores high. Under
      // sigmoids, most have none.
      const bool has_no_object =
          kind == Detector::kDetr &&
          most_rows(samples_, other, classes, [](std::span<const float> row) {
            const float best = std::ranges::max(row);
            return best > 0 || (row.size() > 2 && best == row.back());
          });
      return DetectorHead{.kind = kind,
                          .boxes = output,
                          .scores = other,
                          .classes = classes,
                          .in_shares = boxes.in_shares(),
                          .has_no_object = has_no_object};
    }
    return std::nullopt;
  }

  std::optional<DetectorHead> ready_boxes(size_t output, bool asked) const {
    const Tensor& first = samples_[0][output];
    const size_t width = first.rank() == 2 || first.rank() == 3 ? first.shape().back() : 0;
    if ((width != 4 && width != 6) || !most_rows(samples_, output, width, are_corners))
      return std::nullopt;
    const Columns columns(samples_, output);
    DetectorHead head{.boxes = output, .scores = output, .in_shares = columns.in_shares()};
    const auto is_whole = [](std::span<const float> row) {
      return row.back() == std::round(row.back());
    };
    if (width == 6) {
      const bool fits = columns.are_scores(4, 5) && most_rows(samples_, output, 6, is_whole);
      return fits && (asked || first.rank() == 3 || is_named_box(output)) ? std::optional(head)
                                                                          : std::nullopt;
    }
    for (const size_t other : outputs_) {
      if (!std::ranges::all_of(
              samples_,
              [&](const Tensors& all) { return 4 * all[other].size() == all[output].size(); }) ||
          is_named(evidence_->signature.outputs[other], {"num"}))
        continue;
      if (most_rows(samples_, other, 1, is_whole) &&
          !is_named(evidence_->signature.outputs[other], {"score"})) {
        head.labels = head.labels.value_or(other);
      } else if (most_rows(samples_, other, 1,
                           [](auto row) { return row[0] >= 0 && row[0] <= 1; })) {
        head.scores = other;
      }
    }
    return head.scores != output && (asked || is_named_box(output)) ? std::optional(head)
                                                                    : std::nullopt;
  }

  bool is_named_box(size_t output) const {
    return is_named(evidence_->signature.outputs[output], {"box", "det"});
  }

  DetectorHead with_objects(DetectorHead head) const {
    constexpr size_t kCountedSamples = 128;
    head.input = input_;
    for (size_t i = 0; i < std::min(evidence_->samples, kCountedSamples); ++i) {
      const Tensors outputs = evidence_->reference(i);
      for (size_t image = 0; image < images_in(head, outputs); ++image)
        head.objects += Proposals(head, outputs, evidence_->example(i), image)
                            .detections(kConfidentScore)
                            .size();
    }
    return head;
  }

  const TaskEvidence* evidence_;
  InputSize input_;
  std::vector<Tensors> samples_;
  std::vector<size_t> outputs_;
};

/// Of the first input that holds images.
std::optional<InputSize> input_size(const Tensors& feed) {
  for (const Tensor& input : feed) {
    if (input.rank() != 4 && input.rank() != 3) continue;
    const size_t last = input.rank() - 1;
    const size_t width = input.dim(last) <= 4 ? last - 1 : last;
    if (input.rank() == 4 || input.dim(0) == 3 || input.dim(last) == 3)
      return InputSize{static_cast<double>(input.dim(width)),
                       static_cast<double>(input.dim(width - 1))};
  }
  return std::nullopt;
}

std::string_view expected_by(Detector kind) {
  constexpr std::array kForms{
      "[batch, cells, 5 + classes] with raw offsets, on grids with strides of 8, 16 and 32",
      "[batch, anchors, 5 + classes] with centres and sizes",
      "[batch, 4 + classes, anchors] with centres and sizes",
      "corners as [batch, anchors, 4], and probabilities whose first class is the background",
      "centres and sizes as [batch, queries, 4], and logits",
      "rows of two corners, a score and a class, in one output or in three"};
  return kForms.at(std::to_underlying(kind));
}

}  // namespace

std::optional<DetectorHead> find_detector(const TaskEvidence& evidence) {
  const std::optional<Detector> asked = evidence.hints.options.detector;
  const std::vector<ValueInfo>& outputs = evidence.signature.outputs;
  const auto given = std::ranges::find(evidence.hints.options.roles, Role::kDetections,
                                       [](const auto& entry) { return entry.second; });
  const bool has_role = given != evidence.hints.options.roles.end();
  const std::optional<InputSize> input = input_size(evidence.feed);
  if (!input && !asked && !has_role) return std::nullopt;
  const Fitter fitter(evidence, input.value_or(InputSize()));
  if (asked) {
    if (std::optional<DetectorHead> head = fitter.fit(*asked, true)) return head;
  }
  // Where there must be a detector, a less sure fit will do.
  std::optional<DetectorHead> found;
  for (const bool relaxed : {false, asked || has_role}) {
    for (const Detector kind : {Detector::kYolox, Detector::kYolov5, Detector::kYolov8,
                                Detector::kSsd, Detector::kDetr, Detector::kBoxes})
      found = found ? found : fitter.fit(kind, relaxed);
  }
  std::vector<std::string> forms;
  for (const ValueInfo& output : outputs)
    forms.push_back(text("'{}' is {}", output.name, describe(output)));
  if (asked) {
    throw input_error("@detector {} reads {}, and the outputs do not hold that ({}){}",
                      to_string(*asked), expected_by(*asked), join_some(forms, 3),
                      found ? text("; they fit @detector {}", to_string(found->kind)) : "");
  }
  if (has_role && !found)
    throw input_error("@role: no @detector reads these outputs ({})", join_some(forms, 3));
  return found;
}

}  // namespace onnxtune::tasks
