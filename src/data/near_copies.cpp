#include "data/near_copies.h"

#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <unordered_map>

#include "base/indices.h"
#include "base/random.h"

namespace onnxtune::data {
namespace {

// Each limit is on a squared distance, as a share of that between two unrelated rows. The nearest
// two of 1,300 ImageNet images are at 0.19, and a shift of 4 pixels in 227 makes about 0.02. Of
// 2,000 Fashion-MNIST images, two are nearer than 0.02.
constexpr double kNearInLargeImages = 0.05;
constexpr double kNearInSmallImages = 0.02;
constexpr double kNearOtherwise = 0.03;
/// For consecutive rows, such as video frames. It applies if most rows are this near to the next.
constexpr double kNearInSeries = 0.25;
/// A share of an image's own contrast, for when no unrelated image is there to compare with.
constexpr double kSameImage = 5e-4;
constexpr size_t kLargeImageSide = 64;

constexpr size_t kProjectionTrees = 8;
constexpr size_t kLeafRows = 48;

class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(indices(size)), count_(size) {}

  size_t find(size_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void unite(size_t first, size_t second) {
    first = find(first);
    second = find(second);
    if (first == second) return;
    parents_[std::max(first, second)] = std::min(first, second);
    --count_;
  }
  size_t count() const { return count_; }

 private:
  std::vector<size_t> parents_;
  size_t count_;
};

struct SketchedRow {
  size_t number = 0;  ///< Among the rows of all samples.
  std::span<const float> cells;
  uint64_t tokens = 0;
};

/// Rows whose sketches have the same parts, scaled so that each input weighs the same.
class RowSpace {
 public:
  RowSpace(const std::vector<SampleSketch::Part>& parts, std::vector<SketchedRow> rows)
      : rows_(std::move(rows)),
        width_(rows_.front().cells.size()),
        image_side_(parts.size() == 1 ? parts[0].image_side : 0) {
    const double dimensions = scale(parts);
    find_typical_distance();
    const double in_images =
        image_side_ >= kLargeImageSide ? kNearInLargeImages : kNearInSmallImages;
    // In few dimensions, unrelated rows come near by chance. Allow that to one row in a hundred.
    const double by_chance =
        std::pow(0.01 / static_cast<double>(rows_.size()), 2 / dimensions) / std::numbers::e;
    near_ = std::min(image_side_ > 0 ? in_images : kNearOtherwise, by_chance);
    near_in_series_ = image_side_ > 0 ? kNearInSeries : std::min(kNearInSeries, 10 * by_chance);
  }

  void unite_near_copies(DisjointSets& sets) const {
    unite_series(sets);
    Random random(0);
    std::vector<size_t> order = indices(rows_.size());
    for (size_t tree = 0; tree < kProjectionTrees; ++tree) unite_within(order, random, sets);
  }

 private:
  std::span<const float> point(size_t row) const { return {&points_[row * width_], width_}; }

  /// Unrelated rows often agree in a column of 0 and 1, so it does not keep them apart.
  bool is_flag(size_t cell) const {
    return std::ranges::all_of(rows_, [&](const SketchedRow& row) {
      return row.cells[cell] == 0 || row.cells[cell] == 1;
    });
  }

  /// Fills points_ and own_. Returns about how many cells vary.
  double scale(const std::vector<SampleSketch::Part>& parts) {
    const auto count = static_cast<double>(rows_.size());
    std::vector<double> means(width_);
    std::vector<double> variances(width_);
    for (const SketchedRow& row : rows_) {
      for (size_t k = 0; k < width_; ++k) means[k] += row.cells[k];
    }
    for (double& mean : means) mean /= count;
    for (const SketchedRow& row : rows_) {
      for (size_t k = 0; k < width_; ++k)
        variances[k] += (row.cells[k] - means[k]) * (row.cells[k] - means[k]) / count;
    }
    std::vector<double> factors;
    double total_scaled = 0;
    double sum = 0;
    double squares = 0;
    for (const SampleSketch::Part& part : parts) {
      const auto own = std::span(variances).subspan(factors.size(), part.cells);
      const double total = std::accumulate(own.begin(), own.end(), 0.0);
      for (const double variance : own) {
        const double unit = part.is_table ? variance * static_cast<double>(part.cells) : total;
        factors.push_back(unit > 0 ? 1 / std::sqrt(unit) : 0);
        const double scaled = variance * factors.back() * factors.back();
        total_scaled += scaled;
        if (part.is_table && is_flag(factors.size() - 1)) continue;
        sum += scaled;
        squares += scaled * scaled;
      }
    }
    typical_ = 2 * total_scaled;
    for (const SketchedRow& row : rows_) {
      const double level = image_side_ > 0
                               ? std::accumulate(row.cells.begin(), row.cells.end(), 0.0) /
                                     static_cast<double>(width_)
                               : 0;
      double& own = own_.emplace_back();
      for (size_t k = 0; k < width_; ++k) {
        points_.push_back(static_cast<float>((row.cells[k] - means[k]) * factors[k]));
        const double value = (row.cells[k] - level) * factors[k];
        own += 2 * value * value;
      }
    }
    return squares > 0 ? sum * sum / squares : 1;
  }

  /// Caps the mean distance at the 90th percentile, since a few outliers may dominate it.
  void find_typical_distance() {
    Random random(0);
    std::vector<double> distances(512);
    for (double& value : distances) {
      const size_t first = random.below(rows_.size());
      value = distance(first, (first + 1 + random.below(rows_.size() - 1)) % rows_.size());
    }
    std::ranges::sort(distances);
    typical_ = std::min(typical_, distances[distances.size() * 9 / 10]);
  }

  /// Squared. It gives up once it is past `limit`.
  double distance(size_t first, size_t second, double limit = INFINITY) const {
    const std::span<const float> a = point(first);
    const std::span<const float> b = point(second);
    double sum = 0;
    for (size_t k = 0; k < width_ && sum <= limit; ++k) sum += (a[k] - b[k]) * (a[k] - b[k]);
    return sum;
  }

  /// Any two low-contrast rows are close by the typical distance, so their own contrast caps the
  /// limit.
  bool is_near(size_t first, size_t second, double share) const {
    const double own = std::min(own_[first], own_[second]);
    const double limit =
        std::max(share * std::min(typical_, own), image_side_ > 0 ? kSameImage * own : 0);
    return rows_[first].tokens == rows_[second].tokens && distance(first, second, limit) < limit;
  }

  void unite_series(DisjointSets& sets) const {
    std::vector<size_t> followers;
    for (size_t row = 1; row < rows_.size(); ++row) {
      if (is_near(row - 1, row, near_)) sets.unite(rows_[row - 1].number, rows_[row].number);
      if (is_near(row - 1, row, near_in_series_)) followers.push_back(row);
    }
    if (followers.size() * 3 < rows_.size() * 2) return;
    for (const size_t row : followers) sets.unite(rows_[row - 1].number, rows_[row].number);
  }

  /// A random projection tree: it halves the rows along a random direction, which seldom parts near
  /// ones, until few enough are left to try every pair.
  void unite_within(std::span<size_t> rows, Random& random, DisjointSets& sets) const {
    if (rows.size() <= kLeafRows) {
      for (size_t i = 0; i < rows.size(); ++i) {
        for (const size_t other : rows.first(i)) {
          const size_t number = rows_[rows[i]].number;
          if (sets.find(number) != sets.find(rows_[other].number) && is_near(rows[i], other, near_))
            sets.unite(number, rows_[other].number);
        }
      }
      return;
    }
    const std::span<const float> from = point(rows[random.below(rows.size())]);
    const std::span<const float> to = point(rows[random.below(rows.size())]);
    std::vector<std::pair<float, size_t>> along;
    for (const size_t row : rows) {
      float position = 0;
      for (size_t k = 0; k < width_; ++k) position += point(row)[k] * (to[k] - from[k]);
      along.emplace_back(position, row);
    }
    std::ranges::sort(along);
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = along[i].second;
    // Not the very middle, or every tree would cut equal groups in the same places.
    const size_t cut = rows.size() / 3 + random.below(rows.size() / 3);
    unite_within(rows.first(cut), random, sets);
    unite_within(rows.subspan(cut), random, sets);
  }

  std::vector<SketchedRow> rows_;
  size_t width_;
  size_t image_side_;
  std::vector<float> points_;
  std::vector<double> own_;  ///< The distance to an unrelated row of the same size.
  double typical_ = 0;
  double near_ = 0;
  double near_in_series_ = 0;
};

}  // namespace

RowGroups group_near_copies(std::span<const SampleDigest> digests, double negligible) {
  RowGroups groups(digests.size());
  std::unordered_map<uint64_t, size_t> numbers;
  std::map<std::vector<SampleSketch::Part>, std::vector<SketchedRow>> spaces;
  for (size_t sample = 0; sample < digests.size(); ++sample) {
    const SampleSketch& sketch = digests[sample].sketch;
    for (size_t row = 0; row < sketch.rows(); ++row) {
      const auto [known, is_new] =
          numbers.emplace(sketch.exact.values<uint64_t>()[row], numbers.size());
      groups[sample].push_back(known->second);
      if (!is_new || sketch.parts.empty()) continue;
      const size_t width = sketch.cells.dim(1);
      spaces[sketch.parts].push_back({known->second,
                                      sketch.cells.values<float>().subspan(row * width, width),
                                      sketch.tokens.values<uint64_t>()[row]});
    }
  }
  DisjointSets sets(numbers.size());
  for (auto& [parts, rows] : spaces) {
    if (rows.size() > 1) RowSpace(parts, std::move(rows)).unite_near_copies(sets);
  }
  const auto distinct = static_cast<double>(numbers.size());
  if (distinct - static_cast<double>(sets.count()) < negligible * distinct) return groups;
  for (std::vector<size_t>& rows : groups) {
    for (size_t& group : rows) group = sets.find(group);
  }
  return groups;
}

std::vector<bool> first_of_groups(std::span<const size_t> groups,
                                  std::unordered_set<size_t>& seen) {
  std::vector<bool> fresh;
  for (const size_t group : groups) fresh.push_back(seen.insert(group).second);
  return fresh;
}

}  // namespace onnxtune::data
