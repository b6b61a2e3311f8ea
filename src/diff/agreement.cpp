#include "diff/agreement.h"

#include <cmath>
#include <ranges>

#include "stats/ranking.h"
#include "tasks/changed_samples.h"
#include "tasks/ids.h"
#include "tasks/signals.h"

namespace onnxtune::diffing {
namespace {

constexpr size_t kRankDepth = 5;
constexpr double kPersistence = 0.9;

struct SampleDetails {
  RankAgreement ranks;  ///< Summed over its answers.
  std::vector<tasks::Difference> outputs;
};

tasks::Task task_of(const Agreement& pair, const BridgedDataset& samples, const Judging& judging) {
  const DiffModel& model = *pair.first->model;
  const Signature signature = model.signature.value_or(Signature());
  tasks::TaskEvidence evidence{
      .signature = {signature.inputs},
      .graph = model.model ? &model.model->graph : nullptr,
      .hints = judging.hints,
      .feed = samples.feed(pair.first->feed, 0),
      .samples = samples.size(),
      .reference = [&](size_t sample) { return pair.outputs_for(sample).first; },
      .example = [&](size_t sample) { return samples.example(pair.first->feed, sample); },
      .labels = samples.labels(),
      .expects_equality = judging.expects_equality,
      .transcribe = model.transcribe};
  evidence.labels.at_chance = judging.at_chance;
  for (const OutputPair& output : pair.bridge.pairs()) {
    evidence.signature.outputs.push_back(signature.outputs[output.first]);
    evidence.labels.may_count_background |= output.first_view.dropped == Background::kFirst ||
                                            output.second_view.dropped == Background::kFirst;
  }
  std::erase_if(evidence.hints.options.roles, [&](const auto& entry) {
    return std::ranges::contains(signature.outputs, entry.first, &ValueInfo::name) &&
           !std::ranges::contains(evidence.signature.outputs, entry.first, &ValueInfo::name);
  });
  tasks::Task task = about(model.name, [&] { return infer_task(evidence); });
  // Every comparison has an SQNR, so ids stand in where there is no signal.
  if (task.signals.empty() && judging.expects_equality) {
    for (const size_t index : task.ids) task.signals.push_back({index});
  }
  return task;
}

tasks::MatchedRows compared_values(const tasks::Task& task, const Tensors& reference,
                                   const Tensors& outputs) {
  tasks::MatchedRows matched = match_rows(task.rows, reference, outputs);
  for (const size_t id : task.ids)
    std::tie(matched.reference[id], matched.outputs[id]) =
        tasks::as_matches(matched.reference[id], matched.outputs[id]);
  return matched;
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
  const std::optional<double> changed = changed_answers(score, task);
  if (changed > 1 - budget.min_agreement.value_or(tasks::kDefaultPositionAgreement))
    sample.agrees = false;
  const bool only_answers = (!answers.empty() || changed) &&
                            std::ranges::none_of(task.signals, [&](const tasks::Signal& signal) {
                              return task.is_side_output(signal);
                            });
  const bool by_default = !only_answers && !budget.min_sqnr && !budget.min_cosine;
  if (stats::to_db(sample.noise) <
      budget.min_sqnr.value_or(by_default ? tasks::kDefaultSqnr : -stats::kExactDb))
    sample.agrees = false;
  for (const tasks::SignalScore& output : signals_of(score)) {
    if (output.cosine < budget.min_cosine.value_or(-1)) sample.agrees = false;
    if (output.rows.changed == 0) continue;
    sample.noise = std::max(sample.noise, output.rows.changed / output.rows.total);
    sample.agrees = sample.agrees && only_answers;
  }
  for (const size_t output : task.ids) {
    if (outputs[output].ratio() > 0 && !task.is_answered(output)) sample.agrees = false;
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

std::pair<Tensors, Tensors> Agreement::outputs_for(size_t sample) const {
  return bridge(first->outputs->get(sample), second->outputs->get(sample));
}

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
                        const BridgedDataset& samples, const Judging& judging,
                        exec::Executor& executor) {
  const Budget& budget = judging.hints.budget;
  const bool gate = tasks::is_gate(budget);
  Agreement pair{
      &first, &second,
      OutputBridge(*first.model, first.outputs->get(0), *second.model, second.outputs->get(0),
                   gate ? Bridging::kAskedOnly : Bridging::kAssumed, judging.hints.options)};
  if (pair.bridge.pairs().empty())
    throw input_error("{}: has no output that can be compared", second.model->name);
  pair.task = task_of(pair, samples, judging);

  const tasks::Scorer scorer(pair.task, budget);
  tasks::Scores& scores = pair.scores = tasks::Scores(samples.size());
  std::vector<SampleDetails> scored(samples.size());
  executor.begin_stage("comparing", samples.size());
  executor.run_steps(samples.size(), [&](size_t i) {
    const auto [reference, outputs] = pair.outputs_for(i);
    scores[i] = scorer.score(with_token_mask(samples.example(first.feed, i), pair.task,
                                             [&] { return samples.feed(first.feed, i); }),
                             reference, outputs);
    const tasks::MatchedRows values = compared_values(pair.task, reference, outputs);
    for (size_t j = 0; j < outputs.size(); ++j)
      scored[i].outputs.push_back(tasks::difference_of(values.reference[j], values.outputs[j]));
    if (const tasks::Classifier& classifier = pair.task.classifier; classifier.output)
      scored[i].ranks =
          rank_rows(reference[*classifier.output], outputs[*classifier.output], classifier.classes);
  });
  const double confidence = budget.confidence.value_or(tasks::kDefaultConfidence);
  pair.fidelity = measure_pair(scorer, scores, confidence);

  RankAgreement ranks;
  const auto answers = static_cast<double>(scorer.count(scores).rows);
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
