#include "tasks/positions.h"

#include <cmath>

#include "tasks/answers.h"
#include "tasks/share_metric.h"

// The metrics of tokens and pixels that need no labels.

namespace onnxtune::tasks {
namespace {

constexpr std::string_view kPositionDivergences = "position divergence";

Share changed_positions(const PositionHead& head, const Observation& seen) {
  const Tensor& reference = seen.reference.at(head.output);
  const Tensor& output = seen.outputs.at(head.output);
  const std::vector<int32_t> expected = PositionScores(head, reference).classes();
  const std::vector<int32_t> got = PositionScores(head, output).classes();
  const std::vector<int64_t> mask = token_mask(seen.example, expected.size());
  Share share;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!mask.empty() && mask[i] == 0) continue;
    ++share.total;
    if (got.size() != expected.size() || got[i] != expected[i]) ++share.changed;
  }
  return share;
}

struct PositionAgreement : ShareMetric {
  PositionAgreement() : ShareMetric(agreement_info(), /*slow=*/true) {}

  bool applies(const Task& task) const override { return task.positions.has_value(); }
  std::string_view statistic() const override { return "positions"; }
  Stats observe(const Observation& seen) const override {
    return Stats().add<Share>(
        {changed_positions(seen.task.positions.value_or(PositionHead()), seen)});
  }
};

/// Small objects could vanish, and leave nearly all pixels unchanged. This counts the
/// changes against the pixels that do not have the reference's commonest class.
struct ForegroundAgreement : ShareMetric {
  ForegroundAgreement()
      : ShareMetric({"foreground_agreement", "foreground unchanged", Unit::kShare}, /*slow=*/true) {
  }

  bool applies(const Task& task) const override { return task.has_positions(Role::kPixels); }
  Stats observe(const Observation& seen) const override {
    const PositionHead head = seen.task.positions.value_or(PositionHead());
    std::map<int32_t, double> pixels;
    for (const int32_t number : PositionScores(head, seen.reference.at(head.output)).classes())
      ++pixels[number];
    Share share = changed_positions(head, seen);
    double background = 0;
    for (const auto& [number, count] : pixels) background = std::max(background, count);
    share.total = std::max(share.total - background, share.changed);
    return Stats().add<Share>({share});
  }
};

struct SideAgreement : ShareMetric {
  SideAgreement()
      : ShareMetric({"other_agreement", "agreement of the other answers", Unit::kShare}) {}

  bool applies(const Task& task) const override { return !task.side_answers.empty(); }
  Stats observe(const Observation& seen) const override {
    std::vector<Share> shares;
    for (const PositionHead& head : seen.task.side_answers)
      shares.push_back(changed_positions(head, seen));
    return Stats().add(std::move(shares));
  }
};

/// The mean KL divergence over positions. A sample keeps its sum and their number, as a Share.
struct PositionDivergence : Metric {
  explicit PositionDivergence(MetricInfo info = divergence_info(), MetricTraits traits = {})
      : Metric(std::move(info), traits) {}

  bool applies(const Task& task) const override {
    return task.positions && task.positions->scores > 0;
  }
  std::string_view statistic() const override { return kPositionDivergences; }

  Stats observe(const Observation& seen) const override {
    const PositionHead head = seen.task.positions.value_or(PositionHead());
    const PositionScores expected(head, seen.reference.at(head.output));
    const PositionScores got(head, seen.outputs.at(head.output));
    const std::vector<int64_t> mask = token_mask(seen.example, expected.size());
    std::vector<float> first;
    std::vector<float> second;
    Share sum;
    for (size_t i = 0; i < expected.size(); ++i) {
      if (!mask.empty() && mask[i] == 0) continue;
      expected.read(i, first);
      if (got.size() == expected.size()) got.read(i, second);
      sum.changed += divergence_of(first, second, head.gives_probabilities);
      ++sum.total;
    }
    return Stats().add<Share>({sum});
  }

  static std::vector<double> column(StatsList stats, double Share::* field) {
    std::vector<double> values;
    for (const Stats* sample : stats) values.push_back(sample->rows<Share>()[0].*field);
    return values;
  }

  double reduce(StatsList stats) const override {
    return stats::estimate_share(column(stats, &Share::changed), column(stats, &Share::total))
        .share;
  }
};

struct PositionKl : PositionDivergence {
  PositionKl()
      : PositionDivergence(kl_info(), {.coverage = Coverage::kAnswers, .always_reported = false}) {}

  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    return stats::ratio_interval(column(stats, &Share::changed), column(stats, &Share::total),
                                 confidence);
  }
};

const Metrics::Add<PositionAgreement> position_metric(MetricId::kPositionAgreement);
const Metrics::Add<SideAgreement> side_answer_metric(MetricId::kSideAgreement);
const Metrics::Add<ForegroundAgreement> foreground_metric(MetricId::kForegroundAgreement);
const Metrics::Add<PositionDivergence> position_divergence_metric(MetricId::kPositionDivergence);
const Metrics::Add<PositionKl> position_kl_metric(MetricId::kPositionKl);

}  // namespace

PositionScores::PositionScores(const PositionHead& head, const Tensor& output) : head_(head) {
  const bool fits = head.scores == 0 ||
                    (head.class_axis < output.rank() && output.dim(head.class_axis) == head.scores);
  if (!output.is_plain() || !fits) return;
  floats_ = convert(output, DataType::kFloat);
  size_ = output.size() / std::max<size_t>(head.scores, 1);
  for (size_t axis = head.class_axis + 1; head.scores > 0 && axis < output.rank(); ++axis)
    stride_ *= output.dim(axis);
}

void PositionScores::read(size_t position, std::vector<float>& scores) const {
  scores.resize(std::max<size_t>(head_.scores, 1));
  const std::span<const float> own = floats_.values<float>().subspan(
      position / stride_ * stride_ * scores.size() + position % stride_);
  for (size_t i = 0; i < scores.size(); ++i) scores[i] = own[i * stride_];
}

int32_t PositionScores::class_for(std::span<const float> scores) const {
  if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); })) return -1;
  if (head_.scores == 0) return static_cast<int32_t>(std::clamp(scores[0], -1.0F, 1e9F));
  if (head_.scores == 1) return scores[0] > (head_.gives_probabilities ? 0.5 : 0) ? 1 : 0;
  return static_cast<int32_t>(std::ranges::max_element(scores) - scores.begin());
}

std::vector<int32_t> PositionScores::classes() const {
  std::vector<int32_t> all(size_);
  std::vector<float> scores;
  for (size_t position = 0; position < size_; ++position) {
    read(position, scores);
    all[position] = class_for(scores);
  }
  return all;
}

std::vector<int64_t> token_mask(const data::Example& example, size_t positions) {
  const std::span<const int64_t> mask =
      data::field_of<int64_t>(example.truth, data::kTokenMaskField);
  if (mask.size() != positions) return {};
  if (!example.truth.contains(data::kWordStartsField)) return {mask.begin(), mask.end()};
  std::vector<int64_t> first_tokens(positions);
  for (const int64_t start : data::field_of<int64_t>(example.truth, data::kWordStartsField)) {
    if (start >= 0 && std::cmp_less(start, positions)) first_tokens[start] = 1;
  }
  return first_tokens;
}

}  // namespace onnxtune::tasks
