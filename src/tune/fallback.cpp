#include "tune/fallback.h"

#include "eval/probes.h"
#include "quant/device.h"
#include "quant/lower.h"

namespace onnxtune {
namespace {

/// A layer that alone takes the model below this is ruining it: three such would be enough.
constexpr double kLayerDb = 25;
/// The whole is held above the limit, since new samples will differ.
constexpr double kWholeDb = kRuinedDb + 2;
/// A result is of no use with a quarter as much noise as signal, or half of its answers changed.
constexpr double kUselessDb = 6;
constexpr double kUselessChange = 0.5;
constexpr double kUselessMadeUpDb = 9;
/// Who gives no samples expects no long wait, and a few show which layers are worst.
constexpr size_t kMadeUpProbeSamples = 6;

bool is_below_8_bits(Format format) { return format == Format::kW6 || format == Format::kW4; }

Format safer_format(const Layer& layer, Format format) {
  for (const Format next : {Format::kW8, Format::kW16}) {
    const bool safer = next == Format::kW8
                           ? computes_in_integers({format}) || is_below_8_bits(format)
                           : format != Format::kW16;
    if (safer && layer.can_take(next)) return next;
  }
  return Format::kFp32;
}

void fall_back(Conversion& conversion, const Network& network, size_t layer, std::string reason) {
  const bool was_dynamic = conversion.plan[layer] == Format::kInt8Dynamic;
  conversion.plan[layer] = safer_format(network.layers[layer], conversion.plan[layer]);
  const size_t partner = network.layers[layer].partner.value_or(layer);
  if (was_dynamic && conversion.plan[partner] == Format::kInt8Dynamic)
    fall_back(conversion, network, partner, reason);
  if (!std::ranges::contains(conversion.fallbacks, layer, &Fallback::layer)) {
    conversion.fallbacks.push_back({layer, std::move(reason)});
  }
}

/// Sets the SQNR that each of `layers` leaves when it alone takes its format.
void probe_alone(const Workbench& bench, const Plan& plan, std::span<const size_t> layers,
                 std::span<const size_t> samples, std::vector<double>& decibels) {
  std::vector<Probe> probes;
  for (const size_t layer : layers) {
    probes.push_back({bench.network.first_change(layer, plan[layer]), [&bench, &plan, layer] {
                        return bench.build(bench.network.single_plan(layer, plan[layer]));
                      }});
  }
  bench.context.executor.begin_stage("probing layers", probes.size());
  const std::vector<Tally> tallies = run_probes(bench.network.model, probes, samples,
                                                bench.evaluator, bench.analyser, bench.context);
  for (size_t i = 0; i < layers.size(); ++i)
    decibels[layers[i]] = to_db(tallies[i].guarded_noise());
}

double whole_db(const Workbench& bench, const Plan& plan, std::span<const size_t> samples) {
  bench.context.executor.begin_stage("checking the model", samples.size());
  return to_db(tally(bench.score(plan, samples)).guarded_noise());
}

}  // namespace

Conversion convert_all(const Network& network, const Encodings& encodings, Format format) {
  Conversion conversion{.plan = Plan(network.layers.size(), format)};
  for (size_t i = 0; i < network.layers.size(); ++i) {
    const Layer& layer = network.layers[i];
    if (conversion.plan[i] == format && !layer.can_take(format)) {
      const bool stays_float =
          safer_format(layer, format) == Format::kFp32 && network.target->has(Format::kW16);
      fall_back(conversion, network, i, layer.obstacles[stays_float ? Format::kW16 : format]);
    }
    // A weight-only format that saves no bytes buys nothing.
    Format& chosen = conversion.plan[i];
    if (!computes_in_integers({chosen}) && chosen != Format::kFp16 &&
        layer_bytes(network, encodings, i, chosen) >= layer.weight.bytes().size()) {
      chosen = Format::kFp32;
    }
  }
  conversion.plan = settled(network, conversion.plan);
  return conversion;
}

void rescue(Conversion& conversion, const Workbench& bench, std::span<const size_t> samples,
            bool made_up) {
  Plan& plan = conversion.plan;
  samples = bench.for_probes(samples);
  // Who asks for fewer than 8 bits, or for a device with no floats, expects more error.
  const bool is_coarse =
      std::ranges::any_of(plan, is_below_8_bits) || bench.network.target->is_integer_only();
  const double allowance = is_coarse ? 10 : 0;
  double whole = whole_db(bench, plan, samples);
  if (whole >= kLayerDb - allowance) return;

  const std::string_view source = made_up ? " on made-up samples" : "";
  const auto probed =
      samples.first(made_up ? std::min(samples.size(), kMadeUpProbeSamples) : samples.size());
  const auto converted = [&] {
    std::vector<size_t> layers;
    for (size_t i = 0; i < plan.size(); ++i) {
      if (plan[i] != Format::kFp32) layers.push_back(i);
    }
    return layers;
  };
  std::vector<double> alone(plan.size(), kExactDb);
  for (std::vector<size_t> changed = converted(); !changed.empty();) {
    probe_alone(bench, plan, changed, probed, alone);
    changed = converted();
    std::ranges::stable_sort(changed, {}, [&](size_t layer) { return alone[layer]; });
    size_t count =
        std::ranges::count_if(changed, [&](size_t i) { return alone[i] < kLayerDb - allowance; });
    const bool alone_to_blame = count > 0;
    if (!alone_to_blame && whole < kWholeDb - allowance) count = (changed.size() + 15) / 16;
    changed.resize(count);

    for (const size_t layer : changed) {
      const std::string_view format = to_string(plan[layer]);
      fall_back(
          conversion, bench.network, layer,
          alone_to_blame
              ? text("{} there alone leaves {:.0f} dB{}", format, alone[layer], source)
              : text("the model had {:.0f} dB{}, and {} cost most there", whole, source, format));
    }
    plan = settled(bench.network, plan);
    if (!changed.empty()) whole = whole_db(bench, plan, samples);
  }
}

std::string describe_ruin(const Tally& total, bool made_up) {
  const auto percent = [](double share) { return 100 * (1 - share); };
  if (total.changed_ids.value_or(0) > kUselessChange)
    return text("keeps {:.0f}% of its integer outputs", percent(total.changed_ids.value_or(0)));
  const double flips =
      total.answers > 0 ? static_cast<double>(total.flips) / static_cast<double>(total.answers) : 0;
  // A row of numbers need not be class scores, so changed answers alone do not condemn it. On
  // made-up samples, most answers are close calls, and only the noise tells.
  if (!made_up && flips > kUselessChange && to_db(total.worst_noise) < kRuinedDb)
    return text("keeps {:.0f}% of the answers", percent(flips));
  // Class scores that keep most answers are of use, however noisy.
  const double decibels = to_db(
      made_up ? total.worst_noise : std::min(total.worst_noise, total.other_noise.value_or(0)));
  if (decibels >= (made_up ? kUselessMadeUpDb : kUselessDb)) return {};
  return text("keeps {:.0f} dB", decibels);
}

}  // namespace onnxtune
