#include "report/json/result_json.h"

#include "report/json/fields.h"

namespace onnxtune::reporting {
namespace {

void check_index(std::optional<size_t> index, size_t size) {
  if (index && *index >= size)
    throw input_error("is not a whole run: array index {} is out of range", *index);
}

/// For a list with an entry for each of `size` others, or fewer.
void check_length(size_t length, size_t size) {
  if (length > size) check_index(size, size);
}

// The views rely on these checks.

void check_pictures(const results::ChangedSample& sample, size_t thumbnails) {
  check_index(sample.thumbnail, thumbnails);
  if (!sample.view) return;
  check_index(sample.view->reference_mask, thumbnails);
  check_index(sample.view->mask, thumbnails);
}

void check_indices(const Result& /*result*/) {}

void check_indices(const TuneResult& run) {
  for (const results::Point& point : run.points) check_length(point.plan.size(), run.layers.size());
  for (const auto& [name, pick] : run.picks) {
    if (!pick.point) continue;
    if (*pick.point >= run.points.size())
      throw input_error("has a pick that is none of its points");
    from_string<Pick>(name);  // It becomes part of a file's name.
    check_length(pick.layers.size(), run.layers.size());
    for (const results::ChangedSample& sample : pick.changed_samples)
      check_pictures(sample, run.thumbnails.size());
  }
}

void check_indices(const CompatResult& result) {
  for (size_t i = 0; i < result.nodes.size(); ++i) {
    for (const size_t source : result.nodes[i].sources) check_index(source, i);
    check_index(result.nodes[i].incompatibility, result.incompatible.size());
  }
}

void check_indices(const DiffResult& diff) {
  check_index(diff.reference, diff.cells.size());
  check_length(diff.compared_models.size() * diff.engines.size(), diff.cells.size());
  for (const results::Cell& cell : diff.cells) {
    check_index(cell.model, diff.compared_models.size());
    check_index(cell.engine, diff.engines.size());
  }
  for (const results::Comparison& pair : diff.comparisons) {
    for (const size_t cell : {pair.reference, pair.other}) check_index(cell, diff.cells.size());
    for (const results::ChangedSample& sample : pair.disagreements)
      check_pictures(sample, diff.thumbnails.size());
    if (const auto& found = pair.first_divergence) check_index(found->layer, pair.layers.size());
    for (const size_t layer : pair.contrast_ranking) check_index(layer, pair.layers.size());
    for (const results::SamplePair& samples : pair.sample_pairs) {
      for (const size_t sample : {samples.disagreeing, samples.agreeing})
        check_index(sample, pair.layer_samples.size());
      for (const auto& one : samples.layers) check_index(one.layer, pair.layers.size());
    }
  }
}

}  // namespace

template <typename T>
Json json_of(const T& result) {
  return Codec::encode(result);
}

template <typename T>
T result_from(const Json& json) {
  T result;
  read_whole_run([&] { Codec::decode(json, result); });
  check_indices(result);
  return result;
}

template <typename T>
std::string describe_result(Json& types) {
  return Codec::describe<T>(types);
}

#define ONNXTUNE_RESULT(T)                        \
  template Json json_of(const T&);                \
  template std::string describe_result<T>(Json&); \
  template T result_from<T>(const Json&);

ONNXTUNE_RESULT(StoppedResult)
ONNXTUNE_RESULT(TuneResult)
ONNXTUNE_RESULT(TuneAllResult)
ONNXTUNE_RESULT(QuantizeResult)
ONNXTUNE_RESULT(ReportResult)
ONNXTUNE_RESULT(InspectResult)
ONNXTUNE_RESULT(CompatResult)
ONNXTUNE_RESULT(RunResult)
ONNXTUNE_RESULT(DiffResult)
ONNXTUNE_RESULT(MutateResult)
ONNXTUNE_RESULT(EvalResult)
ONNXTUNE_RESULT(ConvertResult)
template Json json_of(const results::Budget&);
template Json json_of(const TuneResult::Budget&);
template Json json_of(const results::Interface&);
template Json json_of(const results::Element&);
template Json json_of(const results::Scoring&);

}  // namespace onnxtune::reporting
