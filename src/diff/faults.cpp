#include "diff/faults.h"

#include "stats/spread.h"

namespace onnxtune::diffing {
namespace {

/// As noise ratios. A layer that was edited is blamed for less noise than one that is the same in
/// both models.
constexpr double kEditedNoise = 1e-10;
constexpr double kHalfNoise = 3e-5;
/// A quantized layer is at fault if its noise is 100 times the median, or is above kGrossNoise and
/// 10 times the median. It is let off if another layer has 10 times its noise. From kRuinedNoise
/// on, it is always at fault.
constexpr double kOutlierFactor = 100;
constexpr double kDwarfedFactor = 10;
constexpr double kRuinedNoise = 0.1;

bool is_converted(const Definition& definition) {
  return definition.rounds && !definition.identical;
}

/// Whether `chosen` is just one link and its neighbours, as when one node was quantized and not the
/// whole model.
bool is_one_place(std::span<const Link> links, const std::vector<size_t>& chosen) {
  std::vector<size_t> centres = links[chosen.front()].sources;
  centres.push_back(chosen.front());
  // Quantizing one node also rounds the result before it and the input after it.
  const auto near = [&](size_t link, size_t centre) {
    return link == centre || std::ranges::contains(links[link].sources, centre) ||
           std::ranges::contains(links[centre].sources, link);
  };
  if (chosen.size() > 1) centres.push_back(chosen[1]);
  return std::ranges::any_of(centres, [&](size_t centre) {
    return std::ranges::all_of(chosen, [&](size_t link) { return near(link, centre); });
  });
}

/// The faults of a quantized model: the `converted` layers whose noise is an outlier, and those of
/// `others`, which are not converted, whose noise is not negligible beside theirs.
std::vector<size_t> outliers(std::vector<size_t> converted, std::vector<size_t> others,
                             std::span<const OwnError> errors) {
  std::vector<double> noises;
  for (const size_t link : converted) noises.push_back(errors[link].pooled);
  const stats::Spread spread = stats::spread_of(noises);
  const double outlying = std::min(kOutlierFactor * spread.median,
                                   std::max(kDwarfedFactor * spread.median, kGrossNoise));
  const double bound = std::min(std::max(outlying, spread.max / kDwarfedFactor), kRuinedNoise);
  std::erase_if(converted, [&](size_t link) { return errors[link].pooled < bound; });
  std::erase_if(others,
                [&](size_t link) { return errors[link].pooled < spread.median / kDwarfedFactor; });
  others.append_range(converted);
  return others;
}

}  // namespace

OwnError worst_own_error(std::span<const LayerError> errors, std::span<const size_t> samples) {
  tasks::Difference total;
  for (const LayerError& error : errors) total += error.own;
  OwnError worst{.pooled = total.ratio(), .largest = total.largest, .sample = samples.front()};
  for (size_t i = 0; i < errors.size(); ++i) {
    tasks::Difference own = errors[i].own;
    own.power.signal = total.power.signal / static_cast<double>(errors.size());
    if (own.ratio() <= worst.noise) continue;
    worst.noise = own.ratio();
    worst.sample = samples[i];
  }
  return worst;
}

bool is_within_precision(const Definition& definition, double noise, double largest) {
  if (!definition.identical) return noise <= kEditedNoise;
  // A value that lies between two steps may be rounded to either.
  if (definition.scale > 0 && largest > 0 && largest < 1.5 * definition.scale && noise < 1)
    return true;
  return noise <= (definition.halves ? kHalfNoise : kFloatNoise);
}

std::vector<size_t> find_faults(std::span<const Link> links,
                                std::span<const Definition> definitions,
                                std::span<const OwnError> errors, std::optional<double> min_sqnr) {
  std::vector<size_t> faults;
  std::vector<size_t> converted;
  for (size_t link = 0; link < links.size(); ++link) {
    const OwnError& error = errors[link];
    if (min_sqnr ? stats::to_db(error.noise) >= *min_sqnr
                 : is_within_precision(definitions[link], error.noise, error.largest))
      continue;
    (!min_sqnr && is_converted(definitions[link]) ? converted : faults).push_back(link);
  }
  if (converted.empty()) return faults;
  const auto has_other_weights = [&](size_t link) {
    return definitions[link].weights.value_or(tasks::Difference()).ratio() > 0;
  };
  const bool one_place =
      std::ranges::count_if(converted, has_other_weights) < 2 && is_one_place(links, converted);
  if (one_place) {
    faults.append_range(converted);
  } else {
    faults = outliers(converted, faults, errors);
  }
  std::ranges::sort(faults);

  // If a result is rounded only because the next layer is quantized, blame that layer first.
  const auto cause = std::ranges::find_if(faults, has_other_weights);
  if (one_place && cause != faults.end() && is_converted(definitions[faults.front()]) &&
      std::ranges::contains(links[*cause].sources, faults.front()))
    std::rotate(faults.begin(), cause, cause + 1);
  return faults;
}

}  // namespace onnxtune::diffing
