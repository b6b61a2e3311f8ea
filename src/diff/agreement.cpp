#include "diff/agreement.h"

#include <cmath>
#include <ranges>

#include "base/indices.h"
#include "metrics/own_score.h"
#include "metrics/ranking.h"

namespace onnxtune {
namespace {

constexpr size_t kRankDepth = 5;
constexpr double kPersistence = 0.9;
constexpr size_t kJudgedSamples = 32;
constexpr double kAgreeingDb = 30;
constexpr double kAgreeingIds = 0.98;

struct SampleScores {
  Score score;
  RankAgreement ranks;  ///< Summed over its answers.
  std::vector<Difference> outputs;
  bool same_ids = true;
};

std::pair<Tensors, Tensors> bridged(const Agreement& pair, size_t sample) {
  return pair.bridge(pair.first->outputs->get(sample), pair.second->outputs->get(sample));
}

/// As the first model declares them.
std::vector<ValueInfo> paired_outputs(const Agreement& pair) {
  const Signature signature = pair.first->model->signature.value_or(Signature());
  std::vector<ValueInfo> outputs;
  for (const OutputPair& paired : pair.bridge.pairs())
    outputs.push_back(signature.outputs[paired.first]);
  return outputs;
}

Classifier classifier_of(const Agreement& pair, size_t samples) {
  const std::vector<size_t> judged = indices(std::min(samples, kJudgedSamples));
  TensorStore results(size_t{4} << 20U);
  for (const size_t sample : judged) results.put(sample, bridged(pair, sample).first);
  return find_classifier(paired_outputs(pair), results, judged);
}

OwnResult own_result(const OwnScore& own, const Agreement& pair, const SharedSamples& samples,
                     size_t sample) {
  const auto [first, second] = bridged(pair, sample);
  const OwnScorer scorer(own, paired_outputs(pair));
  const SampleId id{samples.all()[sample].name, samples.index(sample)};
  return scorer.compare(id, first, scorer.of_reference(id, first), second);
}

RankAgreement rank_rows(const Tensor& first, const Tensor& second, size_t classes) {
  RankAgreement total;
  if (first.shape() != second.shape()) return total;
  const Tensor a = convert(first, DataType::kFloat);
  const Tensor b = convert(second, DataType::kFloat);
  for (size_t start = 0; start + classes <= a.size(); start += classes) {
    const auto row = a.values<float>().subspan(start, classes);
    const auto other = b.values<float>().subspan(start, classes);
    const auto is_nan = [](float value) { return std::isnan(value); };
    if (std::ranges::any_of(row, is_nan) != std::ranges::any_of(other, is_nan)) continue;
    const std::vector<size_t> best = top_classes(row, kRankDepth);
    const std::vector<size_t> other_best = top_classes(other, kRankDepth);
    total.top5 += std::ranges::contains(other_best, best.front()) ? 1 : 0;
    total.kendall_tau += kendall_tau(row, other);
    total.jaccard += jaccard(best, other_best);
    total.rank_biased_overlap += rank_biased_overlap(best, other_best, kPersistence);
  }
  return total;
}

SampleScores score_sample(const Agreement& pair, size_t sample) {
  const auto [first, second] = bridged(pair, sample);
  Scoring scoring{.classifier = pair.classifier.output, .classes = pair.classifier.classes};
  const bool only_ids = std::ranges::all_of(pair.bridge.pairs(), &OutputPair::holds_ids);
  SampleScores scores;
  for (size_t i = 0; i < first.size(); ++i) {
    const bool ids = pair.bridge.pairs()[i].holds_ids;
    if (!ids || only_ids) scoring.outputs.push_back({.index = i});
    scores.outputs.push_back(difference_of(first[i], second[i]));
    if (ids && scores.outputs.back().ratio() > 0) scores.same_ids = false;
  }
  scores.score = score(scoring, first, second, {});
  if (!scoring.classifier) return scores;
  const size_t output = *scoring.classifier;
  scores.ranks = rank_rows(first[output], second[output], scoring.classes);
  for (Answer& answer : scores.score.answers) {
    // The same NaN on both sides is no disagreement.
    if (scores.outputs[output].ratio() == 0)
      answer = {.float_class = answer.float_class, .top_class = answer.float_class};
    if (std::isnan(answer.divergence)) answer.divergence = 0;
  }
  return scores;
}

size_t mark_correct(Scores& scores, std::span<const LabelledSample> samples) {
  for (size_t i = 0; i < scores.size(); ++i) {
    for (auto [answer, label] : std::views::zip(scores[i].answers, samples[i].labels)) {
      answer.float_correct = answer.float_class == label;
      answer.correct = answer.top_class == label;
    }
  }
  return tally(scores).float_correct;
}

void apply_labels(Agreement& pair, Scores& scores, const SharedSamples& samples) {
  std::vector<LabelledSample> labelled = samples.all();
  const auto has_labels = [](const LabelledSample& sample) { return !sample.labels.empty(); };
  if (!pair.classifier.output || std::ranges::none_of(labelled, has_labels)) return;
  const OutputPair& output = pair.bridge.pairs()[*pair.classifier.output];
  if (output.first_view.dropped == Background::kFirst ||
      output.second_view.dropped == Background::kFirst) {
    // The labels may count the background or not.
    std::vector<LabelledSample> shifted = labelled;
    for (LabelledSample& sample : shifted) {
      for (int64_t& label : sample.labels) --label;
    }
    if (mark_correct(scores, shifted) > mark_correct(scores, labelled))
      labelled = std::move(shifted);
  }
  mark_correct(scores, labelled);
  pair.label_problem =
      find_label_problem(labelled, scores, pair.classifier.classes, samples.named_classes());
  if (pair.label_problem.empty()) pair.labels = Labels::kPresent;
}

SampleAgreement judge_sample(const Score& score, std::span<const Difference> outputs,
                             const Budget& budget) {
  SampleAgreement sample;
  for (const Difference& output : outputs) {
    sample.noise = std::max(sample.noise, output.ratio());
    sample.largest = std::max(sample.largest, output.largest);
  }
  if (!score.answers.empty()) {
    const auto changed = std::ranges::find(score.answers, false, &Answer::agrees);
    sample.agrees = changed == score.answers.end();
    sample.answer = sample.agrees ? score.answers.front() : *changed;
  }
  const bool by_default =
      (score.answers.empty() || outputs.size() > 1) && !budget.min_sqnr && !budget.min_cosine;
  if (to_db(sample.noise) < budget.min_sqnr.value_or(by_default ? kAgreeingDb : -kExactDb))
    sample.agrees = false;
  for (const OutputScore& output : score.outputs) {
    if (output.cosine < budget.min_cosine.value_or(-1)) sample.agrees = false;
  }
  return sample;
}

}  // namespace

size_t Agreement::worst_sample() const {
  return std::ranges::max_element(samples, {}, &SampleAgreement::noise) - samples.begin();
}

double Agreement::worst_noise() const { return samples[worst_sample()].noise; }

Budget Agreement::settled(const Budget& budget) const {
  const bool by_ids = !classifier.output && id_agreement;
  return settle_budget(budget, by_ids ? Classifier{.output = 0} : classifier, labels, label_problem,
                       first->model->name);
}

std::string Agreement::breach(const Budget& budget) const {
  if (!bridge.missing().empty()) return text("lacks the output '{}'", bridge.missing().front());
  const Verdict verdict = judge(fidelity, budget);
  if (verdict == Verdict::kFailed) return text("breaks the budget ({})", describe(budget));
  if (id_agreement && id_agreement->estimate < budget.min_agreement.value_or(kAgreeingIds) - 1e-12)
    return text("changes integer or text outputs on {:.1f}% of the samples",
                100 * (1 - id_agreement->estimate));
  if (!budget.confidence || verdict == Verdict::kCertified) return {};
  return text("is not certified to keep the budget ({})", describe(budget));
}

Agreement compare_cells(const MatrixCell& first, const MatrixCell& second,
                        const SharedSamples& samples, const Budget& budget, Context& context) {
  Agreement pair{
      &first, &second,
      OutputBridge(*first.model, first.outputs->get(0), *second.model, second.outputs->get(0))};
  if (pair.bridge.pairs().empty())
    throw input_error("{}: has no output that can be compared", second.model->name);
  pair.classifier = classifier_of(pair, samples.size());
  std::vector<SampleScores> scored(samples.size());
  context.begin_stage("comparing", samples.size());
  context.run_steps(samples.size(), [&](size_t i) {
    scored[i] = score_sample(pair, i);
    if (budget.own_score) scored[i].score.own = own_result(*budget.own_score, pair, samples, i);
  });

  Scores scores;
  for (SampleScores& sample : scored) scores.push_back(std::move(sample.score));
  apply_labels(pair, scores, samples);
  const double confidence = budget.confidence.value_or(kDefaultConfidence);
  pair.fidelity = measure_fidelity(scores, pair.labels, confidence);

  RankAgreement ranks;
  const auto answers = static_cast<double>(pair.fidelity.tally.answers);
  pair.outputs.resize(pair.bridge.pairs().size());
  for (size_t i = 0; i < scored.size(); ++i) {
    pair.samples.push_back(judge_sample(scores[i], scored[i].outputs, budget));
    if (!scored[i].same_ids) pair.samples.back().agrees = false;
    for (size_t j = 0; j < pair.outputs.size(); ++j) pair.outputs[j] += scored[i].outputs[j];
    ranks.top5 += scored[i].ranks.top5;
    ranks.kendall_tau += scored[i].ranks.kendall_tau;
    ranks.jaccard += scored[i].ranks.jaccard;
    ranks.rank_biased_overlap += scored[i].ranks.rank_biased_overlap;
  }
  if (answers > 0) {
    pair.ranks = {ranks.top5 / answers, ranks.kendall_tau / answers, ranks.jaccard / answers,
                  ranks.rank_biased_overlap / answers};
  }

  if (std::ranges::any_of(pair.bridge.pairs(), &OutputPair::holds_ids)) {
    pair.id_agreement = proportion_interval(
        std::ranges::count(scored, true, &SampleScores::same_ids), scored.size(), confidence);
    if (!pair.classifier.output) pair.fidelity.agreement = pair.id_agreement;
  }
  if (pair.fidelity.tally.reshaped > 0) pair.fidelity.sqnr = {-kExactDb, -kExactDb, -kExactDb};

  std::vector<double> ratios;
  for (const auto [before, after] : std::views::zip(first.seconds, second.seconds))
    ratios.push_back(after / before);
  if (!ratios.empty()) pair.latency_ratio = median_interval(ratios, confidence);
  return pair;
}

}  // namespace onnxtune
