#include "api/evidence.h"

#include <set>

#include "base/own_arrays.h"
#include "data/random_feed.h"

namespace onnxtune {
namespace {

constexpr size_t kMadeUpForEach = 24;

Samples or_calibration(const Samples& samples, const Splits& splits) {
  if (splits.calibration.empty())
    throw input_error("every sample is held out, so none is left to calibrate on");
  return samples.empty() ? splits.calibration : samples;
}

DataSource lifelike_samples(std::span<const ValueInfo> inputs, size_t first, size_t count) {
  return {.size = count, .read = [inputs, first](size_t index) {
            return to_arrays(inputs, lifelike_feed(inputs, first + index));
          }};
}

}  // namespace

Evidence::Evidence(const DataOptions& options, const Subject& subject, const Session& float_session,
                   Context& context)
    : data(options, subject.inputs(), context),
      for_fallbacks(or_calibration(data.splits().search, data.splits())),
      for_result(or_calibration(data.splits().held_out, data.splits())),
      evaluator(subject.evaluator(float_session, data, scored())) {
  if (!evaluator.label_problem().empty())
    context.warn("the labels are not used: " + evaluator.label_problem());
}

Samples Evidence::scored() const {
  std::set<size_t> all(for_fallbacks.begin(), for_fallbacks.end());
  all.insert(for_result.begin(), for_result.end());
  return {all.begin(), all.end()};
}

std::unique_ptr<Evidence> made_up_evidence(const Subject& subject, const Session& float_session,
                                           Context& context) {
  const std::span<const ValueInfo> inputs = subject.inputs();
  const DataOptions options{.source = lifelike_samples(inputs, 1, kMadeUpForEach),
                            .calibration_data = lifelike_samples(inputs, 0, 1),
                            .holdout_data = lifelike_samples(inputs, 1000, kMadeUpForEach),
                            .independent = true};
  // What is wrong with these samples is nothing that the user can mend.
  const Context::Silence silence(context);
  try {
    auto evidence = std::make_unique<Evidence>(options, subject, float_session, context);
    const auto few = std::span(evidence->for_result).first(1);
    if (to_db(tally(evidence->evaluator.score(float_session, few)).worst_noise) >= kDefaultSqnr)
      return evidence;
  } catch (const Error&) {
    return nullptr;  // Many models only take inputs that make sense.
  }
  return nullptr;
}

}  // namespace onnxtune
