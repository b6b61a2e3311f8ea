#include "diff/agreement.h"

#include <cmath>
#include <ranges>

#include "base/indices.h"
#include "stats/ranking.h"
#include "tasks/own_score.h"

namespace onnxtune {
namespace {

constexpr size_t kRankDepth = 5;
constexpr double kPersistence = 0.9;
constexpr size_t kJudgedSamples = 32;

struct SampleScores {
  Score score;
  RankAgreement ranks;  ///< Summed over its answers.
  std::vector<Difference> outputs;
};

std::pair<Tensors, Tensors> bridged(const Agreement& pair, size_t sample) {
  return pair.bridge(pair.first->outputs->get(sample), pair.second->outputs->get(sample));
}

Classifier classifier_of(const Agreement& pair, size_t samples) {
  const std::vector<size_t> judged = indices(std::min(samples, kJudgedSamples));
  TensorStore results(size_t{4} << 20U);
  for (const size_t sample : judged) results.put(sample, bridged(pair, sample).first);
  return find_classifier(pair.paired_outputs(), results, judged);
}

OwnResult own_result(const OwnScore& own, const Agreement& pair, const BridgedDataset& samples,
                     size_t sample) {
  const auto [first, second] = bridged(pair, sample);
  const OwnScorer scorer(own, pair.paired_outputs());
  const SampleId id{samples.example(sample).name, samples.example(sample).index};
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
  Scoring scoring = pair.scoring();
  const std::vector<size_t> ids = std::exchange(scoring.ids, {});
  const bool only_ids = scoring.outputs.empty();
  for (size_t i = 0; only_ids && i < ids.size(); ++i) scoring.outputs.push_back({.index = i});
  SampleScores scores{.score = score(scoring, first, second, {})};
  for (size_t i = 0; i < first.size(); ++i)
    scores.outputs.push_back(difference_of(first[i], second[i]));
  for (OutputScore& output : scores.score.outputs) output.holds_answers |= only_ids;
  // Here a sample's ids are all unchanged, or they count as changed.
  const auto changed = [&](size_t i) { return scores.outputs[i].ratio() > 0; };
  if (!ids.empty()) scores.score.changed_ids = {std::ranges::any_of(ids, changed) ? 1.0 : 0.0};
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

void apply_labels(Agreement& pair, Scores& scores, const BridgedDataset& samples,
                  AtChance at_chance) {
  std::vector<LabelledSample> labelled;
  for (size_t i = 0; i < samples.size(); ++i) {
    const Example& example = samples.example(i);
    labelled.push_back({example.name, {std::from_range, classes_of(example.truth)}});
  }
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
      find_label_problem(labelled, scores, pair.classifier, samples.named_classes(), at_chance);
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
  if (to_db(sample.noise) < budget.min_sqnr.value_or(by_default ? kDefaultSqnr : -kExactDb))
    sample.agrees = false;
  for (const OutputScore& output : score.outputs) {
    if (output.cosine < budget.min_cosine.value_or(-1)) sample.agrees = false;
  }
  if (std::ranges::contains(score.changed_ids, 1.0)) sample.agrees = false;
  return sample;
}

void measure_pair(Agreement& pair, Scores& scores, const BridgedDataset& samples,
                  double confidence) {
  for (size_t i = 0; i < scores.size(); ++i) mark_copies(scores[i], samples.example(i).new_rows);
  Fidelity& all = pair.fidelity = measure_fidelity(scores, pair.labels, confidence);
  if (!pair.classifier.output) all.agreement = all.id_agreement;
  if (all.tally.reshaped == 0) return;
  all.sqnr = {-kExactDb, -kExactDb, -kExactDb};
  if (all.other_sqnr) all.other_sqnr = all.sqnr;
}

}  // namespace

std::vector<ValueInfo> Agreement::paired_outputs() const {
  const Signature signature = first->model->signature.value_or(Signature());
  std::vector<ValueInfo> paired;
  for (const OutputPair& pair : bridge.pairs()) paired.push_back(signature.outputs[pair.first]);
  return paired;
}

Scoring Agreement::scoring() const {
  Scoring scoring{.classifier = classifier.output, .classes = classifier.classes};
  for (size_t i = 0; i < bridge.pairs().size(); ++i) {
    if (bridge.pairs()[i].holds_ids) {
      scoring.ids.push_back(i);
    } else {
      scoring.outputs.push_back({.index = i});
    }
  }
  return scoring;
}

size_t Agreement::worst_sample() const {
  return std::ranges::max_element(samples, {}, &SampleAgreement::noise) - samples.begin();
}

double Agreement::worst_noise() const { return samples[worst_sample()].noise; }

Budget Agreement::with_defaults(const Budget& budget) const {
  return settle_budget(budget, classifier, fidelity.id_agreement.has_value(), labels, label_problem,
                       first->model->name);
}

Verdict Agreement::verdict(const Budget& budget) const {
  return bridge.mismatches().empty() ? judge(fidelity, budget) : Verdict::kFailed;
}

std::string Agreement::breach(const Budget& budget) const {
  if (!bridge.mismatches().empty()) return bridge.mismatches().front();
  const Verdict found = verdict(budget);
  if (found == Verdict::kCertified || (found != Verdict::kFailed && !budget.confidence)) return {};
  if (found != Verdict::kFailed)
    return text("is not certified to keep the budget ({})", describe(budget));
  Fidelity unguarded = fidelity;
  unguarded.tally.other_noise = unguarded.tally.changed_ids = std::nullopt;
  if (judge(unguarded, budget) == Verdict::kFailed)
    return text("breaks the budget ({})", describe(budget));
  const Guards guards = guards_for(budget, fidelity.tally);
  if (const double db = fidelity.other_sqnr.value_or(Interval()).estimate;
      guards.min_sqnr && db < *guards.min_sqnr) {
    return text(
        "keeps {:.1f} dB in an output that the budget does not cover, under the default "
        "guard of {:g} dB; --min-sqnr sets another",
        db, *guards.min_sqnr);
  }
  return text("changes integer or text outputs on {:.1f}% of the samples",
              100 * fidelity.tally.changed_ids.value_or(0));
}

Agreement compare_cells(const MatrixCell& first, const MatrixCell& second,
                        const BridgedDataset& samples, const Budget& budget, Executor& executor) {
  const bool gate = is_gate(budget);
  Agreement pair{
      &first, &second,
      OutputBridge(*first.model, first.outputs->get(0), *second.model, second.outputs->get(0),
                   gate ? Bridging::kAskedOnly : Bridging::kAssumed)};
  if (pair.bridge.pairs().empty())
    throw input_error("{}: has no output that can be compared", second.model->name);
  pair.classifier = classifier_of(pair, samples.size());
  std::vector<SampleScores> scored(samples.size());
  executor.begin_stage("comparing", samples.size());
  executor.run_steps(samples.size(), [&](size_t i) {
    scored[i] = score_sample(pair, i);
    if (budget.own_score) scored[i].score.own = own_result(*budget.own_score, pair, samples, i);
  });

  Scores scores;
  for (SampleScores& sample : scored) scores.push_back(std::move(sample.score));
  apply_labels(pair, scores, samples, gate ? AtChance::kRefused : AtChance::kReported);
  const double confidence = budget.confidence.value_or(kDefaultConfidence);
  measure_pair(pair, scores, samples, confidence);

  RankAgreement ranks;
  const auto answers = static_cast<double>(pair.fidelity.tally.answers);
  pair.outputs.resize(pair.bridge.pairs().size());
  for (size_t i = 0; i < scored.size(); ++i) {
    pair.samples.push_back(judge_sample(scores[i], scored[i].outputs, budget));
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

  std::vector<double> ratios;
  for (const auto [before, after] : std::views::zip(first.seconds, second.seconds))
    ratios.push_back(after / before);
  if (!ratios.empty()) pair.latency_ratio = median_interval(ratios, confidence);
  return pair;
}

}  // namespace onnxtune
