#pragma once

#include "data/example.h"
#include "tasks/task.h"

namespace onnxtune::tasks {

struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
  float score = 0;
  int32_t label = 0;  ///< The model's class; or in the labels, the index of the Category.
  bool is_crowd = false;

  double area() const { return (right - left) * (bottom - top); }
};

/// Intersection over union; over the first's own area if the second is a crowd.
double overlap_of(const Box& first, const Box& second);

/// In the pixels of the image.
std::vector<Box> labelled_boxes(const data::Example& example);

/// A box with at least this score is one that a user would see.
constexpr float kConfidentScore = 0.3F;

/// All that a detector proposes for one image of a batch, before any is suppressed.
class Proposals {
 public:
  /// Outputs that do not fit the head propose nothing.
  Proposals(const DetectorHead& head, const Tensors& outputs, const data::Example& example,
            size_t image = 0);

  size_t size() const { return size_; }
  /// No score of the proposal is higher.
  float ceiling(size_t proposal) const;
  float score(size_t proposal, int32_t label) const;
  /// With its best class, in the pixels of the image if it has a Frame, or else of the input.
  Box box(size_t proposal) const;

  /// The values that a proposal's box and its score for that class are computed from, as an output
  /// and a place in it. The other classes of a softmax are left out.
  std::vector<std::pair<size_t, size_t>> sources(size_t proposal, int32_t label) const;

  /// Those that score at least `least` and are not suppressed, best first.
  std::vector<Box> detections(float least) const;

 private:
  /// One output's values for each proposal.
  struct Table {
    Tensor floats;
    size_t start = 0;
    size_t row_step = 0;
    size_t column_step = 1;

    size_t place(size_t row, size_t column) const {
      return start + row * row_step + column * column_step;
    }
    float at(size_t row, size_t column) const { return floats.values<float>()[place(row, column)]; }
  };

  std::pair<int32_t, float> best_class(size_t proposal) const;
  std::array<double, 4> corners(size_t proposal) const;

  DetectorHead head_;
  data::Frame frame_;
  Table boxes_;
  Table scores_;
  Table labels_;
  size_t size_ = 0;
  std::vector<float> log_totals_;  ///< Of each proposal's softmax.
};

size_t images_in(const DetectorHead& head, const Tensors& outputs);

/// The cells of the grids with strides from 8 up to 32, or else up to 64, if they are that many.
bool is_grid_count(size_t cells, InputSize input);

}  // namespace onnxtune::tasks
