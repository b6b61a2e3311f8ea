#include "report/json/fields.h"

namespace onnxtune::reporting {

void fields(Codec& io, results::ConversionTrial& s) {
  FIELDS(empty_as_null(s.graph), s.on_data, s.sizes, s.samples, s.sqnr_db,
         empty_as_null(s.problem));
}

void fields(Codec& io, results::Conversion& s) {
  FIELDS(s.via, s.converters, s.status, empty_as_null(s.reason), empty_as_null(s.path), s.bytes,
         empty_as_null(s.source_engine), empty_as_null(s.engine), s.min_sqnr, s.latency_ms,
         s.trials, s.untried_axes, s.bridges, s.first_divergence);
}

void fields(Codec& io, ConvertResult::Source& s) { FIELDS(s.path, s.kind); }

void fields(Codec& io, ConvertResult& s) {
  io.document({.format = "onnxtune-convert"}, s);
  FIELDS(s.source, empty_as_null(s.output), s.conversions, s.seconds, empty_as_null(s.failure),
         s.warnings);
}

}  // namespace onnxtune::reporting
