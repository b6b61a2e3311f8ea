#include "diff/agreement.h"

#include <cmath>
#include <ranges>

#include "base/indices.h"
#include "stats/ranking.h"
#include "tasks/label_check.h"
#include "tasks/signals.h"

namespace onnxtune::diffing {
namespace {

constexpr size_t kRankDepth = 5;
constexpr double kPersistence = 0.9;
constexpr size_t kJudgedSamples = 32;

struct SampleDetails {
  RankAgreement ranks;  ///< Summed over its answers.
  std::vector<tasks::Difference> outputs;
};

std::pair<Tensors, Tensors> bridged(const Agreement& pair, size_t sample) {
  return pair.bridge(pair.first->outputs->get(sample), pair.second->outputs->get(sample));
}

tasks::Task task_of(const Agreement& pair, size_t samples) {
  tasks::Task task{.expects_equality = true};
  const Signature signature = pair.first->model->signature.value_or(Signature());
  for (const OutputPair& output : pair.bridge.pairs()) {
    if (output.holds_ids) {
      task.ids.push_back(task.outputs.size());
    } else {
      task.signals.push_back({task.outputs.size()});
    }
    task.outputs.push_back(signature.outputs[output.first]);
  }
  // The bridge turns ids into ones and zeros, so they can stand in where there is no signal.
  if (task.signals.empty()) {
    for (const size_t index : task.ids) task.signals.push_back({index});
  }
  task.classifier =
      tasks::find_classifier({signature.inputs, task.outputs}, std::min(samples, kJudgedSamples),
                             [&](size_t sample) { return bridged(pair, sample).first; });
  return task;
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
    const std::vector<size_t> best = stats::top_classes(row, kRankDepth);
    const std::vector<size_t> other_best = stats::top_classes(other, kRankDepth);
    total.top5 += std::ranges::contains(other_best, best.front()) ? 1 : 0;
    total.kendall_tau += stats::kendall_tau(row, other);
    total.jaccard += stats::jaccard(best, other_best);
    total.rank_biased_overlap += stats::rank_biased_overlap(best, other_best, kPersistence);
  }
  return total;
}

/// Checks the labels. Returns what to add to each, since they may count a background class that the
/// bridge drops.
int64_t apply_labels(Agreement& pair, const BridgedDataset& samples, tasks::AtChance at_chance,
                     exec::Executor& executor) {
  const auto has_labels = [&](size_t i) {
    return !data::classes_of(samples.example(i).truth).empty();
  };
  const std::optional<size_t> classes = pair.task.classifier.output;
  if (!classes || std::ranges::none_of(indices(samples.size()), has_labels)) return 0;
  std::vector<tasks::LabelledSample> labelled(samples.size());
  executor.parallel_for(samples.size(), [&](size_t i) {
    labelled[i] = labelled_sample(pair.task, samples.example(i), bridged(pair, i).first);
  });
  std::vector<tasks::LabelledSample> shifted = labelled;
  for (tasks::LabelledSample& sample : shifted) {
    for (int64_t& label : sample.labels) --label;
  }
  const OutputPair& output = pair.bridge.pairs()[*classes];
  const bool shifts = (output.first_view.dropped == Background::kFirst ||
                       output.second_view.dropped == Background::kFirst) &&
                      correct_answers(shifted) > correct_answers(labelled);
  check_labels(pair.task, shifts ? shifted : labelled, samples.named_classes(), at_chance);
  return shifts ? -1 : 0;
}

data::Example with_labels_moved(data::Example example, int64_t offset) {
  std::vector<int64_t> labels(std::from_range, data::classes_of(example.truth));
  for (int64_t& label : labels) label += offset;
  if (!labels.empty()) example.truth[data::kClassesField] = vector_tensor(std::move(labels));
  return example;
}

SampleAgreement judge_sample(const tasks::Score& score, std::span<const tasks::Difference> outputs,
                             const tasks::Task& task, const Budget& budget) {
  const std::span<const tasks::Answer> answers = answers_of(score);
  SampleAgreement sample;
  for (const tasks::Difference& output : outputs) {
    sample.noise = std::max(sample.noise, output.ratio());
    sample.largest = std::max(sample.largest, output.largest);
  }
  if (!answers.empty()) {
    const auto changed = std::ranges::find(answers, false, &tasks::Answer::agrees);
    sample.agrees = changed == answers.end();
    sample.answer = sample.agrees ? answers.front() : *changed;
  }
  const bool by_default =
      (answers.empty() || outputs.size() > 1) && !budget.min_sqnr && !budget.min_cosine;
  if (stats::to_db(sample.noise) <
      budget.min_sqnr.value_or(by_default ? tasks::kDefaultSqnr : -stats::kExactDb))
    sample.agrees = false;
  for (const tasks::SignalScore& output : signals_of(score)) {
    if (output.cosine < budget.min_cosine.value_or(-1)) sample.agrees = false;
  }
  for (const size_t output : task.ids) {
    if (outputs[output].ratio() > 0) sample.agrees = false;
  }
  return sample;
}

tasks::Fidelity measure_pair(const tasks::Scorer& scorer, const tasks::Scores& scores,
                             double confidence) {
  tasks::Fidelity fidelity = scorer.measure(scores, confidence);
  std::map<std::string, stats::Interval>& all = fidelity.intervals;
  if (all.contains("id_agreement")) all.try_emplace("agreement", all.at("id_agreement"));
  if (!noise_of(scores).reshaped) return fidelity;
  for (const char* name : {"sqnr_db", "other_sqnr_db"}) {
    if (all.contains(name)) all[name] = {-stats::kExactDb, -stats::kExactDb, -stats::kExactDb};
  }
  return fidelity;
}

}  // namespace

size_t Agreement::worst_sample() const {
  return std::ranges::max_element(samples, {}, &SampleAgreement::noise) - samples.begin();
}

double Agreement::worst_noise() const { return samples[worst_sample()].noise; }

Budget Agreement::with_defaults(const Budget& budget) const { return criteria(budget).budget(); }

tasks::Verdict Agreement::verdict(const Budget& budget) const {
  return bridge.mismatches().empty() ? criteria(budget).judge(fidelity) : tasks::Verdict::kFailed;
}

std::string Agreement::breach(const Budget& budget) const {
  if (!bridge.mismatches().empty()) return bridge.mismatches().front();
  const tasks::Verdict found = verdict(budget);
  if (found == tasks::Verdict::kCertified ||
      (found != tasks::Verdict::kFailed && !budget.confidence))
    return {};
  if (found != tasks::Verdict::kFailed)
    return text("is not certified to keep the budget ({})", tasks::describe(budget));
  return criteria(budget).describe_failure(fidelity);
}

Agreement compare_cells(const MatrixCell& first, const MatrixCell& second,
                        const BridgedDataset& samples, const Budget& budget,
                        exec::Executor& executor) {
  const bool gate = tasks::is_gate(budget);
  Agreement pair{
      &first, &second,
      OutputBridge(*first.model, first.outputs->get(0), *second.model, second.outputs->get(0),
                   gate ? Bridging::kAskedOnly : Bridging::kAssumed)};
  if (pair.bridge.pairs().empty())
    throw input_error("{}: has no output that can be compared", second.model->name);
  pair.task = task_of(pair, samples.size());
  const int64_t offset = apply_labels(
      pair, samples, gate ? tasks::AtChance::kRefused : tasks::AtChance::kReported, executor);

  const tasks::Scorer scorer(pair.task, budget);
  tasks::Scores scores(samples.size());
  std::vector<SampleDetails> scored(samples.size());
  executor.begin_stage("comparing", samples.size());
  executor.run_steps(samples.size(), [&](size_t i) {
    const auto [reference, outputs] = bridged(pair, i);
    scores[i] = scorer.score(with_labels_moved(samples.example(i), offset), reference, outputs);
    for (size_t j = 0; j < outputs.size(); ++j)
      scored[i].outputs.push_back(tasks::difference_of(reference[j], outputs[j]));
    if (const tasks::Classifier& classifier = pair.task.classifier; classifier.output)
      scored[i].ranks =
          rank_rows(reference[*classifier.output], outputs[*classifier.output], classifier.classes);
  });
  const double confidence = budget.confidence.value_or(tasks::kDefaultConfidence);
  pair.fidelity = measure_pair(scorer, scores, confidence);

  RankAgreement ranks;
  const auto answers = static_cast<double>(count_samples(scores).rows);
  pair.outputs.resize(pair.bridge.pairs().size());
  for (size_t i = 0; i < scored.size(); ++i) {
    pair.samples.push_back(judge_sample(scores[i], scored[i].outputs, pair.task, budget));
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
  if (!ratios.empty()) pair.latency_ratio = stats::median_interval(ratios, confidence);
  return pair;
}

}  // namespace onnxtune::diffing
