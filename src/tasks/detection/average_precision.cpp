#include <array>

#include "tasks/detection/box_agreement.h"
#include "tasks/detection/boxes.h"
#include "tasks/set_metric.h"
#include "tasks/share_metric.h"

// COCO's mean average precision, over boxes of all sizes.

namespace onnxtune::tasks {
namespace {

constexpr size_t kThresholds = 10;  // Overlaps of 0.5, 0.55, ..., 0.95.
constexpr size_t kRecallSteps = 100;
constexpr size_t kMostOfClass = 100;  // In one image.
constexpr float kLeastScore = 0.001F;
/// The share of its mAP that a detector loses for each unit of box_error(). See
/// docs/architecture.md.
constexpr double kLossPerError = 1;

/// A detection, with a bit for each threshold.
struct Hit {
  float score = 0;
  int32_t label = 0;
  uint32_t matched = 0;
  uint32_t in_crowd = 0;  ///< It is then neither right nor wrong.
};

/// Each detection in turn takes the free object that it overlaps most, or else a crowd.
void match_hit(const Box& detection, std::span<const Box> objects, std::vector<uint32_t>& taken,
               Hit& hit) {
  std::vector<std::pair<size_t, double>> near;
  for (size_t i = 0; i < objects.size(); ++i) {
    const double overlap =
        objects[i].label == detection.label ? overlap_of(detection, objects[i]) : 0;
    if (overlap >= 0.5) near.emplace_back(i, overlap);
  }
  for (size_t threshold = 0; threshold < kThresholds && !near.empty(); ++threshold) {
    const uint32_t bit = 1U << threshold;
    const double least = 0.5 + static_cast<double>(threshold) * ((0.95 - 0.5) / 9);
    std::optional<size_t> best;
    double most = least;
    bool in_crowd = false;
    for (const auto& [i, overlap] : near) {
      in_crowd = in_crowd || (objects[i].is_crowd && overlap >= least);
      if (objects[i].is_crowd || (taken[i] & bit) != 0 || overlap < most) continue;
      most = overlap;
      best = i;
    }
    if (best) taken[*best] |= bit;
    hit.matched |= best ? bit : 0;
    hit.in_crowd |= !best && in_crowd ? bit : 0;
  }
}

std::vector<Hit> hits_of(std::span<const Box> detections, std::span<const Box> objects,
                         const Task& task) {
  std::vector<uint32_t> taken(objects.size());
  std::map<int32_t, size_t> of_class;
  std::vector<Hit> hits;
  for (const Box& detection : detections) {
    if (++of_class[detection.label] > kMostOfClass ||
        !std::ranges::contains(task.class_of_label, detection.label))
      continue;
    match_hit(detection, objects, taken, hits.emplace_back(detection.score, detection.label));
  }
  return hits;
}

/// One class's detections in all samples, best first. A resample has only to sum their weights once
/// and then visit the few that matched.
class PrecisionCurve {
 public:
  void add_object(uint32_t sample) { objects_.push_back(sample); }
  void add_hit(uint32_t sample, const Hit& hit) { pending_.emplace_back(sample, hit); }
  size_t objects() const { return objects_.size(); }

  void sort() {
    std::ranges::stable_sort(pending_, std::greater(),
                             [](const auto& entry) { return entry.second.score; });
    for (const auto& [sample, hit] : pending_) {
      if (hit.matched != 0 || hit.in_crowd != 0) marked_.emplace_back(samples_.size(), hit);
      samples_.push_back(sample);
    }
    samples_.resize(marked_.empty() ? 0 : marked_.back().first + 1);
    pending_ = {};
  }

  /// The mean over the first `thresholds`; nothing if no sample that counts has the class.
  std::optional<double> average_precision(stats::Weights weights, size_t thresholds) const {
    double objects = 0;
    for (const uint32_t sample : objects_) objects += weights[sample];
    if (objects == 0) return std::nullopt;
    std::vector<uint32_t> so_far;
    uint32_t total = 0;
    for (size_t i = 0; i < samples_.size(); ++i) {
      total += weights[samples_[i]];
      if (marked_[so_far.size()].first == i) so_far.push_back(total);
    }
    double sum = 0;
    std::vector<Point> points;
    for (size_t threshold = 0; threshold < thresholds; ++threshold) {
      points.clear();
      double right = 0;
      double ignored = 0;
      for (size_t i = 0; i < marked_.size(); ++i) {
        const auto& [place, hit] = marked_[i];
        const uint32_t weight = weights[samples_[place]];
        if ((hit.in_crowd >> threshold & 1U) != 0) ignored += weight;
        if ((hit.matched >> threshold & 1U) == 0 || weight == 0) continue;
        right += weight;
        points.push_back({right / objects, right / (so_far[i] - ignored)});
      }
      sum += area_under(points);
    }
    return sum / static_cast<double>(thresholds);
  }

 private:
  struct Point {
    double recall;
    double precision;
  };

  /// The mean, over the steps of recall, of the best precision at that recall or more.
  static double area_under(std::span<const Point> points) {
    double sum = 0;
    double best = 0;
    size_t left = points.size();
    for (size_t step = kRecallSteps + 1; step-- > 0;) {
      for (; left > 0 && points[left - 1].recall >= static_cast<double>(step) * 0.01; --left)
        best = std::max(best, points[left - 1].precision);
      sum += best;
    }
    return sum / (kRecallSteps + 1);
  }

  std::vector<uint32_t> objects_;  ///< The sample of each.
  std::vector<std::pair<uint32_t, Hit>> pending_;
  std::vector<uint32_t> samples_;               ///< Of each detection, up to the last marked one.
  std::vector<std::pair<size_t, Hit>> marked_;  ///< Those that matched anything, and their places.
};

/// Its tables are each Side's hits, the class of each object, and the box_error().
class MapDrop : public SetMetric {
 public:
  explicit MapDrop(const std::string& name = "map", const std::string& label = "mAP",
                   size_t thresholds = kThresholds)
      : SetMetric(name, label), thresholds_(thresholds) {}

  bool applies(const Task& task) const override { return task.labelled && task.detector; }
  std::string_view statistic() const override { return "hits"; }

  Stats observe(const Observation& seen) const override {
    std::vector<Box> objects = labelled_boxes(seen.example);
    std::vector<int64_t> classes;
    for (Box& object : objects) {
      object.label = static_cast<int32_t>(seen.task.class_of_label.at(object.label));
      if (!object.is_crowd) classes.push_back(object.label);
    }
    const auto hits = [&](const Tensors& outputs) {
      if (!seen.example.truth.contains(data::kBoxesField)) return std::vector<Hit>();
      const Proposals all(seen.task.detector.value_or(DetectorHead()), outputs, seen.example);
      return hits_of(all.detections(kLeastScore), objects, seen.task);
    };
    const bool is_smooth = Metrics::at(MetricId::kBoxError).applies(seen.task);
    return Stats()
        .add(hits(seen.reference))
        .add(hits(seen.outputs))
        .add(std::move(classes))
        .add(is_smooth ? std::vector{box_error(seen)} : std::vector<Share>());
  }

  std::vector<ClassFigure> by_class(StatsList stats, const Task& task) const override {
    const std::vector<uint32_t> once(stats.size(), 1);
    const Curves model = curves_of(stats, Side::kModel);
    std::vector<ClassFigure> classes;
    for (const auto& [label, curve] : curves_of(stats, Side::kReference)) {
      classes.push_back({task.class_name(label), curve.objects(),
                         curve.average_precision(once, thresholds_).value_or(0),
                         model.at(label).average_precision(once, thresholds_).value_or(0)});
    }
    return classes;
  }

 private:
  using Curves = std::map<int64_t, PrecisionCurve>;

  static Curves curves_of(StatsList stats, Side side) {
    Curves curves;
    for (uint32_t i = 0; i < stats.size(); ++i) {
      for (const int64_t label : stats[i]->rows<int64_t>(2)) curves[label].add_object(i);
    }
    for (uint32_t i = 0; i < stats.size(); ++i) {
      for (const Hit& hit : stats[i]->rows<Hit>(std::to_underlying(side))) {
        if (const auto curve = curves.find(hit.label); curve != curves.end())
          curve->second.add_hit(i, hit);
      }
    }
    for (auto& [label, curve] : curves) curve.sort();
    return curves;
  }

  Figure figure_of(StatsList stats, Side side) const override {
    return [this, curves = curves_of(stats, side)](stats::Weights weights) {
      std::vector<double> classes;
      for (const auto& [label, curve] : curves) {
        if (const std::optional<double> precision = curve.average_precision(weights, thresholds_))
          classes.push_back(*precision);
      }
      return classes.empty() ? 0 : stats::estimate_mean(classes).mean;
    };
  }

  std::optional<double> likely_loss(StatsList stats) const override {
    if (stats[0]->rows<Share>(3).empty()) return std::nullopt;
    const Share sum = pooled_share(stats, 3);
    return kLossPerError * sum.changed / std::max(sum.total, 1.0);
  }

  size_t thresholds_;
};

struct Map50Drop : MapDrop {
  Map50Drop() : MapDrop("map50", "mAP50", 1) {}
};

const Metrics::Add<MapDrop> map_metric(MetricId::kMapDrop);
const Metrics::Add<Map50Drop> map50_metric(MetricId::kMap50Drop);

}  // namespace
}  // namespace onnxtune::tasks
