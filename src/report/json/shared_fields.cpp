#include "report/json/fields.h"

namespace onnxtune::reporting {

void fields(Codec& io, results::Interval& s) { FIELDS(s.estimate, s.low, s.high); }
void fields(Codec& io, results::OwnScoreLimit& s) { FIELDS(s.name, s.max_drop, s.span); }

void fields(Codec& io, results::Guard& s) {
  FIELDS(s.output, only_if_set(s.min_sqnr), only_if_set(s.min_unchanged));
}

void fields(Codec& io, results::Budget& s) {
  io.limits({"min_agreement", "max_accuracy_drop", "min_sqnr", "min_cosine"}, s.limits);
  FIELDS(s.own_score, s.confidence, s.is_default, added_later(s.guards),
         added_later(s.further_guards));
}

void fields(Codec& io, results::ModelFile& s) {
  FIELDS(s.path, s.hash, s.bytes, empty_as_null(s.folder));
}

void fields(Codec& io, results::Rank& s) { FIELDS(s.host, s.jobs, s.cpu_seconds, s.bytes_sent); }

void fields(Codec& io, results::Machine& s) {
  FIELDS(s.engine, empty_as_null(s.cpu), s.true_halves, s.jobs, s.threads, added_later(s.emulated));
}

void fields(Codec& io, results::Assignment::Node& s) { FIELDS(s.name, s.op); }
void fields(Codec& io, results::Assignment& s) { FIELDS(s.provider, s.segments, s.taken, s.left); }

void fields(Codec& io, results::Layer& s) {
  FIELDS(s.name, s.op, s.shape, s.weight_bytes, s.excluded);
}

void fields(Codec& io, results::Target::Integers& s) {
  io.field("signed", s.is_signed);
  FIELDS(s.symmetric);
}

void fields(Codec& io, results::Target::Weights& s) {
  FIELDS(s.bits, s.depthwise_bits);
  io.base<results::Target::Integers>(s);
  FIELDS(s.per_channel);
}

void fields(Codec& io, results::Target::Opset& s) { FIELDS(s.min, s.max); }

void fields(Codec& io, results::Target& s) {
  FIELDS(s.name, empty_as_null(s.hash), s.description, s.sources, s.tested, s.formats, s.weights,
         s.activations, s.input_type, added_later(s.bias_type), added_later(s.opset),
         empty_as_null(s.split), empty_as_null(s.tested_on), added_later(s.catch_all));
}

void fields(Codec& io, results::Placement::Share& s) { FIELDS(s.fitting, s.total, s.share); }
void fields(Codec& io, results::Placement::Transfer& s) { FIELDS(s.name, s.bytes); }

void fields(Codec& io, results::Placement::Segment& s) {
  FIELDS(s.nodes, s.macs, s.inputs, s.outputs);
}

void fields(Codec& io, results::Placement::Incompatibility& s) {
  FIELDS(s.nodes, s.node, s.stage, s.reason);
}

void fields(Codec& io, results::Placement::Problem& s) {
  FIELDS(s.reason, empty_as_null(s.remedy), s.places);
}

void fields(Codec& io, results::Rewrite& s) { FIELDS(s.name, s.nodes); }

void fields(Codec& io, results::Placement& s) {
  FIELDS(s.node_count, s.macs, s.exact_sizes, s.segments, s.incompatible, added_later(s.problems),
         added_later(s.rewrites));
}

}  // namespace onnxtune::reporting
