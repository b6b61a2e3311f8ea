#include "report/json/stored_run.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "report/json/result_json.h"

namespace onnxtune::reporting {
namespace {

bool is_seqto(const Json& json) {
  return json.contains("dissimilarities") && json.contains("size");
}

/// SeQTO writes sizes as "13.32 MB", in powers of 1,024.
double seqto_bytes(const std::string& size) {
  constexpr std::array<std::string_view, 4> kUnits{"B", "KB", "MB", "GB"};
  const size_t space = std::min(size.find(' '), size.size());
  const auto number = parse_number<double>(std::string_view(size).substr(0, space));
  const auto* unit = std::ranges::find(kUnits, trim(std::string_view(size).substr(space)));
  if (!number || unit == kUnits.end())
    throw input_error("has the size '{}', which is not like '3.43 MB'", size);
  return *number * std::pow(1024, unit - kUnits.begin());
}

RunView view_seqto(const Json& json, const fs::path& source) {
  RunView run{.name = as_stored(source.stem())};
  // Its files begin with the model's SHA-256.
  if (run.name.find('_') == 64 && run.name.size() > 65) run.name.erase(0, 65);
  run.float_bytes = seqto_bytes(json.at("size").at("original"));
  const Json& errors = json.at("dissimilarities");
  const Json& sizes = json.at("size").at("quantized");
  const Json seconds = json.value("/benchmarks/quantized"_json_pointer, Json::array());
  const double float_seconds = json.value("/benchmarks/original"_json_pointer, 0.0);
  if (sizes.size() != errors.size() || (!seconds.empty() && seconds.size() != errors.size())) {
    throw input_error("lists {} dissimilarities, {} sizes and {} times", errors.size(),
                      sizes.size(), seconds.size());
  }
  if (float_seconds > 0) run.float_ms = float_seconds * 1000;
  for (size_t i = 0; i < errors.size(); ++i) {
    PointView& point =
        run.points.emplace_back(errors.at(i), errors.at(i), seqto_bytes(sizes.at(i)));
    point.step = i;
    if (run.float_ms && !seconds.empty())
      point.latency = point.compared_latency = seconds.at(i).get<double>() / float_seconds;
  }
  return run;
}

}  // namespace

bool is_run(const Json& json) {
  return is_seqto(json) || (json.contains("format") && json.at("format") == kRunDocument.format);
}

RunView view_run(const Json& json, const fs::path& source, std::vector<Objective> objectives) {
  if (!is_run(json)) throw input_error("is neither a run.json nor a result file of SeQTO");
  if (!is_seqto(json)) return view_run(result_from<TuneResult>(json), std::move(objectives));
  return with_front(read_whole_run([&] { return view_seqto(json, source); }),
                    std::move(objectives));
}

}  // namespace onnxtune::reporting
