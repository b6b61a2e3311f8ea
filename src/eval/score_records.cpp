#include "eval/score_records.h"

#include "base/hash.h"

namespace onnxtune {
namespace {

template <typename... Fields>
Json write_fields(const std::tuple<Fields...>& fields) {
  return std::apply([](const auto&... field) { return Json::array({field...}); }, fields);
}

template <typename... Fields>
void read_fields(const Json& json, const std::tuple<Fields&...>& fields) {
  size_t index = 0;
  std::apply([&](auto&... field) { (json.at(index++).get_to(field), ...); }, fields);
}

auto answer_fields(auto& answer) {
  return std::tie(answer.agrees, answer.float_correct, answer.correct, answer.divergence,
                  answer.margin, answer.shift, answer.dissimilarity, answer.float_class,
                  answer.top_class, answer.is_copy);
}

auto output_fields(auto& output) {
  return std::tie(output.power.signal, output.power.noise, output.cosine, output.same_shape,
                  output.holds_answers);
}

auto own_fields(auto& own) { return std::tie(own.reference, own.value, own.span); }

auto tally_fields(auto& tally) {
  return std::tie(tally.samples, tally.reshaped, tally.answers, tally.flips, tally.float_correct,
                  tally.lost, tally.gained, tally.divergence, tally.dissimilarity,
                  tally.total_noise, tally.worst_noise, tally.cosine);
}

auto optional_tally_fields(auto& tally) {
  return std::array{&tally.worst_channel_noise, &tally.other_noise, &tally.changed_ids};
}

auto latency_fields(auto& latency) {
  return std::tie(latency.ratio, latency.low, latency.high, latency.float_seconds, latency.rounds);
}

}  // namespace

Record to_record(const Score& score) {
  Record record{Json::array({Json::array(), Json::array(), score.changed_ids, score.is_copy})};
  for (const Answer& answer : score.answers)
    record.fields[0].push_back(write_fields(answer_fields(answer)));
  for (const OutputScore& output : score.outputs) {
    record.fields[1].push_back(write_fields(output_fields(output)));
    std::vector<double> powers;
    for (const Power& power : output.channels)
      powers.insert(powers.end(), {power.signal, power.noise});
    record.tensors.push_back(vector_tensor(std::move(powers)));
  }
  if (score.own) record.fields.push_back(write_fields(own_fields(*score.own)));
  return record;
}

Score score_from(const Record& record) {
  Score score;
  for (const Json& fields : record.fields.at(0))
    read_fields(fields, answer_fields(score.answers.emplace_back()));
  for (const Json& fields : record.fields.at(1)) {
    const std::span<const double> powers = record.tensors.at(score.outputs.size()).values<double>();
    OutputScore& output = score.outputs.emplace_back();
    read_fields(fields, output_fields(output));
    for (size_t i = 0; i + 1 < powers.size(); i += 2)
      output.channels.push_back({powers[i], powers[i + 1]});
  }
  record.fields.at(2).get_to(score.changed_ids);
  score.is_copy = record.fields.at(3);
  if (record.fields.size() > 4) read_fields(record.fields[4], own_fields(score.own.emplace()));
  return score;
}

Json to_fields(const Tally& tally) {
  Json fields = Json::array({write_fields(tally_fields(tally))});
  for (const std::optional<double>* value : optional_tally_fields(tally))
    fields.push_back(*value ? Json(**value) : Json());
  return fields;
}

Tally tally_from(const Json& fields) {
  Tally tally;
  read_fields(fields.at(0), tally_fields(tally));
  size_t index = 0;
  for (std::optional<double>* value : optional_tally_fields(tally)) {
    if (const Json& field = fields.at(++index); !field.is_null()) *value = field.get<double>();
  }
  return tally;
}

Json to_fields(const Latency& latency) { return write_fields(latency_fields(latency)); }

Latency latency_from(const Json& fields) {
  Latency latency;
  read_fields(fields, latency_fields(latency));
  return latency;
}

std::string digest(std::span<const size_t> samples) {
  return hash_name(
      hash_bytes({reinterpret_cast<const char*>(samples.data()), samples.size_bytes()}));
}

}  // namespace onnxtune
