#include "api/convert/output.h"

#include <array>

#include "api/model_folder.h"
#include "graph/pending_model.h"

namespace onnxtune::api {
namespace {

std::string extension_of(const fs::path& path) { return lower_case(path.extension().string()); }

/// All that a result may have.
std::vector<fs::path> result_names(const fs::path& file_name) {
  if (file_name.empty()) return possible_names({});
  return {file_name, graph::weights_path(file_name)};
}

}  // namespace

SourceKind ConvertOutput::kind_of(const fs::path& path) {
  if (path.empty())
    throw input_error("convert needs @output: an .onnx or a .tflite file, or a folder");
  constexpr std::array kOthers{".pt2", ".pt", ".pth", ".keras", ".h5", ".pb", ".mlir", ".ort"};
  if (std::ranges::contains(kOthers, extension_of(path)))
    throw input_error(
        "{}: no converter writes that kind; @output is an .onnx or a .tflite file, "
        "or a folder",
        path.string());
  return extension_of(path) == ".tflite" ? SourceKind::kTflite : SourceKind::kOnnx;
}

ConvertOutput::ConvertOutput(const fs::path& path, bool overwrite, std::vector<fs::path> inputs)
    : path_(path), overwrite_(overwrite), inputs_(std::move(inputs)) {
  const bool is_one_file = extension_of(path) == ".tflite" || extension_of(path) == ".onnx";
  if (is_one_file) {
    file_name_ = path.filename();
  } else {
    path_ = named_path(path);
  }
  folder_ = is_one_file ? path.parent_path() : path_;
  const Ledger ledger(folder_, Ledger::Storage::kInCache, overwrite);
  for (const fs::path& name : result_names(file_name_)) check_writable(folder_ / name, inputs_);
  // A model that is there would be replaced, or opened in place of the result.
  for (const fs::path& name : is_one_file ? std::vector{file_name_} : possible_models({}))
    ledger.check(name);
}

fs::path ConvertOutput::staging_parent() const {
  fs::path parent = fs::absolute(folder_ / ".").parent_path();
  while (!is_folder(parent)) parent = parent.parent_path();
  return parent;
}

fs::path ConvertOutput::install(const ConvertedFiles& files, const fs::path& folder) const {
  Ledger ledger(folder, Ledger::Storage::kInCache, overwrite_);
  std::vector<fs::path> stale;
  for (const fs::path& name : result_names(file_name_)) {
    check_writable(folder / name, inputs_);
    if (std::ranges::contains(ledger.names(), name) && !std::ranges::contains(files.names, name))
      stale.push_back(name);
  }
  ledger.install(files.folder, files.names, stale);
  return file_name_.empty() ? folder : folder / file_name_;
}

fs::path ConvertOutput::commit(const ConvertedFiles& files, exec::Warnings& warnings) const {
  if (file_name_.empty()) {
    const auto has = [&](const fs::path& name) { return std::ranges::contains(files.names, name); };
    check_copy({files.folder, files.graphs, companions_in({}, has)}, folder_, {},
               Ledger(folder_, Ledger::Storage::kInCache, overwrite_), warnings);
  }
  return install(files, folder_);
}

fs::path ConvertOutput::keep_aside(const ConvertedFiles& files, bool by_converter) const {
  const fs::path aside = path_.string() + ".rejected";
  return install(files, by_converter ? aside / to_string(files.route.via) : aside);
}

}  // namespace onnxtune::api
