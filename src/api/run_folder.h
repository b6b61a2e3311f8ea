#pragma once

#include "api/locked_folder.h"
#include "api/results/tune.h"
#include "exec/context.h"

namespace onnxtune::api {

/// What a run works on.
struct RunInputs {
  const graph::ModelFile& file;
  const std::optional<ModelFolder>& layout;  ///< The model's folder, if that was given.
  const data::Dataset& data;
  const target::Target& target;
  const engine::Engine& engine;
  std::string text_rules;  ///< See SourceModel::text_rules_hash().
};

/// The folder that `tune` writes, locked against other runs while the object lives.
class RunFolder {
 public:
  /// Gives the context the folder's journal. Throws InputError if the folder cannot be written, if
  /// a result would replace one of `inputs`, or if it holds another run and the options do not
  /// allow replacing that.
  RunFolder(const TuneOptions& options, const RunInputs& run, std::span<const fs::path> inputs,
            exec::Context& context);

  /// The same check for the budget, whose default is only known after the float model has run.
  void claim_budget(const tuning::Goal& goal, const results::Scoring& scoring);

  const std::optional<ModelFolder>& layout() const { return layout_; }

  /// See LockedFolder.
  fs::path staging() const { return folder_.staging(); }
  void abandon() const { folder_.abandon(); }

  /// Whether an earlier run left models here.
  bool has_models() const;
  /// Whether that run was not stopped either, and the options do not ask to replace it.
  bool holds_finished_run() const;
  /// Warns of each earlier model that this run has no pick to replace.
  void warn_of_earlier_picks(const tuning::Findings& findings) const;

  /// Replaces the run in the folder. Its other picks are removed only under --overwrite, since
  /// without that they are of the same model, samples and budget.
  void write(const FinishedRun& run, const TuneResult& result);

 private:
  bool has_model(Pick pick) const;
  void check_files(const TuneOptions& options) const;
  void check_same(const Json& stored, const Json& identity, std::string_view kind) const;
  std::vector<fs::path> earlier_files() const;

  fs::path path_;
  bool overwrite_;
  std::optional<ModelFolder> layout_;
  exec::Context* context_;
  LockedFolder folder_;
};

}  // namespace onnxtune::api
