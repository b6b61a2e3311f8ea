#include "api/results/diff.h"
#include "api/results/parts.h"
#include "report/json/result_json.h"

namespace onnxtune::api {

results::Mutant mutant_result(const diffing::Planted& mutant, const fs::path& file,
                              const diffing::MutantVerdict& verdict, const Budget& budget) {
  results::Mutant result{file,        mutant.kind, mutant.node,
                         mutant.path, mutant.op,   mutant.description};
  result.engines_differ = verdict.engines_differ;
  for (const diffing::MutantRun& run : verdict.runs) {
    results::Mutant::Run& added = result.runs.emplace_back(
        run.engine, reporting::from_word<results::Fate>(to_string(run.fate)), run.error);
    if (!run.fidelity) continue;
    const std::map<std::string, stats::Interval>& measured = run.fidelity->intervals;
    added.changes_output = run.changes_output;
    if (measured.contains("agreement")) added.agreement = measured.at("agreement").estimate;
    added.sqnr_db = measured.at("sqnr_db").estimate;
    results::Named<results::Interval> limited;
    for (const MetricInfo& info : metric_infos()) {
      if (limit_on(budget, info) && measured.contains(info.name) && info.name != "agreement" &&
          info.name != "sqnr_db")
        limited.set(info.name, to_result(measured.at(info.name)));
    }
    if (!limited.empty()) added.metrics = std::move(limited);
  }
  return result;
}

void add_totals(MutateResult& result, const diffing::MutantTrial& trial, const Budget& given) {
  const diffing::Agreement& baseline = trial.baseline();
  result.budget = budget_result(baseline.criteria(trial.budget()), given, baseline.task);
  for (const diffing::MatrixCell& original : trial.originals()) {
    const auto count = [&](results::Fate fate) -> size_t {
      return std::ranges::count(result.mutants, fate, [&](const results::Mutant& mutant) {
        return mutant.runs.at(result.engines.size()).result;
      });
    };
    result.engines.push_back({engine_result(*original.engine), count(results::Fate::kCaught),
                              count(results::Fate::kSurvived), count(results::Fate::kCrashed)});
  }
}

}  // namespace onnxtune::api
