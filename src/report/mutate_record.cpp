#include "report/mutate_record.h"

#include "report/data_table.h"
#include "report/diff_record.h"
#include "report/diff_words.h"
#include "report/fields.h"
#include "report/records.h"
#include "report/summary.h"
#include "report/text_table.h"

namespace onnxtune {
namespace {

constexpr std::array kFates{Fate::kCaught, Fate::kSurvived, Fate::kCrashed};

Json totals_json(const MatrixCell& original, size_t engine, const Json& mutants) {
  Json totals = diff_engine_json(*original.engine);
  for (const Fate fate : kFates) {
    totals[to_string(fate)] = std::ranges::count_if(mutants, [&](const Json& mutant) {
      return mutant.at("runs").at(engine).at("result") == to_string(fate);
    });
  }
  return totals;
}

std::string fate_text(const Json& run) {
  std::string result = run.at("result");
  if (run.at("sqnr_db").is_null()) return result;
  if (!run.at("changes_output").get<bool>()) return result + " (no change)";
  const Json& agreement = run.at("agreement");
  return text("{} ({}{})", result, agreement.is_null() ? "" : percent_text(agreement) + ", ",
              decibel_text(run.at("sqnr_db")));
}

}  // namespace

Json mutate_identity(const MutateOptions& options, const DiffModel& original) {
  Json kinds = Json::array();
  for (const Mutation kind : options.kinds) kinds.push_back(to_string(kind));
  return {{"models", Json::array({original.hash})},
          {"mutants",
           {{"seed", options.common.seed.value_or(0)},
            {"count", options.count},
            {"kinds", kinds},
            {"at", options.at}}}};
}

Json mutant_json(const Mutant& mutant, const std::string& file, const MutantVerdict& verdict) {
  Json runs = Json::array();
  for (const MutantRun& run : verdict.runs) {
    const std::optional<Fidelity>& fidelity = run.fidelity;
    runs.push_back(
        {{"engine", run.engine},
         {"result", to_string(run.fate)},
         {"error", text_or_null(run.error)},
         {"changes_output", fidelity ? Json(run.changes_output) : Json()},
         {"agreement", fidelity && fidelity->intervals.contains("agreement")
                           ? Json(fidelity->intervals.at("agreement").estimate)
                           : Json()},
         {"sqnr_db", fidelity ? Json(fidelity->intervals.at("sqnr_db").estimate) : Json()}});
  }
  return {{"file", file},        {"kind", to_string(mutant.kind)},
          {"node", mutant.node}, {"path", mutant.path},
          {"op", mutant.op},     {"change", mutant.description},
          {"runs", runs},        {"engines_differ", verdict.engines_differ}};
}

Json manifest_json(const MutateOptions& options, const DiffModel& original,
                   const BridgedDataset* samples, const MutantTrial* trial, Json mutants,
                   const Context& context) {
  Json record = new_record(kManifestFormat, kManifestVersion);
  record["model"] = {{"path", options.model.string()}, {"hash", original.hash}};
  record["seed"] = options.common.seed.value_or(0);
  record["data"] = samples ? shared_data_json(options.data, *samples) : Json();
  record["budget"] =
      trial ? applied_budget_json(trial->budget(), options.budget, trial->baseline()) : Json();
  record["engines"] = Json::array();
  for (size_t i = 0; trial && i < trial->originals().size(); ++i)
    record["engines"].push_back(totals_json(trial->originals()[i], i, mutants));
  record["mutants"] = std::move(mutants);
  record["warnings"] = context.warnings.all();
  return record;
}

std::string manifest_csv(const Json& manifest) {
  const std::array own{"file", "kind", "node", "path", "op", "change", "engines_differ"};
  const std::array of_run{"engine", "result", "changes_output", "agreement", "sqnr_db", "error"};
  DataTable table;
  for (const char* key : own) table.headings.push_back({key});
  for (const char* key : of_run) table.headings.push_back({key});
  for (const Json& mutant : manifest.at("mutants")) {
    for (const Json& run :
         mutant.at("runs").empty() ? Json::array({Json::object()}) : mutant.at("runs")) {
      std::vector<Cell>& row = table.rows.emplace_back();
      for (const char* key : own) row.push_back({mutant.at(key)});
      for (const char* key : of_run) row.push_back({run.value(key, Json())});
    }
  }
  return to_csv(table);
}

std::string mutate_summary(const Json& manifest, const fs::path& folder) {
  std::vector<TextRow> rows{{"file", "node", "change"}};
  std::string totals;
  for (const Json& engine : manifest.at("engines")) {
    rows[0].push_back(engine.at("spec"));
    totals += one_line(text("On {}: {} caught, {} survived, {} crashed.", rows[0].back(),
                            engine.at("caught").dump(), engine.at("survived").dump(),
                            engine.at("crashed").dump())) +
              "\n";
  }
  std::vector<std::string> differing;
  for (const Json& mutant : manifest.at("mutants")) {
    rows.push_back({mutant.at("file"), mutant.at("node"), mutant.at("change")});
    for (const Json& run : mutant.at("runs")) rows.back().push_back(fate_text(run));
    if (mutant.at("engines_differ").get<bool>()) differing.push_back(mutant.at("file"));
  }
  if (manifest.at("engines").size() > 1)
    totals +=
        text("The engines differ on {}.\n", differing.empty() ? "none" : join_some(differing, 10));
  if (!manifest.at("budget").is_null()) {
    totals +=
        text("A mutant is caught if it breaks {}, on {}.\n", budget_text(manifest.at("budget")),
             counted(manifest.at("data").at("samples"), "sample"));
  }
  return text("{}\n{}Wrote {} and {} to {}\n", format_table(rows), totals,
              counted(rows.size() - 1, "mutant"), kManifestFile, one_line(folder.string()));
}

}  // namespace onnxtune
