#pragma once

#include "api/convert/converter.h"
#include "api/diff_setup.h"

// One `diff` of a result against its source, each on its own engine.

namespace onnxtune::api {

/// A model on an engine. It is loaded once, however many trials there are.
struct Side {
  diffing::DiffModel model;
  diffing::DiffEngine engine;
  DataOptions data;  ///< With the files that belong to the model.
  std::shared_ptr<const DiffSetup> setup;
  std::shared_ptr<engine::DeferredSession> session;

  std::vector<ValueInfo> inputs() const { return model.signature.value_or(Signature()).inputs; }
};

/// For a file or a SavedModel. Throws EngineDown if the engine does not start, and another Error if
/// it refuses the model.
Side open_side(const ComparedModel& model, const std::string& spec, const DataOptions& data,
               exec::Context& context);

/// PyTorch, with a source that is a module. Throws EngineError.
diffing::DiffEngine module_engine(const Source& source, const fs::path& python,
                                  exec::Context& context);
/// That module, behind the names of one of its graphs.
Side module_side(const diffing::DiffEngine& engine, const ModuleCheck& check);

struct TrialRules {
  DataOptions data;
  Budget budget;  ///< Its SQNR holds for each sample.
  TaskOptions task;
  bool may_change_layout = false;
};

struct TrialOutcome {
  std::string refusal;  ///< Why the source does not run on these samples. Nothing else is set then.
  std::string problem;  ///< As the end of a sentence about the result; empty if it agrees.
  bool ran = false;     ///< So the problem, if there is one, is in its outputs.
  size_t samples = 0;
  std::optional<double> sqnr_db;
  bool varies = false;     ///< The source's outputs are not the same for all samples.
  bool gives_nan = false;  ///< One of them is all NaN for a sample.
  std::vector<std::string> bridges;
  Tensors source_feed;  ///< Both are of the first sample.
  Tensors feed;
};

/// Throws InputError for samples that the source cannot be fed, or a budget that does not apply.
TrialOutcome run_trial(const Side& source, const Side& result, const TrialRules& rules,
                       exec::Context& context, exec::Warnings& warnings);

}  // namespace onnxtune::api
