#include "quant/prepare.h"

#include "base/hash.h"
#include "exec/context.h"
#include "graph/save.h"
#include "quant/regions.h"

namespace onnxtune {
namespace {

/// Of all that calibration depends on, beside what the whole journal is for.
std::string calibration_name(const Network& network, Calibration method) {
  uint64_t hash = hash_bytes(to_string(method), hash_bytes(fingerprint(network.model)));
  for (const std::string& tensor : quantizable_tensors(network)) hash = hash_bytes(tensor, hash);
  for (const Layer& layer : network.layers) hash = hash_bytes(layer.id, hash);
  return hash_name(hash);
}

Json ranges_fields(const Statistics& statistics) {
  Json grids = Json::array();
  for (const auto& [name, grid] : statistics.grids)
    grids.push_back(Json::array({name, grid.scale, grid.zero_point}));
  return {{"grids", grids},
          {"multiplies", statistics.workload.multiplies},
          {"values", statistics.workload.values},
          {"dead", statistics.dead}};
}

Statistics ranges_from(const Json& fields, const Network& network) {
  Statistics statistics = no_statistics(network);
  for (const Json& grid : fields.at("grids"))
    statistics.grids[grid.at(0)] = {grid.at(1), grid.at(2)};
  fields.at("multiplies").get_to(statistics.workload.multiplies);
  fields.at("values").get_to(statistics.workload.values);
  fields.at("dead").get_to(statistics.dead);
  return statistics;
}

Record encoded_record(const EncodedLayer& layer) {
  const RoundedWeight& weight = layer.weight;
  Record record{
      {{"block", weight.block}, {"cost", weight.cost}},
      {weight.codes, borrowed(weight.scales), borrowed(layer.bias), borrowed(layer.smoothing)}};
  if (weight.low_bits.defined()) record.tensors.push_back(weight.low_bits);
  return record;
}

EncodedLayer encoded_from(const Record& record) {
  const Tensors& parts = record.tensors;
  return {{parts.at(0), copied<float>(parts.at(1)), record.fields.at("block"),
           record.fields.at("cost"), parts.size() > 4 ? parts[4] : Tensor()},
          copied<float>(parts.at(2)),
          copied<float>(parts.at(3))};
}

class Preparation {
 public:
  Preparation(const Network& network, Calibration method, Journal& journal)
      : journal_(&journal), name_(calibration_name(network, method)) {}

  /// The ranges, and the moments of the layers that are still to be rounded; if all are there.
  std::optional<Statistics> stored_statistics(const Network& restricted) const {
    std::optional<Record> ranges = journal_->find("ranges/" + name_);
    if (!ranges && !restricted.any_can_take(Format::kInt8))
      ranges = journal_->find("workload/" + name_);
    if (!ranges) return std::nullopt;
    Statistics statistics = ranges_from(ranges->fields, restricted);
    for (size_t i = 0; i < restricted.layers.size(); ++i) {
      const Layer& layer = restricted.layers[i];
      const auto is_stored = [&](Format format) { return journal_->has(weight_key(i, format)); };
      if (std::ranges::all_of(formats_to_encode(layer), is_stored)) continue;
      const std::optional<Record> moments = journal_->find(moments_key(i));
      if (!moments) return std::nullopt;
      if (!moments->tensors.empty()) statistics.moments[i].emplace(layer.layout, *moments);
    }
    return statistics;
  }

  /// Moments that are spread over ranks are not kept.
  void store(const Statistics& statistics, bool with_ranges, const Team& team) {
    journal_->put((with_ranges ? "ranges/" : "workload/") + name_, {ranges_fields(statistics)});
    for (size_t i = 0; i < statistics.moments.size() && team.size() == 1; ++i) {
      const std::optional<Hessian>& moments = statistics.moments[i];
      if (!journal_->has(moments_key(i)))
        journal_->put(moments_key(i), moments ? moments->record() : Record());
    }
  }

  EncodedLayer remember(size_t layer, Format format, const std::function<EncodedLayer()>& round) {
    if (const auto known = journal_->find(weight_key(layer, format))) return encoded_from(*known);
    EncodedLayer encoded = round();
    journal_->put(weight_key(layer, format), encoded_record(encoded));
    return encoded;
  }

  /// Gives every rank, and the journal, the layers that other ranks rounded.
  void share(Encodings& encodings, const Network& network, std::span<const size_t> holders,
             Context& context) {
    std::vector<std::pair<size_t, Format>> items;
    std::vector<size_t> homes;
    for (size_t layer = 0; layer < holders.size(); ++layer) {
      for (const Format format : formats_to_encode(network.layers[layer])) {
        items.emplace_back(layer, format);
        homes.push_back(holders[layer]);
      }
    }
    const bool large = is_large(network.model);
    const auto send = [&](size_t i) {
      return encoded_record(encodings.of(items[i].first, items[i].second));
    };
    const auto take = [&](size_t i, const Record& record) {
      const auto [layer, format] = items[i];
      if (homes[i] == context.executor.team().rank()) return;
      journal_->put(weight_key(layer, format), record);
      RoundedWeight& weight = encodings.layers[layer][format].emplace(encoded_from(record)).weight;
      if (large) page_out(weight);
    };
    context.executor.map({.name = "weights of " + name_,
                          .items = homes,
                          .compute = send,
                          .take = take,
                          .pinned = true,
                          .counts_steps = false,
                          .round = large ? 1U : 16U});
  }

 private:
  std::string moments_key(size_t layer) const {
    return text("{}{}/{}", kMomentsPrefix, name_, layer);
  }
  std::string weight_key(size_t layer, Format format) const {
    return text("weight/{}/{}/{}", name_, layer, to_string(format));
  }

  Journal* journal_;
  std::string name_;
};

}  // namespace

Encodings prepare(const Network& unrestricted, const Network& restricted, const Dataset& data,
                  Calibration method, const Engine& engine, Context& context) {
  Preparation preparation(unrestricted, method, context.executor.journal());
  std::optional<Statistics> statistics = preparation.stored_statistics(restricted);
  Team& team = context.executor.team();
  const Json stored =
      team.from_leader("ranges", [&] { return statistics ? ranges_fields(*statistics) : Json(); });
  if (!stored.is_null() && !statistics) statistics = ranges_from(stored, restricted);
  if (statistics) {
    warn_of_dead_tensors(*statistics, context);
  } else {
    const bool ranges = restricted.any_can_take(Format::kInt8);
    statistics =
        calibrate(unrestricted, data, engine, context, {.method = method, .ranges = ranges});
    preparation.store(*statistics, ranges, team);
  }
  const std::vector<size_t> holders = statistics->holders;
  Encodings encodings = encode(restricted, std::move(*statistics), context,
                               std::bind_front(&Preparation::remember, &preparation));
  if (team.size() > 1) preparation.share(encodings, restricted, holders, context);
  return encodings;
}

}  // namespace onnxtune
