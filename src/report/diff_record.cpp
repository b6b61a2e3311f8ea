#include "report/diff_record.h"

#include "base/indices.h"
#include "report/fields.h"
#include "report/layers_record.h"
#include "report/page_parts.h"
#include "report/records.h"

namespace onnxtune {
namespace {

constexpr size_t kPicturesShown = 12;

Json cell_json(const DiffRecord& diff, const MatrixCell& cell) {
  std::optional<Interval> latency;
  if (!cell.seconds.empty()) {
    const Interval seconds =
        median_interval(cell.seconds, diff.options.budget.confidence.value_or(kDefaultConfidence));
    latency = {seconds.estimate * 1000, seconds.low * 1000, seconds.high * 1000};
  }
  Json repeat;
  if (cell.ran() && diff.options.repeat > 1) {
    repeat = {{"runs", diff.options.repeat},
              {"deterministic", cell.repeatability.varying_samples == 0},
              {"varying_samples", cell.repeatability.varying_samples},
              {"largest_error", cell.repeatability.largest}};
  }
  const char* unrun = cell.skipped.empty() ? "failed" : "skipped";
  return {{"name", cell.name()},
          {"model", cell.model - diff.models.data()},
          {"engine", cell.engine - diff.engines.data()},
          {"status", cell.ran() ? "ran" : unrun},
          {"reason", text_or_null(cell.error + cell.skipped)},
          {"latency_ms", interval_json(latency)},
          {"repeat", repeat}};
}

class Thumbnails {
 public:
  Json index_of(size_t sample, const BridgedDataset& samples) {
    if (const auto known = indices_.find(sample); known != indices_.end()) return known->second;
    const std::optional<Image> picture = samples.picture(sample);
    if (!picture) return {};
    all.push_back(thumbnail_of(*picture));
    return indices_[sample] = all.size() - 1;
  }

  Json all = Json::array();

 private:
  std::map<size_t, size_t> indices_;
};

/// The worst first.
Json disagreements_json(const DiffRecord& diff, const Agreement& agreement,
                        Thumbnails& thumbnails) {
  std::vector<size_t> order = indices(agreement.samples.size());
  std::erase_if(order, [&](size_t i) { return agreement.samples[i].agrees; });
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return agreement.samples[i].noise; });
  Json list = Json::array();
  for (const size_t i : order) {
    const SampleAgreement& sample = agreement.samples[i];
    const std::string& name = diff.samples.example(i).name;
    const std::span<const int64_t> labels = classes_of(diff.samples.example(i).truth);
    const std::optional<Answer>& answer = sample.answer;
    const bool shown = list.size() < kPicturesShown && !diff.options.output.empty();
    list.push_back({{"name", name},
                    {"reference_class", answer ? Json(answer->float_class) : Json()},
                    {"class", answer && answer->top_class >= 0 ? Json(answer->top_class) : Json()},
                    {"label", labels.size() == 1 ? Json(labels[0]) : Json()},
                    {"kl_divergence", answer ? Json(answer->divergence) : Json()},
                    {"sqnr_db", to_db(sample.noise)},
                    {"largest_error", sample.largest},
                    {"thumbnail", shown ? thumbnails.index_of(i, diff.samples) : Json()}});
  }
  return list;
}

Json outputs_json(const Agreement& agreement) {
  const Signature first = agreement.first->model->signature.value_or(Signature());
  const Signature second = agreement.second->model->signature.value_or(Signature());
  Json list = Json::array();
  for (const OutputPair& pair : agreement.bridge.pairs()) {
    const Difference& difference = agreement.outputs[list.size()];
    list.push_back({{"name", first.outputs[pair.first].name},
                    {"other_name", second.outputs[pair.second].name},
                    {"sqnr_db", to_db(difference.ratio())},
                    {"largest_error", difference.largest},
                    {"incomparable", static_cast<size_t>(difference.breaks)}});
  }
  return list;
}

std::vector<std::string> bridges_of(const DiffRecord& diff, const Agreement& agreement) {
  std::vector<std::string> notes;
  for (const MatrixCell* cell : {agreement.first, agreement.second}) {
    if (agreement.first->model == agreement.second->model) break;
    for (const std::string& note : diff.samples.notes(cell->feed))
      notes.push_back(text("{}: {}", cell->model->name, note));
  }
  notes.append_range(agreement.bridge.notes());
  return notes;
}

Json comparison_json(const DiffRecord& diff, size_t index, Thumbnails& thumbnails) {
  const PairFindings& pair = diff.pairs[index];
  const Agreement& agreement = pair.agreement;
  const Json fidelity = fidelity_json(agreement.fidelity);
  Difference total;
  for (const Difference& output : agreement.outputs) total += output;
  const auto rank = [&](double RankAgreement::* figure) {
    return agreement.ranks ? Json(*agreement.ranks.*figure) : Json();
  };
  Json json = {
      {"reference", agreement.first - diff.cells.data()},
      {"other", agreement.second - diff.cells.data()},
      {"bridges", bridges_of(diff, agreement)},
      {"agreement", fidelity.at("agreement")},
      {"top5_agreement", rank(&RankAgreement::top5)},
      {"kendall_tau", rank(&RankAgreement::kendall_tau)},
      {"jaccard", rank(&RankAgreement::jaccard)},
      {"rank_biased_overlap", rank(&RankAgreement::rank_biased_overlap)},
      {"id_agreement", fidelity.at("id_agreement")},
      {"kl_divergence", agreement.ranks ? fidelity.at("kl_divergence") : Json()},
      {"cosine", fidelity.at("cosine")},
      {"sqnr_db", fidelity.at("sqnr_db")},
      {"largest_error", total.breaks > 0 ? Json() : Json(total.largest)},
      {"reference_accuracy", fidelity.at("reference_accuracy")},
      {"accuracy", fidelity.at("accuracy")},
      {"accuracy_drop", fidelity.at("accuracy_drop")},
      {"reference_own_score", fidelity.at("reference_own_score")},
      {"own_score_drop", fidelity.at("own_score_drop")},
      {"latency_ratio", interval_json(agreement.latency_ratio)},
      {"outputs", outputs_json(agreement)},
      {"budget",
       pair.budget ? applied_budget_json(*pair.budget, diff.options.budget, agreement) : Json()},
      {"verdict", pair.budget ? Json(to_string(agreement.verdict(*pair.budget))) : Json()},
      {"keeps_budget", pair.budget ? Json(!pair.breaks_budget()) : Json()},
      {"disagreements", disagreements_json(diff, agreement, thumbnails)}};
  json.update(layers_json(pair, diff.samples, diff.options.output / reduced_folder(index)));
  return json;
}

std::string others(ptrdiff_t count) { return count > 1 ? text(" (and {} more)", count - 1) : ""; }

std::string gate_failure(const DiffRecord& diff) {
  for (const PairFindings& pair : diff.pairs) {
    if (!pair.budget || !pair.breaks_budget()) continue;
    return text("against {}, {} {}{}", pair.agreement.first->name(), pair.agreement.second->name(),
                pair.agreement.breach(*pair.budget),
                others(std::ranges::count_if(diff.pairs, &PairFindings::breaks_budget)));
  }
  for (const MatrixCell& cell : diff.cells) {
    if (is_gate(diff.options.budget) && cell.repeatability.varying_samples > 0)
      return text("{} is not deterministic, so no budget is proved", cell.name());
  }
  return {};
}

std::string cell_failure(const DiffRecord& diff) {
  const auto has_failed = [](const MatrixCell& cell) { return !cell.error.empty(); };
  const auto cell = std::ranges::find_if(diff.cells, has_failed);
  if (cell == diff.cells.end()) return {};
  return text("{} failed{}: {}", cell->name(),
              others(std::ranges::count_if(diff.cells, has_failed)), cell->error);
}

}  // namespace

fs::path reduced_folder(size_t comparison) { return text("reduced-{}", comparison + 1); }

Json diff_engine_json(const DiffEngine& engine) {
  const EngineTraits traits = engine.instance ? engine.instance->traits() : EngineTraits();
  return {{"spec", engine.name},
          {"description", text_or_null(traits.description)},
          {"cpu", text_or_null(traits.cpu)}};
}

Json shared_data_json(const DataOptions& options, const BridgedDataset& samples) {
  return {{"path", path_json(options.source.path)},
          {"samples", samples.size()},
          {"hash", samples.hash()}};
}

Json applied_budget_json(const Budget& applied, const Budget& given, const Agreement& agreement) {
  Json json = budget_json(applied);
  json["is_default"] = !has_limit(given);
  json["guards"] = guards_json(agreement.criteria(applied).guards(), agreement.task);
  return json;
}

Json diff_json(const DiffRecord& diff) {
  Json record = new_record(kDiffFormat, kDiffVersion);
  for (const DiffModel& model : diff.models) {
    record["models"].push_back({{"name", model.name},
                                {"path", model.options.path.string()},
                                {"kind", to_string(model.kind)},
                                {"hash", model.hash}});
  }
  for (const DiffEngine& engine : diff.engines)
    record["engines"].push_back(diff_engine_json(engine));
  record["data"] = shared_data_json(diff.options.data, diff.samples);
  record["confidence"] = diff.options.budget.confidence.value_or(kDefaultConfidence);
  record["threads"] = diff.options.common.threads;
  record["seed"] = diff.context.seed();
  record["ranks"] = ranks_json(diff.context);
  for (const MatrixCell& cell : diff.cells) record["cells"].push_back(cell_json(diff, cell));
  const auto reference = std::ranges::find_if(diff.cells, &MatrixCell::ran);
  record["reference"] =
      reference == diff.cells.end() ? Json() : Json(reference - diff.cells.begin());
  Thumbnails thumbnails;
  record["comparisons"] = Json::array();
  for (size_t i = 0; i < diff.pairs.size(); ++i)
    record["comparisons"].push_back(comparison_json(diff, i, thumbnails));
  record["thumbnails"] = std::move(thumbnails.all);
  const std::string breach = gate_failure(diff);
  record["keeps_budget"] =
      is_gate(diff.options.budget) && (!breach.empty() || cell_failure(diff).empty())
          ? Json(breach.empty())
          : Json();
  record["failure"] = text_or_null(one_line(breach.empty() ? cell_failure(diff) : breach));
  record["warnings"] = diff.context.warnings.all();
  record["seconds"] = diff.context.executor.deadline().seconds();
  return record;
}

}  // namespace onnxtune
