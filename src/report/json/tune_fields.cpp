#include "report/json/fields.h"

namespace onnxtune::reporting {

void fields(Codec& io, results::Interface& s) {
  FIELDS(s.shapes, s.outputs, empty_as_null(s.cut_at));
}

void fields(Codec& io, results::Preprocessing& s) {
  FIELDS(s.name, empty_as_null(s.mean), empty_as_null(s.std), s.bgr, s.resize, s.crop_share,
         s.interpolation);
}

void fields(Codec& io, results::Data::Samples& s) { FIELDS(s.calibration, s.search, s.held_out); }

void fields(Codec& io, results::Data& s) {
  FIELDS(empty_as_null(s.path), empty_as_null(s.labels), empty_as_null(s.calibration_data),
         s.calibration_method, empty_as_null(s.holdout_data), s.subset, s.preprocess, s.random,
         s.hash, s.samples);
}

void fields(Codec& io, results::Scoring& s) {
  FIELDS(s.outputs, added_later(s.unjudged), s.class_output, s.labels_used,
         empty_as_null(s.label_problem), added_later(s.names), added_later(s.roles),
         added_later(s.detector), added_later(s.pooling));
}

void fields(Codec& io, results::Latency& s) {
  FIELDS(s.ratio, s.q1, s.q3, s.float_ms, added_later(s.modelled));
}

void fields(Codec& io, results::Memory& s) { FIELDS(s.loaded, s.peak); }

void fields(Codec& io, results::TokenSpeed& s) { FIELDS(s.latency, s.tokens); }

void fields(Codec& io, results::Fidelity& s) {
  FIELDS(s.samples, added_later(s.near_copies), s.confidence);
  io.metrics({"agreement", "accuracy", "reference_accuracy", "accuracy_drop", "kl_divergence",
              "dissimilarity", "sqnr_db", "worst_channel_sqnr_db", "cosine", "other_sqnr_db",
              "id_agreement", "reference_own_score", "own_score_drop"},
             s);
}

void fields(Codec& io, results::Trial& s) {
  FIELDS(s.point, s.verdict, s.fidelity, only_if_set(s.in_batches));
}

void fields(Codec& io, results::PickedLayer& s) {
  FIELDS(s.format, s.bytes, s.ms, s.sensitivity, s.weight_db, s.local_db, s.accumulated_db,
         empty_as_null(s.why_float));
}

void fields(Codec& io, results::ClassFigures::Class& s) {
  FIELDS(s.name, s.count, s.reference, s.value);
}

void fields(Codec& io, results::ClassFigures& s) { FIELDS(s.metric, s.classes); }

void fields(Codec& io, results::DrawnBox& s) {
  FIELDS(s.left, s.top, s.right, s.bottom, s.name, s.score, s.matched);
}

void fields(Codec& io, results::TaggedWord& s) {
  FIELDS(s.word, s.reference_tag, s.tag, empty_as_null(s.label));
}

void fields(Codec& io, results::SampleView& s) {
  FIELDS(empty_as_null(s.text), empty_as_null(s.reference_class), empty_as_null(s.top_class),
         empty_as_null(s.label), s.changed_share, s.reference_boxes, s.boxes, s.reference_mask,
         s.mask, s.words, only_if_set(s.reference_output), only_if_set(s.output));
}

void fields(Codec& io, results::ChangedSample& s) {
  FIELDS(s.name);
  io.field("float_class", s.reference_class);
  io.field("class", s.top_class);
  FIELDS(s.label, s.kl_divergence, s.sqnr_db, s.thumbnail, only_if_set(s.view));
}

void fields(Codec& io, results::PickedModel& s) {
  FIELDS(empty_as_null(s.file), empty_as_null(s.weights_file), empty_as_null(s.plan_file), s.point,
         s.verdict);
  if (s.point)
    FIELDS(empty_as_null(s.folder), s.bytes, s.size_ratio, s.formats, s.latency, s.fidelity,
           s.device, only_if_set(s.fusions), only_if_set(s.needs_onnxruntime),
           only_if_set(s.assignment));
  FIELDS(s.trials);
  if (s.point)
    FIELDS(s.layers, s.changed_samples, only_if_set(s.classes), only_if_set(s.memory),
           only_if_set(s.prompt), only_if_set(s.decoding));
}

void fields(Codec& io, results::Step& s) {
  FIELDS(s.index, empty_as_null(s.restored), empty_as_null(s.tensor), s.score);
}

void fields(Codec& io, results::Point& s) {
  FIELDS(s.bytes, s.size_ratio, s.formats, s.error, s.agreement, s.dissimilarity, s.budget_use,
         s.samples, s.latency, s.on_front, s.step, s.plan_file, s.command, s.plan);
}

void fields(Codec& io, TuneResult::Budget& s) {
  io.base<results::Budget>(s);
  FIELDS(s.held_out_needed, only_if_set(s.max_bytes), only_if_set(s.max_latency_ratio),
         only_if_set(s.max_latency_ms));
}

void fields(Codec& io, TuneResult::Options& s) {
  FIELDS(s.picks, empty_as_null(s.formats), s.strategy, s.time_limit, s.keep_float, s.keep_float_op,
         s.external_data, s.engine, s.seed, only_if_set(s.speed_of));
}

void fields(Codec& io, TuneResult::Layer& s) {
  io.base<results::Layer>(s);
  FIELDS(s.sensitivity, s.float_ms);
}

void fields(Codec& io, TuneResult& s) {
  io.document(kRunDocument, s);
  FIELDS(s.command, s.model, s.interface, s.data, s.scoring, s.budget, s.target, s.options,
         s.machine, empty_as_null(s.ranks), s.picks, empty_as_null(s.failure), s.stopped,
         s.warnings, s.seconds, s.error_kind, added_later(s.shared_probes), s.layers, s.points,
         s.thumbnails, only_if_set(s.float_memory), only_if_set(s.vnni_gain));
}

void fields(Codec& io, StoppedResult& s) {
  io.document({.format = "onnxtune-stopped"}, s);
  FIELDS(s.stopped, s.failure, s.warnings);
}

void fields(Codec& io, TuneAllResult::Run& s) {
  FIELDS(s.model, s.folder, empty_as_null(s.failure), s.run);
}

void fields(Codec& io, TuneAllResult& s) {
  io.document({.format = "onnxtune-runs"}, s);
  FIELDS(s.runs);
}

void fields(Codec& io, QuantizeResult::Interface& s) {
  io.base<results::Interface>(s);
  FIELDS(s.io_type);
}

void fields(Codec& io, QuantizeResult::Output& s) {
  FIELDS(empty_as_null(s.path), empty_as_null(s.folder), s.bytes, s.size_ratio, s.formats,
         s.latency, s.fidelity, s.measured_on, s.made_up_sqnr_db, only_if_set(s.verdict), s.device,
         only_if_set(s.fusions), only_if_set(s.needs_onnxruntime), only_if_set(s.assignment));
}

void fields(Codec& io, QuantizeResult::Layer& s) {
  io.base<results::Layer>(s);
  FIELDS(s.format, empty_as_null(s.fallback));
}

void fields(Codec& io, QuantizeResult& s) {
  io.document({.format = "onnxtune-quantize"}, s);
  FIELDS(s.model, s.interface, s.data, s.scoring, s.machine, s.target, s.output,
         empty_as_null(s.failure), s.warnings, s.layers);
}

void fields(Codec& io, ReportResult::Point& s) {
  FIELDS(s.error, s.size_ratio, s.latency_ratio, s.on_front);
}

void fields(Codec& io, ReportResult::Run& s) {
  FIELDS(s.name, s.path, s.kind, s.page, s.objectives, s.top, s.points);
}

void fields(Codec& io, ReportResult& s) {
  io.document({.format = "onnxtune-report"}, s);
  FIELDS(s.page, s.runs, s.warnings);
}

}  // namespace onnxtune::reporting
