#include "api/split_folder.h"

#include "base/option_id.h"
#include "base/value_json.h"
#include "graph/pending_model.h"
#include "report/fields.h"
#include "target/parts.h"

namespace onnxtune {
namespace {

constexpr std::string_view kSegmentsFormat = "onnxtune-segments";
constexpr int kSegmentsVersion = 1;

}  // namespace

SplitFolder::SplitFolder(const fs::path& path, std::vector<fs::path> inputs, bool external_data,
                         bool overwrite)
    : folder_({.path = path,
               .record_file = "segments.json",
               .format = kSegmentsFormat,
               .version = kSegmentsVersion,
               .identity = Json::object(),
               .inputs = std::move(inputs),
               .overwrite = overwrite,
               .option = OptionId("split")},
              context_),
      external_data_(external_data),
      record_(new_record(kSegmentsFormat, kSegmentsVersion)) {
  record_["models"] = Json::array();
}

void SplitFolder::add(const fs::path& whole, const fs::path& subfolder, const Model& quantized,
                      const Network& network, const Partition& placed) {
  const std::vector<PartModel> models =
      split_model(quantized, network.device->model, *network.target, placed);
  // Sorted by name, the files are in the order in which they run.
  const size_t digits = std::max<size_t>(2, std::to_string(models.size()).size());
  Json parts = Json::array();
  for (const auto& [model, segment] : models) {
    const char* side = segment ? "device" : "host";
    const fs::path name = subfolder / text("{:0{}}_{}.onnx", parts.size() + 1, digits, side);
    folder_.check_free(name);
    PendingModel(model, folder_.staging() / name, external_data_).commit();
    about(name.string(), [&] { stock_engine()->load(folder_.staging() / name, 1); });
    parts.push_back({{"file", name.string()},
                     {"runs_on", side},
                     {"segment", or_null(segment)},
                     {"inputs", values_json(model.graph.inputs)},
                     {"outputs", values_json(model.graph.outputs)}});
  }
  record_["models"].push_back(
      {{"whole", whole.string()}, {"target", network.target->name}, {"parts", parts}});
}

void SplitFolder::commit() { folder_.commit(record_, {}); }

}  // namespace onnxtune
