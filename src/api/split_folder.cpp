#include "api/split_folder.h"

#include "base/option_id.h"
#include "base/value_json.h"
#include "engine/engine.h"
#include "graph/pending_model.h"
#include "onnxtune/onnxtune.h"
#include "target/parts.h"

namespace onnxtune::api {
namespace {

constexpr reporting::Document kSegmentsDocument{"segments.json", "onnxtune-segments"};

}  // namespace

SplitFolder::SplitFolder(const fs::path& path, std::vector<fs::path> inputs, bool external_data,
                         bool overwrite)
    : folder_({.path = path,
               .record = kSegmentsDocument,
               .identity = Json::object(),
               .inputs = std::move(inputs),
               .overwrite = overwrite,
               .option = OptionId("split")},
              context_),
      external_data_(external_data) {}

void SplitFolder::add(const fs::path& whole, const fs::path& subfolder,
                      const graph::Model& quantized, const quant::Network& network,
                      const target::Partition& placed) {
  const std::vector<target::PartModel> models =
      split_model(quantized, network.device->model, *network.target, placed);
  // Sorted by name, the files are in the order in which they run.
  const size_t digits = std::max<size_t>(2, std::to_string(models.size()).size());
  Json parts = Json::array();
  for (const auto& [model, segment] : models) {
    const char* side = segment ? "device" : "host";
    const fs::path name = subfolder / text("{:0{}}_{}.onnx", parts.size() + 1, digits, side);
    folder_.check_free(name);
    graph::PendingModel(model, folder_.staging() / name, external_data_).commit();
    about(name.string(), [&] { engine::stock_engine()->load(folder_.staging() / name, 1); });
    parts.push_back({{"file", name.string()},
                     {"runs_on", side},
                     {"segment", segment ? Json(*segment) : Json()},
                     {"inputs", values_json(model.graph.inputs)},
                     {"outputs", values_json(model.graph.outputs)}});
  }
  models_.push_back(
      {{"whole", whole.string()}, {"target", network.target->name}, {"parts", parts}});
}

void SplitFolder::commit() {
  FolderResult written;
  folder_.stage(written, {});
  Json record = new_document(kSegmentsDocument.format, kSegmentsDocument.version);
  record.update({{"onnxtune", version()},
                 {"models", models_},
                 {"identity", Json::object()},
                 {"files", written.files}});
  written.json = to_text(record);
  folder_.install(written);
}

}  // namespace onnxtune::api
