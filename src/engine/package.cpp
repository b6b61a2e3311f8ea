#include "engine/package.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/hash.h"
#include "engine/compiled_file.h"
#include "engine/protocol.h"
#include "graph/graph.h"
#include "graph/libonnx.h"
#include "graph/pending_model.h"
#include "graph/rewrite/passes.h"
#include "graph/save.h"

namespace onnxtune::engine {
namespace {

struct KindNames {
  std::string_view name;
  std::string_view description;
  std::string_view engine;
};

constexpr std::array<KindNames, 7> kKindNames{
    {{"onnx", "an ONNX model", "ort"},
     {"tflite", "a LiteRT model", "litert"},
     {"pt2", "an exported PyTorch program", "torch"},
     {"compiled", "a compiled model", "ort"},
     {"mlir", "an MLIR module", "iree"},
     {"keras", "a Keras model", "tensorflow"},
     {"saved_model", "a TensorFlow SavedModel", "tensorflow"}}};

/// The graph of a SavedModel that is named by its folder, or by that file; or empty.
fs::path saved_model_graph(const fs::path& path) {
  for (const std::string_view name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (is_file(path / name)) return path / name;
    if (path.filename() == name && is_file(path)) return path;
  }
  return {};
}

std::optional<ModelKind> kind_by_contents(std::string_view contents) {
  if (graph::looks_like_tflite(contents)) return ModelKind::kTflite;
  if (contents.starts_with("\211HDF\r\n")) return ModelKind::kKeras;
  if (contents.starts_with("ML\357R")) return ModelKind::kMlir;
  if (contents.starts_with('{') &&
      contents.substr(0, contents.find('\n')).contains("\"onnxtune-compiled\""))
    return ModelKind::kCompiled;
  if (!contents.starts_with("PK\x03\x04")) return std::nullopt;
  // A zip archive lists its members at its end. Checkpoints and TorchScript have none of these.
  const std::string_view end =
      contents.substr(contents.size() - std::min<size_t>(contents.size(), 1U << 20U));
  if (end.contains("/archive_format") || end.contains("serialized_exported_program.json"))
    return ModelKind::kTorch;
  if (end.contains("config.json") && end.contains("model.weights.")) return ModelKind::kKeras;
  return std::nullopt;
}

std::optional<Quantization> scale_in_metadata(const std::string& name, const graph::Model& model) {
  const auto scale = parse_number<double>(metadata(model, name + ".scale"));
  const auto zero_point = parse_number<int32_t>(metadata(model, name + ".zero_point"));
  if (!scale || !zero_point) return std::nullopt;
  return Quantization{*scale, *zero_point};
}

/// Nothing unless the whole tensor has one scale, and that is a constant.
std::optional<Quantization> scale_of_node(const graph::Node& node, const graph::Graph& graph) {
  const Tensor* scale = graph.constant(node.input(1));
  const Tensor* zero_point = graph.constant(node.input(2));
  if (!scale || scale->size() != 1) return std::nullopt;
  if (!node.input(2).empty() && (!zero_point || zero_point->size() != 1)) return std::nullopt;
  return Quantization{static_cast<double>(numbers_of(*scale)[0]),
                      zero_point ? static_cast<int64_t>(numbers_of(*zero_point)[0]) : 0};
}

std::optional<Quantization> scale_in_graph(const std::string& name, const graph::Graph& graph) {
  std::vector<std::optional<Quantization>> of_readers;
  for (const graph::Node& node : graph.nodes) {
    if (std::ranges::contains(node.outputs, name))
      return node.named({"QuantizeLinear"}) ? scale_of_node(node, graph) : std::nullopt;
    if (!std::ranges::contains(node.inputs, name) || node.named({"Shape", "Size"})) continue;
    of_readers.push_back(node.named({"DequantizeLinear"}) && node.input(0) == name
                             ? scale_of_node(node, graph)
                             : std::nullopt);
  }
  if (of_readers.empty() || std::ranges::count(of_readers, of_readers[0]) != std::ssize(of_readers))
    return std::nullopt;
  return of_readers[0];
}

/// The scale of an integer input or output: as the metadata of --io-type gives it, or else that of
/// the QuantizeLinear which gives the value, or of the DequantizeLinear nodes that alone read it.
std::optional<Quantization> quantization_of(const ValueInfo& value, const graph::Model& model) {
  const size_t width = element_size(value.type);
  if (width == 0 || width > 2 || is_floating(value.type) || value.type == DataType::kBool)
    return std::nullopt;
  std::optional<Quantization> found = scale_in_metadata(value.name, model);
  if (!found) found = scale_in_graph(value.name, model.graph);
  return found && found->scale > 0 && std::isfinite(found->scale) ? found : std::nullopt;
}

}  // namespace

std::string_view to_string(ModelKind kind) { return kKindNames.at(std::to_underlying(kind)).name; }

std::string_view describe(ModelKind kind) {
  return kKindNames.at(std::to_underlying(kind)).description;
}

std::string_view usual_engine(ModelKind kind) {
  return kKindNames.at(std::to_underlying(kind)).engine;
}

std::optional<ModelKind> model_kind_named(std::string_view name) {
  for (size_t i = 0; i < kKindNames.size(); ++i) {
    if (kKindNames[i].name == name) return static_cast<ModelKind>(i);
  }
  return std::nullopt;
}

ModelKind kind_at(const fs::path& path) {
  if (!saved_model_graph(path).empty()) return ModelKind::kSavedModel;
  if (!is_file(path)) return ModelKind::kOnnx;
  const Bytes file = read_file(path);
  if (const auto kind = kind_by_contents(file.view)) return *kind;
  // The ONNX reader says best what these are.
  if (file.view.empty() || file.view.starts_with("version https://git-lfs"))
    return ModelKind::kOnnx;
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".mlir") return ModelKind::kMlir;
  if (extension == ".keras" || extension == ".h5") return ModelKind::kKeras;
  return extension == ".compiled" ? ModelKind::kCompiled : ModelKind::kOnnx;
}

std::vector<fs::path> files_at(const fs::path& path) {
  const fs::path graph = saved_model_graph(path);
  if (graph.empty()) return {path};
  std::vector<fs::path> files;
  for (const std::string_view part : {"variables", "assets"}) {
    const fs::path folder = graph.parent_path() / part;
    if (!is_folder(folder)) continue;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, error);
         !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
      if (is_file(entry->path())) files.push_back(entry->path());
    }
    if (error) throw input_error("{}: {}", folder.string(), error.message());
  }
  std::ranges::sort(files);
  files.insert(files.begin(), graph);
  return files;
}

Signature signature_of(const graph::Model& model) {
  graph::Graph graph = model.graph;
  fix_stored_inputs(graph);
  for (auto* values : {&graph.inputs, &graph.outputs}) {
    for (ValueInfo& value : *values) value.quantization = quantization_of(value, model);
  }
  return {std::move(graph.inputs), std::move(graph.outputs)};
}

Package package_of(const graph::Model& model) {
  Package package{.signature = signature_of(model)};
  if (!is_large(model)) {
    package.files.push_back({"model.onnx", Bytes::own(serialize(model))});
    return package;
  }
  // A mapped file outlives its name.
  const TempFolder folder;
  const graph::PendingModel saved(model, folder.path() / "model.onnx", /*external_data=*/true);
  for (const fs::path& path : {saved.path(), graph::weights_path(saved.path())})
    package.files.push_back({path.filename(), read_file(path)});
  return package;
}

Package package_of(const graph::ModelFile& file) {
  const fs::path& path = file.paths.front();
  if (graph::is_text_model(path)) return package_of(file.model);
  Package package{.signature = signature_of(file.model)};
  const fs::path folder = fs::absolute(path).parent_path();
  for (const fs::path& part : file.paths)
    package.files.push_back({fs::absolute(part).lexically_relative(folder), read_file(part)});
  // Engines tell the format by the name, and need it to be UTF-8.
  if (!std::ranges::contains(package.files, "model.onnx", &PackedFile::name))
    package.files.front().name = "model.onnx";
  return package;
}

Package package_at(const fs::path& path) {
  const ModelKind kind = kind_at(path);
  if (kind == ModelKind::kOnnx) return package_of(graph::load_model(path));
  if (kind == ModelKind::kCompiled) return read_compiled(path).package();
  if (kind != ModelKind::kSavedModel)
    return {kind, {{text("model.{}", to_string(kind)), read_file(path)}}};
  Package package{.kind = kind};
  const std::vector<fs::path> files = files_at(path);
  const fs::path folder = fs::absolute(files.front()).parent_path();
  for (const fs::path& file : files)
    package.files.push_back({fs::absolute(file).lexically_relative(folder), read_file(file)});
  return package;
}

std::string hash_of(const Package& package) {
  uint64_t hash = 0;
  for (const PackedFile& file : package.files) hash = hash_bytes(file.contents.view, hash);
  if (package.signature) hash = hash_bytes(to_text(signature_json(*package.signature)), hash);
  return hash_name(hash);
}

fs::path unpack(const Package& package, const fs::path& folder) {
  if (package.files.empty()) throw input_error("the model has no file");
  for (const PackedFile& file : package.files) {
    const fs::path name = fs::path(file.name).lexically_normal();
    if (!stays_in_folder(name))
      throw input_error("the file name '{}' leads out of the model's folder", file.name);
    write_atomically(folder / name, file.contents.view);
  }
  return folder / package.files.front().name;
}

}  // namespace onnxtune::engine
