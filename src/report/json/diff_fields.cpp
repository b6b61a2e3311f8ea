#include "report/json/fields.h"

namespace onnxtune::reporting {

void fields(Codec& io, results::Engine& s) {
  FIELDS(s.spec, empty_as_null(s.description), empty_as_null(s.cpu));
}

void fields(Codec& io, results::SharedData& s) { FIELDS(empty_as_null(s.path), s.samples, s.hash); }

void fields(Codec& io, results::Repeat& s) {
  FIELDS(s.runs, s.deterministic, s.varying_samples, s.largest_error);
}

void fields(Codec& io, results::Cell& s) {
  FIELDS(s.name, s.model, s.engine, s.status, empty_as_null(s.reason), s.latency_ms, s.repeat);
}

void fields(Codec& io, results::Difference& s) {
  FIELDS(s.mean, s.deviation, s.max, s.sqnr_db, s.incomparable);
}

void fields(Codec& io, results::ComparedLayer::PerSample& s) {
  FIELDS(s.mean, s.deviation, s.max, s.own_sqnr_db);
}

void fields(Codec& io, results::ComparedLayer& s) {
  FIELDS(s.name, s.op, s.nodes, s.other_nodes, s.shape, empty_as_null(s.change), s.at_fault,
         s.activations, s.own, s.inherited, s.weights, s.mean_if_agreeing, s.mean_if_disagreeing,
         s.contrast, s.per_sample);
}

void fields(Codec& io, results::SamplePair::Layer& s) {
  FIELDS(s.layer, s.disagreeing, s.agreeing, s.gap);
}

void fields(Codec& io, results::SamplePair& s) { FIELDS(s.disagreeing, s.agreeing, s.layers); }

void fields(Codec& io, results::Divergence& s) {
  FIELDS(s.node, s.path, s.op, s.layer, s.cause, empty_as_null(s.before), s.nodes, s.method,
         s.sample, s.sqnr_db);
}

void fields(Codec& io, results::Reduction& s) {
  FIELDS(s.folder, s.model, empty_as_null(s.reference), s.operators, s.command);
}

void fields(Codec& io, results::Comparison::Output& s) {
  FIELDS(s.name, s.other_name, s.sqnr_db, s.largest_error, s.incomparable);
}

void fields(Codec& io, results::Comparison::Disagreement& s) {
  FIELDS(s.name, s.reference_class);
  io.field("class", s.top_class);
  FIELDS(s.label, s.kl_divergence, s.sqnr_db, s.largest_error, s.thumbnail, only_if_set(s.view));
}

void fields(Codec& io, results::Comparison::LayerSample& s) { FIELDS(s.name, s.agrees); }

void fields(Codec& io, results::Comparison& s) {
  FIELDS(s.reference, s.other, s.bridges);
  io.metrics(
      {"agreement", "top5_agreement", "kendall_tau", "jaccard", "rank_biased_overlap",
       "id_agreement", "kl_divergence", "cosine", "sqnr_db", "largest_error", "reference_accuracy",
       "accuracy", "accuracy_drop", "reference_own_score", "own_score_drop", "latency_ratio"},
      s);
  FIELDS(s.outputs, s.budget, s.verdict, s.keeps_budget, s.disagreements, s.first_divergence,
         s.reduced, empty_as_null(s.layers_problem), s.layer_notes, s.contrast_ranking,
         s.layer_samples, empty_as_null(s.layers), only_if_set(s.scoring), only_if_set(s.classes),
         added_later(s.sample_pairs));
}

void fields(Codec& io, DiffResult::Model& s) { FIELDS(s.name, s.path, s.kind, s.hash); }

void fields(Codec& io, DiffResult& s) {
  io.document(kDiffDocument, s);
  io.field("models", s.compared_models);
  FIELDS(s.engines, s.data, s.confidence, s.threads, s.seed, empty_as_null(s.ranks), s.cells,
         s.reference, s.comparisons, s.thumbnails, s.keeps_budget, empty_as_null(s.failure),
         s.warnings, s.seconds);
  io.folder(s);
}

void fields(Codec& io, results::Mutant::Run& s) {
  FIELDS(s.engine, s.result, empty_as_null(s.error), s.changes_output, s.agreement, s.sqnr_db,
         only_if_set(s.metrics));
}

void fields(Codec& io, results::Mutant::Kernel& s) { FIELDS(s.name, s.layers); }

void fields(Codec& io, results::Mutant& s) {
  FIELDS(s.file, s.kind, s.node, s.path, s.op, s.change, s.runs, s.engines_differ,
         only_if_set(s.kernel));
}

void fields(Codec& io, MutateResult::Model& s) { FIELDS(s.path, s.hash); }

void fields(Codec& io, MutateResult::Engine& s) {
  io.base<results::Engine>(s);
  FIELDS(s.caught, s.survived, s.crashed);
}

void fields(Codec& io, MutateResult& s) {
  io.document(kMutantsDocument, s);
  FIELDS(s.model, s.seed, s.data, s.budget, s.engines, s.mutants, s.warnings);
  io.folder(s);
}

}  // namespace onnxtune::reporting
