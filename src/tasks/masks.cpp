#include "tasks/masks.h"

#include <cmath>

#include "tasks/class_counts.h"
#include "tasks/positions.h"

namespace onnxtune::tasks {
namespace {

/// Where a pixel's centre lies between two of the output's.
struct Between {
  size_t before = 0;
  size_t after = 0;
  float share = 0;  ///< Of the way to `after`.
  bool inside = false;
};

/// Pixel x lies at `start + x * step`, as a share of the input's side.
std::vector<Between> places_along(size_t pixels, double start, double step, size_t cells) {
  std::vector<Between> places;
  for (size_t x = 0; x < pixels; ++x) {
    const double at = start + (static_cast<double>(x) + 0.5) * step;
    const auto last = static_cast<double>(cells - 1);
    const double cell = std::clamp(at * static_cast<double>(cells) - 0.5, 0.0, last);
    const auto before = static_cast<size_t>(cell);
    places.push_back({before, std::min(before + 1, cells - 1),
                      static_cast<float>(cell - std::floor(cell)), at >= 0 && at <= 1});
  }
  return places;
}

struct MiouDrop : ClassCountMetric {
  MiouDrop() : ClassCountMetric("miou", "mIoU", Overlap::kIou) {}

  bool applies(const Task& task) const override {
    return task.labelled && task.has_positions(Role::kPixels);
  }

  Stats observe(const Observation& seen) const override {
    ClassTally tally;
    if (!seen.example.read_mask) return tally.stats();
    // An id that no mask can hold is only wrong.
    const auto known = [](int32_t number) { return number > UINT16_MAX ? -1 : number; };
    const PositionHead head = seen.task.positions.value_or(PositionHead());
    const Tensor mask = seen.example.read_mask();
    const auto classes = [&](const Tensors& outputs) {
      return pixel_classes(head, outputs.at(head.output), data::frame_of(seen.example.truth),
                           mask.dim(1), mask.dim(0));
    };
    const std::vector<int32_t> expected = classes(seen.reference);
    const std::vector<int32_t> got = classes(seen.outputs);
    const std::span<const uint16_t> values = mask.values<uint16_t>();
    for (size_t start = 0, end = 0; start < values.size(); start = end) {
      while (end < values.size() && values[end] == values[start] &&
             expected[end] == expected[start] && got[end] == got[start])
        ++end;
      const int64_t truth = class_in_mask(seen.task.class_of_label, values[start]);
      if (truth >= 0 && expected[start] != kNoClass)
        tally.add_choice(truth, known(expected[start]), known(got[start]),
                         static_cast<double>(end - start));
    }
    return tally.stats();
  }
};

const Metrics::Add<MiouDrop> miou_metric(MetricId::kMiouDrop);

}  // namespace

std::vector<int32_t> pixel_classes(const PositionHead& head, const Tensor& output,
                                   const std::optional<data::Frame>& frame, size_t width,
                                   size_t height) {
  const PositionScores scores(head, output);
  std::vector<int32_t> pixels(width * height, -1);
  Shape sides = output.shape();
  if (scores.size() == 0 || sides.size() < 3) return pixels;
  if (head.scores > 0) sides.erase(sides.begin() + static_cast<ptrdiff_t>(head.class_axis));
  if (head.scores == 0 && sides.size() == 4 && sides.back() == 1) sides.pop_back();
  const size_t columns = sides.back();
  const auto whole = [](size_t size) { return static_cast<double>(size); };
  const data::Frame f = frame.value_or(data::Frame{0, 0, whole(width), whole(height)});
  // The picture may be the image at another size.
  const double x_step = f.scale_x / f.input_width * (frame ? f.width / whole(width) : 1);
  const double y_step = f.scale_y / f.input_height * (frame ? f.height / whole(height) : 1);
  const std::vector<Between> xs = places_along(width, f.left / f.input_width, x_step, columns);
  const std::vector<Between> ys =
      places_along(height, f.top / f.input_height, y_step, sides[sides.size() - 2]);

  const std::vector<int32_t> cells = scores.classes();
  std::vector<float> corner;
  std::vector<float> mixed;
  const auto class_at = [&](const Between& x, const Between& y) {
    const std::array corners{y.before * columns + x.before, y.before * columns + x.after,
                             y.after * columns + x.before, y.after * columns + x.after};
    if (head.scores == 0 ||
        std::ranges::all_of(corners, [&](size_t i) { return cells[i] == cells[corners[0]]; }))
      return cells[corners.at((y.share >= 0.5F ? 2 : 0) + (x.share >= 0.5F ? 1 : 0))];
    mixed.assign(head.scores, 0);
    for (size_t i = 0; i < corners.size(); ++i) {
      scores.read(corners.at(i), corner);
      const float weight = (i % 2 == 1 ? x.share : 1 - x.share) * (i >= 2 ? y.share : 1 - y.share);
      for (size_t c = 0; c < mixed.size(); ++c) mixed[c] += weight * corner[c];
    }
    return scores.class_for(mixed);
  };
  for (size_t y = 0; y < height; ++y) {
    for (size_t x = 0; x < width; ++x)
      pixels[y * width + x] = xs[x].inside && ys[y].inside ? class_at(xs[x], ys[y]) : kNoClass;
  }
  return pixels;
}

}  // namespace onnxtune::tasks
