#pragma once

#include "report/json/codec.h"

// The field lists that more than one file needs.

namespace onnxtune::reporting {

void fields(Codec& io, results::Interval& s);
void fields(Codec& io, results::Budget& s);
void fields(Codec& io, results::Interface& s);
void fields(Codec& io, results::ModelFile& s);
void fields(Codec& io, results::Machine& s);
void fields(Codec& io, results::Assignment& s);
void fields(Codec& io, results::Rank& s);
void fields(Codec& io, results::Layer& s);
void fields(Codec& io, results::Scoring& s);
void fields(Codec& io, results::ClassFigures& s);
void fields(Codec& io, results::SampleView& s);
void fields(Codec& io, results::Engine& s);
void fields(Codec& io, results::SharedData& s);
void fields(Codec& io, results::Divergence& s);
void fields(Codec& io, results::Target& s);
void fields(Codec& io, results::Placement& s);

void fields(Codec& io, StoppedResult& s);
void fields(Codec& io, TuneResult& s);
void fields(Codec& io, TuneAllResult& s);
void fields(Codec& io, QuantizeResult& s);
void fields(Codec& io, ReportResult& s);
void fields(Codec& io, InspectResult& s);
void fields(Codec& io, CompatResult& s);
void fields(Codec& io, RunResult& s);
void fields(Codec& io, DiffResult& s);
void fields(Codec& io, MutateResult& s);
void fields(Codec& io, EvalResult& s);
void fields(Codec& io, ConvertResult& s);

}  // namespace onnxtune::reporting
