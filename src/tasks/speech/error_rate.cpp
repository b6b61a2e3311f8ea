// Word and character error rates.

#include <algorithm>
#include <cmath>
#include <utility>

#include "tasks/set_metric.h"
#include "tasks/speech/transcript.h"

namespace onnxtune::tasks {
namespace {

/// Of the words that a model changes, at least this share is taken to be a net loss.
constexpr double kLeastNetErrors = 0.2;
constexpr double kErrorsPerNat = 0.2;

enum class TextUnit : std::uint8_t { kWord, kCharacter };

/// The tables of a sample, each with a row for each TextUnit. Only some have the second.
enum class Against : std::uint8_t { kReference, kTranscript };

struct TextErrors {
  double length = 0;  ///< Of the text that is taken to be right.
  double reference = 0;
  double model = 0;
};

std::vector<TextErrors> count_text_errors(const std::string& right, const std::string& reference,
                                          const std::string& model) {
  std::vector<TextErrors> rows;
  for (const auto split : {transcript_words, transcript_characters}) {
    const std::vector<std::string_view> units = split(right);
    rows.push_back({static_cast<double>(units.size()),
                    static_cast<double>(edit_distance(units, split(reference))),
                    static_cast<double>(edit_distance(units, split(model)))});
  }
  return rows;
}

bool has_transcript(const Stats* sample) { return sample->tables.size() > 1; }

Against basis_of(StatsList stats) {
  return std::ranges::any_of(stats, has_transcript) ? Against::kTranscript : Against::kReference;
}

/// Where some samples have transcripts, the others do not count.
std::vector<const Stats*> counted_clips(StatsList stats) {
  std::vector<const Stats*> clips(stats.begin(), stats.end());
  if (basis_of(stats) == Against::kTranscript) std::erase_if(clips, std::not_fn(has_transcript));
  return clips;
}

/// Its figure is minus the rate, so that a drop is a rise in errors.
class ErrorRateRise : public SetMetric {
 public:
  ErrorRateRise(const std::string& name, const std::string& label, TextUnit unit)
      : SetMetric(name, label, "rise"), unit_(unit) {}

  bool applies(const Task& task) const override { return static_cast<bool>(task.transcribe); }
  std::string_view statistic() const override { return "text errors"; }

  Stats observe(const Observation& seen) const override {
    const std::string reference = normalize_transcript(seen.task.transcribe(seen.reference));
    const std::string model = normalize_transcript(seen.task.transcribe(seen.outputs));
    Stats stats = Stats().add(count_text_errors(reference, reference, model));
    const auto said = seen.example.truth.find(data::kTranscriptField);
    if (seen.task.labelled && said != seen.example.truth.end()) {
      stats.add(
          count_text_errors(normalize_transcript(strings_of(said->second)[0]), reference, model));
    }
    return stats;
  }

  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    return SetMetric::interval(counted_clips(stats), confidence);
  }

  std::map<std::string, double> details(StatsList stats) const override {
    if (basis_of(stats) == Against::kReference) return {};
    return {{info().drop_in, -plain_figure(stats, Side::kModel)},
            {"reference_" + info().drop_in, -plain_figure(stats, Side::kReference)}};
  }

  std::optional<stats::Interval> own_figure(StatsList stats, double confidence) const override {
    if (basis_of(stats) == Against::kReference) return std::nullopt;
    const std::vector<const Stats*> clips = counted_clips(stats);
    const stats::Interval minus = resampled_figure(clips).interval(confidence);
    const double rate = -minus.estimate;
    const double unseen = stats::unseen_rate(static_cast<double>(clips.size()), confidence);
    return stats::Interval{rate, std::max(0.0, -minus.high), std::max(-minus.low, rate + unseen)};
  }

  double least_loss(double divergence) const override {
    return divergence * (unit_ == TextUnit::kWord ? kErrorsPerNat : kErrorsPerNat / 2);
  }

  /// A ruined clip has every word wrong.
  std::optional<double> span(StatsList /*stats*/) const override { return 1; }

  double forecast(StatsList stats, const Outlook& outlook) const override {
    const std::vector<const Stats*> clips = counted_clips(stats);
    Outlook fewer = outlook;
    fewer.held_out = std::max<size_t>(1, outlook.held_out * clips.size() / stats.size());
    return SetMetric::forecast(clips, fewer);
  }

 private:
  /// All are 0 for a sample that lacks that table.
  TextErrors errors_in(const Stats& sample, Against basis) const {
    const size_t table = std::to_underlying(basis);
    if (table >= sample.tables.size()) return {};
    return sample.rows<TextErrors>(table)[std::to_underlying(unit_)];
  }

  Figure minus_rate(StatsList stats, Side side, Against basis) const {
    std::vector<TextErrors> rows;
    for (const Stats* sample : stats) rows.push_back(errors_in(*sample, basis));
    return [rows = std::move(rows), side](stats::Weights weights) {
      double errors = 0;
      double length = 0;
      for (size_t i = 0; i < rows.size(); ++i) {
        errors += weights[i] * (side == Side::kModel ? rows[i].model : rows[i].reference);
        length += weights[i] * rows[i].length;
      }
      return -errors / std::max(length, 1.0);
    };
  }

  Figure figure_of(StatsList stats, Side side) const override {
    return minus_rate(stats, side, basis_of(stats));
  }

  /// Small changes fall on words that were in doubt, and mend nearly as many as they break. Large
  /// ones are all loss. Adding them to the reference's errors as noises add does both.
  std::optional<double> likely_loss(StatsList stats) const override {
    const double changed = -minus_rate(stats, Side::kModel,
                                       Against::kReference)(std::vector<uint32_t>(stats.size(), 1));
    const double before = -plain_figure(stats, Side::kReference);
    return std::max(std::hypot(before, changed) - before, kLeastNetErrors * changed);
  }

  /// A few words.
  double least_chance(StatsList stats) const override {
    const Against basis = basis_of(stats);
    double length = 0;
    for (const Stats* sample : stats) length += errors_in(*sample, basis).length;
    return 2 / std::max(length, 1.0);
  }

  TextUnit unit_;
};

struct WerRise : ErrorRateRise {
  WerRise() : ErrorRateRise("wer", "WER", TextUnit::kWord) {}
};

struct CerRise : ErrorRateRise {
  CerRise() : ErrorRateRise("cer", "CER", TextUnit::kCharacter) {}
};

const Metrics::Add<WerRise> wer_metric(MetricId::kWerDrop);
const Metrics::Add<CerRise> cer_metric(MetricId::kCerDrop);

}  // namespace
}  // namespace onnxtune::tasks
