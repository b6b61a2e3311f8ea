#include "report/json/fields.h"

namespace onnxtune::reporting {

void fields(Codec& io, results::Value& s) {
  FIELDS(s.name, empty_as_null(s.type), s.shape, only_if_set(s.scale), only_if_set(s.zero_point),
         only_if_set(s.values));
}

void fields(Codec& io, InspectResult& s) {
  io.document({.format = "onnxtune-inspect"}, s);
  FIELDS(s.model, s.ir_version, s.opsets, s.inputs, s.outputs, s.operators, s.weight_bytes,
         s.warnings, s.layers, s.scoring);
}

void fields(Codec& io, results::PlacedNode& s) {
  FIELDS(s.name, s.op, s.sources, s.macs, s.segment, s.incompatibility, empty_as_null(s.reason));
}

void fields(Codec& io, results::EngineProbe& s) { FIELDS(s.engine, s.format, s.trials); }

void fields(Codec& io, results::IntegerLayers& s) { FIELDS(s.count, s.total, s.others); }

void fields(Codec& io, CompatResult& s) {
  io.document(kCompatDocument, s);
  FIELDS(s.model, s.target);
  io.base<results::Placement>(s);
  FIELDS(s.nodes, s.warnings, s.probe, s.integer_layers);
  io.folder(s);
}

void fields(Codec& io, results::RunSample& s) {
  FIELDS(s.name, s.inputs, s.outputs, only_if_set(s.text));
}

void fields(Codec& io, results::Timing::Seconds& s) {
  FIELDS(s.runs, s.min, s.max, s.mean, s.deviation, s.median);
}

void fields(Codec& io, results::Timing& s) { FIELDS(s.warmup, s.all, s.middle_half); }

void fields(Codec& io, results::Check::Mismatch& s) {
  FIELDS(s.sample, s.position, s.actual, s.expected);
}

void fields(Codec& io, results::Check& s) {
  FIELDS(s.output, s.node, empty_as_null(s.op), s.compared, s.passed, s.values, s.mismatches,
         s.failed_samples, s.largest_error, empty_as_null(s.problem), s.worst);
}

void fields(Codec& io, results::Verification::Scaled& s) { FIELDS(s.rtol, s.atol); }

void fields(Codec& io, results::Verification& s) {
  FIELDS(s.against, s.rtol, s.atol, added_later(s.scaled), s.softmax_axis, s.passed, s.checks);
}

void fields(Codec& io, RunResult::Model& s) { FIELDS(s.path); }

void fields(Codec& io, RunResult& s) {
  io.document({.format = "onnxtune-inference"}, s);
  FIELDS(s.model, s.seed, s.machine, s.inputs, s.outputs, s.compiled, s.load_seconds, s.samples,
         s.timing, s.verification, empty_as_null(s.saved_ref), empty_as_null(s.failure), s.warnings,
         only_if_set(s.assignment));
}

}  // namespace onnxtune::reporting
