#include "report/json/fields.h"

namespace onnxtune::reporting {

void fields(Codec& io, results::Figure& s) { FIELDS(s.value, s.low, s.high); }

void fields(Codec& io, results::EvaluatedModel& s) {
  FIELDS(s.name, s.path, s.hash, s.engine, s.scoring, s.metrics, s.drops, s.classes);
}

void fields(Codec& io, EvalResult& s) {
  io.document({.format = "onnxtune-eval"}, s);
  FIELDS(s.data, s.confidence, s.results, s.warnings);
}

}  // namespace onnxtune::reporting
