#include "api/run_folder.h"

#include "graph/pending_model.h"
#include "quant/plan_file.h"

namespace onnxtune {
namespace {

constexpr std::array kPicks{Pick::kSmallest, Pick::kFastest, Pick::kBalanced};
constexpr const char* kRunFile = "run.json";

std::vector<fs::path> pick_files(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const Pick pick : kPicks) {
    files.push_back(folder / model_file_name(pick));
    files.push_back(weights_path(files.back()));
    files.push_back(folder / plan_file_name(pick));
  }
  return files;
}

/// The models and plans of the run that is in the folder.
std::vector<fs::path> listed_files(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    const Json stored = parse_document(read_text(folder / kRunFile), kRunFormat, kRunVersion);
    for (const Pick pick : kPicks) {
      const Json::json_pointer file(text("/picks/{}/file", to_string(pick)));
      if (!stored.contains(file) || stored[file].is_null()) continue;
      files.push_back(folder / model_file_name(pick));
      files.push_back(weights_path(files.back()));
      files.push_back(folder / plan_file_name(pick));
    }
  } catch (const InputError&) {
    return {};
  }
  return files;
}

/// What the folder holds that this run must not replace; empty if nothing.
std::string other_contents(const fs::path& folder, const Json& identity) {
  const std::vector<fs::path> listed = listed_files(folder);
  for (const fs::path& file : pick_files(folder)) {
    if (is_file(file) && !std::ranges::contains(listed, file))
      return text("a {} that is not from a run there", file.filename().string());
  }
  if (!is_file(folder / kRunFile)) return {};
  Json stored;
  try {
    stored = parse_document(read_text(folder / kRunFile), kRunFormat, kRunVersion);
  } catch (const InputError& error) {
    return text("a run.json that {}", error.what());
  }
  for (const auto& part : identity.items()) {
    const Json& old = stored[part.key()];
    for (const auto& field : part.value().items()) {
      if (old.contains(field.key()) && old[field.key()] == field.value()) continue;
      return text("a run with another {}", part.key() == "data" ? "data set" : part.key());
    }
  }
  return {};
}

}  // namespace

RunFolder::RunFolder(const TuneOptions& options, const Json& identity,
                     std::span<const fs::path> inputs)
    : path_(options.output) {
  check_writable(path_ / kRunFile, inputs);
  for (const fs::path& file : pick_files(path_)) check_writable(file, inputs);
  if (const std::string other = other_contents(path_, identity);
      !other.empty() && !options.overwrite) {
    throw input_error("{}: holds {}; choose another -o, or add --overwrite", path_.string(), other);
  }
}

void RunFolder::write(const RunRecord& run, const Json& record) const {
  // Every file is complete on disk before the first one replaces anything.
  std::vector<std::unique_ptr<PendingFile>> pending;
  std::vector<std::unique_ptr<PendingModel>> models;
  std::vector<fs::path> stale = listed_files(path_);
  if (!stale.empty() && std::ranges::none_of(run.findings.picks, [](const Picked& picked) {
        return picked.shipped.has_value();
      }))
    return;
  const auto add = [&](const fs::path& path, std::string_view contents) {
    pending.push_back(std::make_unique<PendingFile>(path, contents));
    std::erase(stale, path);
  };
  add(path_ / kRunFile, to_text(record));
  for (const Picked& picked : run.findings.picks) {
    if (!picked.shipped) continue;
    const Plan& plan = run.findings.points[picked.shipped->point].plan;
    add(path_ / plan_file_name(picked.pick), write_plan(run.bench.network, plan, run.file.hash));
    // Lowering is pure, so this is the model that was tested, but for its weights file's name.
    const fs::path path = path_ / model_file_name(picked.pick);
    const auto& model = models.emplace_back(
        std::make_unique<PendingModel>(run.bench.build(plan), path, run.options.external_data));
    std::erase(stale, path);
    if (is_file(weights_path(model->path()))) std::erase(stale, weights_path(path));
  }
  for (const auto& file : pending) file->commit();
  for (const auto& model : models) model->commit();
  std::error_code ignored;
  for (const fs::path& file : stale) fs::remove(file, ignored);
}

}  // namespace onnxtune
