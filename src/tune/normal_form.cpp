#include "tune/normal_form.h"

#include <algorithm>

#include "tasks/signals.h"

namespace onnxtune {
namespace {

constexpr size_t kCheckedSamples = 4;
/// Reordered float arithmetic stays well above this.
constexpr double kSameDb = 60;

std::vector<Tensors> results_of(const FloatModel& source, const Session& session,
                                const std::vector<Tensors>& feeds) {
  std::vector<Tensors> results;
  for (const Tensors& feed : feeds) {
    Tensors& kept = results.emplace_back();
    for (const Tensor& output : source.driver().run(session, feed))
      kept.push_back(output.detached());
  }
  return results;
}

double worst_db(const std::vector<Tensors>& expected, const std::vector<Tensors>& actual) {
  double worst = 0;
  for (size_t output = 0; output < expected.front().size(); ++output) {
    if (!is_floating(expected.front()[output].type())) continue;
    Power power;
    for (size_t i = 0; i < expected.size(); ++i)
      power += compare_signal({}, expected[i].at(output), actual[i].at(output)).power;
    worst = std::max(worst, power.ratio());
  }
  return to_db(worst);
}

}  // namespace

Model checked_normal_form(const FloatModel& source, const Dataset* data, const Engine& engine,
                          Warnings& warnings) {
  std::vector<Tensors> feeds = data ? std::vector<Tensors>() : source.made_up_feeds();
  for (size_t i = 0; data && i < std::min(kCheckedSamples, data->splits().calibration.size());
       ++i) {
    feeds.push_back(data->feed(data->splits().calibration[i]));
  }
  if (feeds.empty()) return source.normalized();

  auto original = source.load(engine, 1);
  const std::vector<Tensors> expected = results_of(source, *original, feeds);
  const double repeated = worst_db(expected, results_of(source, *original, feeds));
  original.reset();
  if (repeated < kExactDb) {
    warnings.warn(
        text("{} is not deterministic: it matches itself to {:.0f} dB", source.name(), repeated));
  }
  std::string problem;
  try {
    Model model = source.normalized();
    const double kept = worst_db(expected, results_of(source, *engine.load(model, 1), feeds));
    if (kept >= std::min(kSameDb, repeated - 6)) return model;
    problem = text("its results changed ({:.0f} dB)", kept);
  } catch (const Error& error) {
    problem = error.what();
  }
  warnings.warn(
      text("{} is used as it is, since simplifying it failed: {}", source.name(), problem));
  Model model = source.tidied();
  lift_constants(model.graph);
  return model;
}

}  // namespace onnxtune
