#include "formats/cached_encode.h"

#include "base/hash.h"
#include "exec/executor.h"
#include "exec/journal.h"
#include "exec/team.h"
#include "graph/save.h"
#include "quant/regions.h"

namespace onnxtune::formats {
namespace {

/// Of all that calibration depends on, beside what the whole journal is for.
std::string calibration_name(const quant::Network& network,
                             const quant::CalibrationOptions& options) {
  uint64_t hash = hash_bytes(to_string(options.method), hash_bytes(fingerprint(network.model)));
  for (const std::string& tensor : options.tensors) hash = hash_bytes(tensor, hash);
  for (const quant::Layer& layer : network.layers) hash = hash_bytes(layer.id, hash);
  return hash_name(hash);
}

Json ranges_fields(const quant::Statistics& statistics) {
  Json params = Json::array();
  for (const auto* all : {&statistics.params, &statistics.wide_params}) {
    for (const auto& [name, entry] : *all)
      params.push_back(Json::array({name, entry.scale, entry.zero_point, entry.bits}));
  }
  Json gains = Json::array();
  for (const auto& [name, own] : statistics.gains)
    gains.push_back(Json::array({name, own.shape(), exec::copied<float>(own)}));
  return {{"params", params},
          {"gains", gains},
          {"multiplies", statistics.workload.multiplies},
          {"values", statistics.workload.values},
          {"dead", statistics.dead}};
}

quant::Statistics ranges_from(const Json& fields, const quant::Network& network) {
  quant::Statistics statistics = no_statistics(network);
  for (const Json& entry : fields.at("params")) {
    auto& all = entry.at(3) == quant::kWideBits ? statistics.wide_params : statistics.params;
    all[entry.at(0)] = {entry.at(1), entry.at(2), entry.at(3)};
  }
  for (const Json& entry : fields.at("gains"))
    statistics.gains[entry.at(0)] = {entry.at(1).get<Shape>(),
                                     entry.at(2).get<std::vector<float>>()};
  fields.at("multiplies").get_to(statistics.workload.multiplies);
  fields.at("values").get_to(statistics.workload.values);
  fields.at("dead").get_to(statistics.dead);
  return statistics;
}

exec::Record encoded_record(const EncodedLayer& layer) {
  const quant::RoundedWeight& weight = layer.weight;
  exec::Record record{
      Json::array({weight.cost, layer.input_cost, layer.scale_step}),
      {weight.codes, exec::borrowed(weight.scales), exec::borrowed(layer.centre_product),
       exec::borrowed(layer.smoothing), exec::borrowed(layer.centre), exec::borrowed(layer.gains)}};
  if (layer.scale_codes.defined()) record.tensors.push_back(layer.scale_codes);
  return record;
}

EncodedLayer encoded_from(const exec::Record& record) {
  const Tensors& parts = record.tensors;
  return {.weight = {parts.at(0), exec::copied<float>(parts.at(1)), record.fields.at(0)},
          .scale_codes = parts.size() > 6 ? parts[6] : Tensor(),
          .scale_step = record.fields.at(2),
          .smoothing = exec::copied<float>(parts.at(3)),
          .gains = exec::copied<float>(parts.at(5)),
          .input_cost = record.fields.at(1),
          .centre = exec::copied<float>(parts.at(4)),
          .centre_product = exec::copied<float>(parts.at(2))};
}

class EncodingJournal {
 public:
  EncodingJournal(const quant::Network& network, const quant::CalibrationOptions& options,
                  exec::Executor& executor)
      : journal_(&executor.journal()),
        name_(executor.uses_keys() ? calibration_name(network, options) : "") {}

  /// The ranges, and the Hessians of the layers that are still to be rounded; if all are there.
  std::optional<quant::Statistics> stored_statistics(const quant::Network& network,
                                                     const SearchSpace& space,
                                                     bool needs_ranges) const {
    std::optional<exec::Record> ranges = journal_->find("ranges/" + name_);
    if (!ranges && !needs_ranges) ranges = journal_->find("workload/" + name_);
    if (!ranges) return std::nullopt;
    quant::Statistics statistics = ranges_from(ranges->fields, network);
    for (size_t i = 0; i < network.layers.size(); ++i) {
      const quant::Layer& layer = network.layers[i];
      const auto is_stored = [&](Format format) { return journal_->has(weight_key(i, format)); };
      if (std::ranges::all_of(formats_to_encode(space, i), is_stored)) continue;
      const std::optional<exec::Record> hessian = journal_->find(hessian_key(i));
      if (!hessian) return std::nullopt;
      if (!hessian->tensors.empty()) statistics.hessians[i].emplace(layer.layout, *hessian);
    }
    return statistics;
  }

  void store_ranges(const quant::Statistics& statistics, bool with_ranges) {
    journal_->put((with_ranges ? "ranges/" : "workload/") + name_, {ranges_fields(statistics)});
  }

  /// Hessians that are spread over ranks are not kept.
  void store(const quant::Statistics& statistics, bool with_ranges, const exec::Team& team) {
    store_ranges(statistics, with_ranges);
    for (size_t i = 0; i < statistics.hessians.size() && team.size() == 1 && journal_->enabled();
         ++i) {
      const std::optional<quant::Hessian>& hessian = statistics.hessians[i];
      if (!journal_->has(hessian_key(i)))
        journal_->put(hessian_key(i), hessian ? hessian->record() : exec::Record());
    }
  }

  EncodedLayer remember(size_t layer, Format format, const std::function<EncodedLayer()>& round) {
    if (const auto known = journal_->find(weight_key(layer, format))) return encoded_from(*known);
    EncodedLayer encoded = round();
    journal_->put(weight_key(layer, format), encoded_record(encoded));
    return encoded;
  }

  /// Gives every rank, and the journal, the layers that other ranks rounded.
  void share(Encodings& encodings, const quant::Network& network, const SearchSpace& space,
             std::span<const size_t> holders, exec::Executor& executor) {
    std::vector<std::pair<size_t, Format>> items;
    std::vector<size_t> ranks;
    for (size_t layer = 0; layer < holders.size(); ++layer) {
      for (const Format format : formats_to_encode(space, layer)) {
        items.emplace_back(layer, format);
        ranks.push_back(holders[layer]);
      }
    }
    const bool large = is_heavy(network.model);
    const auto send = [&](size_t i) {
      return encoded_record(encodings.of(items[i].first, items[i].second));
    };
    const auto take = [&](size_t i, const exec::Record& record) {
      const auto [layer, format] = items[i];
      if (ranks[i] == executor.team().rank()) return;
      journal_->put(weight_key(layer, format), record);
      EncodedLayer& encoded = encodings.layers[layer][format].emplace(encoded_from(record));
      if (large) page_out(encoded);
    };
    executor.map({.name = "weights of " + name_,
                  .items = ranks,
                  .compute = send,
                  .take = take,
                  .pinned = true,
                  .counts_steps = false,
                  .round = large ? 1U : 16U});
  }

 private:
  std::string hessian_key(size_t layer) const {
    return text("{}{}/{}", kHessianPrefix, name_, layer);
  }
  std::string weight_key(size_t layer, Format format) const {
    return text("codes/{}/{}/{}", name_, layer, to_string(format));
  }

  exec::Journal* journal_;
  std::string name_;
};

}  // namespace

Encodings calibrate_and_encode(const quant::Network& network, const SearchSpace& space,
                               const data::Dataset& data, const quant::CalibrationOptions& options,
                               const engine::Engine& engine, exec::Executor& executor,
                               exec::Warnings& warnings) {
  EncodingJournal cache(network, options, executor);
  std::optional<quant::Statistics> statistics =
      cache.stored_statistics(network, space, options.ranges);
  exec::Team& team = executor.team();
  const Json stored =
      team.from_leader("ranges", [&] { return statistics ? ranges_fields(*statistics) : Json(); });
  if (!stored.is_null() && !statistics) statistics = ranges_from(stored, network);
  const EncodingCache remember = std::bind_front(&EncodingJournal::remember, &cache);
  if (!statistics && network.generates) {
    Encodings encodings{.layers = decltype(encodings.layers)(network.layers.size())};
    const auto round = [&] {
      encodings = encode_by_segment(network, space, data, engine, executor, remember);
      return ranges_fields({.workload = encodings.workload});
    };
    statistics = ranges_from(team.from_leader("segments", round), network);
    encodings.workload = statistics->workload;
    cache.store_ranges(*statistics, options.ranges);
    if (team.size() > 1) cache.share(encodings, network, space, statistics->holders, executor);
    return encodings;
  }
  if (!statistics) {
    statistics = calibrate(network, data, engine, executor, options);
    cache.store(*statistics, options.ranges, team);
  }
  warn_of_dead_tensors(*statistics, warnings);
  const std::vector<size_t> holders = statistics->holders;
  statistics->own_rank = team.rank();
  Encodings encodings = encode(network, space, std::move(*statistics), executor, remember);
  if (team.size() > 1) cache.share(encodings, network, space, holders, executor);
  return encodings;
}

}  // namespace onnxtune::formats
