#include "api/results/diff.h"

#include "api/results/changed_samples.h"
#include "base/indices.h"
#include "report/json/result_json.h"

namespace onnxtune::api {
namespace {

constexpr size_t kPicturesShown = 12;

template <typename T>
size_t index_in(std::span<const T> list, const T* entry) {
  return entry - list.data();
}

results::Cell cell_result(const FinishedDiff& diff, const diffing::MatrixCell& cell,
                          double confidence) {
  const auto unrun = cell.skipped.empty() ? results::Status::kFailed : results::Status::kSkipped;
  results::Cell result{.name = cell.name(),
                       .model = index_in(diff.models, cell.model),
                       .engine = index_in(diff.engines, cell.engine),
                       .status = cell.ran() ? results::Status::kRan : unrun,
                       .reason = cell.error + cell.skipped};
  if (!cell.seconds.empty()) {
    const stats::Interval seconds = stats::median_interval(cell.seconds, confidence);
    result.latency_ms = {seconds.estimate * 1000, seconds.low * 1000, seconds.high * 1000};
  }
  if (cell.ran() && diff.options.repeat > 1) {
    const size_t varying = cell.repeatability.varying_samples;
    result.repeat = {diff.options.repeat, varying == 0, varying, cell.repeatability.largest};
  }
  return result;
}

/// The worst first.
std::vector<results::Comparison::Disagreement> disagreements_of(const FinishedDiff& diff,
                                                                const diffing::Agreement& agreement,
                                                                Thumbnails& thumbnails) {
  std::vector<size_t> order = indices(agreement.samples.size());
  std::erase_if(order, [&](size_t i) { return agreement.samples[i].agrees; });
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return agreement.samples[i].noise; });
  std::vector<results::Comparison::Disagreement> list;
  for (const size_t i : order) {
    const diffing::SampleAgreement& sample = agreement.samples[i];
    const data::Example& example = diff.samples.example(i);
    results::ChangedSample changed = changed_result(
        {.sample = i, .answer = sample.answer, .noise = sample.noise}, example, agreement.task);
    // The label as the data has it, even where the models give no answers.
    const std::span<const int64_t> labels = data::classes_of(example.truth);
    changed.label = labels.size() == 1 ? std::optional(labels[0]) : std::nullopt;
    if (list.size() < kPicturesShown && !diff.options.output.empty()) {
      if (agreement.task.detector || agreement.task.positions) {
        auto [reference, outputs] = agreement.outputs_for(i);
        add_answers(changed,
                    {diff.samples.example(agreement.first->feed, i), diff.samples.picture(i),
                     std::move(reference), std::move(outputs)},
                    agreement.task, thumbnails);
      } else {
        changed.thumbnail = thumbnails.index_of(i, diff.samples);
      }
    }
    list.push_back({changed, sample.largest});
  }
  return list;
}

/// Every metric but those that only guide or guard a search, and the figures of `diff` alone.
results::Metrics figures_of(const diffing::Agreement& agreement) {
  results::Fidelity measured = to_result(agreement.fidelity);
  const auto is_left_out = [&](const auto& entry) {
    const std::string& name = entry.first;
    return name == "dissimilarity" || name == "box_error" || name.starts_with("worst_channel") ||
           name == "other_sqnr_db" || (name == "kl_divergence" && !agreement.ranks);
  };
  results::Metrics figures{std::move(measured.intervals), std::move(measured.numbers)};
  std::erase_if(figures.intervals, is_left_out);
  std::erase_if(figures.numbers, is_left_out);
  if (const std::optional<diffing::RankAgreement>& ranks = agreement.ranks) {
    figures.numbers.set("top5_agreement", ranks->top5);
    figures.numbers.set("kendall_tau", ranks->kendall_tau);
    figures.numbers.set("jaccard", ranks->jaccard);
    figures.numbers.set("rank_biased_overlap", ranks->rank_biased_overlap);
  }
  tasks::Difference total;
  for (const tasks::Difference& output : agreement.outputs) total += output;
  if (total.breaks == 0) figures.numbers.set("largest_error", total.largest);
  if (agreement.latency_ratio)
    figures.intervals.set("latency_ratio", to_result(*agreement.latency_ratio));
  return figures;
}

results::Comparison comparison_result(const FinishedDiff& diff, size_t index,
                                      Thumbnails& thumbnails) {
  const auto& [agreement, budget, layers] = diff.pairs[index];
  results::Comparison pair{figures_of(agreement), index_in(diff.cells, agreement.first),
                           index_in(diff.cells, agreement.second)};
  for (const diffing::MatrixCell* cell : {agreement.first, agreement.second}) {
    if (agreement.first->model == agreement.second->model) break;
    for (const std::string& note : diff.samples.notes(cell->feed))
      pair.bridges.push_back(text("{}: {}", cell->model->name, note));
  }
  pair.bridges.append_range(agreement.bridge.notes());

  const Signature first = agreement.first->model->signature.value_or(Signature());
  const Signature second = agreement.second->model->signature.value_or(Signature());
  for (const diffing::OutputPair& output : agreement.bridge.pairs()) {
    const tasks::Difference& difference = agreement.outputs[pair.outputs.size()];
    pair.outputs.push_back({first.outputs[output.first].name, second.outputs[output.second].name,
                            stats::to_db(difference.ratio()), difference.largest,
                            static_cast<size_t>(difference.breaks)});
  }
  if (budget) {
    pair.budget = budget_result(agreement.criteria(*budget), diff.options.budget, agreement.task);
    pair.verdict = reporting::from_word<results::Verdict>(to_string(agreement.verdict(*budget)));
    pair.keeps_budget = agreement.keeps(*budget);
  }
  pair.scoring = scoring_result(agreement.task);
  pair.classes = classes_result(tasks::Scorer(agreement.task).by_class(agreement.scores));
  pair.disagreements = disagreements_of(diff, agreement, thumbnails);
  if (layers)
    add_layers(pair, *layers, agreement, diff.samples, diff.options.output / reduced_folder(index));
  return pair;
}

std::string and_more(ptrdiff_t count) { return count > 1 ? text(" (and {} more)", count - 1) : ""; }

std::string gate_failure(const FinishedDiff& diff) {
  for (const PairFindings& pair : diff.pairs) {
    if (!pair.budget || !pair.breaks_budget()) continue;
    return text("against {}, {} {}{}", pair.agreement.first->name(), pair.agreement.second->name(),
                pair.agreement.breach(*pair.budget),
                and_more(std::ranges::count_if(diff.pairs, &PairFindings::breaks_budget)));
  }
  for (const diffing::MatrixCell& cell : diff.cells) {
    if (tasks::is_gate(diff.options.budget) && cell.repeatability.varying_samples > 0)
      return text("{} is not deterministic, so no budget is proved", cell.name());
  }
  return {};
}

std::string cell_failure(const FinishedDiff& diff) {
  const auto has_failed = [](const diffing::MatrixCell& cell) { return !cell.error.empty(); };
  const auto cell = std::ranges::find_if(diff.cells, has_failed);
  if (cell == diff.cells.end()) return {};
  return text("{} failed{}: {}", cell->name(),
              and_more(std::ranges::count_if(diff.cells, has_failed)), cell->error);
}

}  // namespace

fs::path reduced_folder(size_t comparison) { return text("reduced-{}", comparison + 1); }

results::Engine engine_result(const diffing::DiffEngine& engine) {
  const engine::EngineTraits traits =
      engine.instance ? engine.instance->traits() : engine::EngineTraits();
  return {engine.name, traits.description, traits.cpu};
}

DiffResult diff_result(const FinishedDiff& diff, const exec::Context& context) {
  const DiffOptions& options = diff.options;
  DiffResult result{.data = {options.data.source.path, diff.samples.size(), diff.samples.hash()},
                    .confidence = options.budget.confidence.value_or(tasks::kDefaultConfidence),
                    .threads = static_cast<size_t>(options.common.threads),
                    .seed = context.seed(),
                    .ranks = ranks_result(context)};
  for (const diffing::DiffModel& model : diff.models) {
    const auto kind = reporting::from_word<results::ModelKind>(to_string(model.kind));
    result.compared_models.push_back({model.name, model.options.path, kind, model.hash});
  }
  for (const diffing::DiffEngine& engine : diff.engines)
    result.engines.push_back(engine_result(engine));
  for (const diffing::MatrixCell& cell : diff.cells) {
    if (cell.ran() && !result.reference) result.reference = result.cells.size();
    result.cells.push_back(cell_result(diff, cell, result.confidence));
  }
  Thumbnails thumbnails;
  for (size_t i = 0; i < diff.pairs.size(); ++i)
    result.comparisons.push_back(comparison_result(diff, i, thumbnails));
  result.thumbnails = thumbnails.all();

  const std::string breach = gate_failure(diff);
  result.failure = one_line(breach.empty() ? cell_failure(diff) : breach);
  if (breach.empty() && !result.failure.empty()) {
    result.outcome = Outcome::kEngineFailed;
  } else if (tasks::is_gate(options.budget)) {
    result.keeps_budget = breach.empty();
  }
  result.seconds = context.executor.deadline().seconds();
  return result;
}

}  // namespace onnxtune::api
