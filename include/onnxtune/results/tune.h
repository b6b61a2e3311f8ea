#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "onnxtune/options.h"
#include "onnxtune/results/common.h"
#include "onnxtune/results/model.h"

// The results of `tune`, `quantize` and `report`. See results.h.

#pragma GCC visibility push(default)
namespace onnxtune {
namespace results {

struct Interface {
  Named<std::vector<std::int64_t>> shapes;
  std::vector<std::string> outputs;
  std::string cut_at;
};

struct Preprocessing {
  Preprocess name = Preprocess::kRaw;
  std::vector<double> mean;
  std::vector<double> std;
  bool bgr = false;
  Resize resize = Resize::kCrop;
  std::optional<double> crop_share;  ///< Release 0.2.0 stored neither this nor the next.
  std::optional<Interpolation> interpolation;
};

struct Data {
  struct Samples {
    std::size_t calibration = 0;
    std::size_t search = 0;
    std::size_t held_out = 0;
  };
  std::filesystem::path path;
  std::filesystem::path labels;
  std::filesystem::path calibration_data;
  Calibration calibration_method = Calibration::kMse;
  std::filesystem::path holdout_data;
  std::optional<std::size_t> subset;
  std::optional<Preprocessing> preprocess;
  bool random = false;
  std::string hash;
  Samples samples;
};

struct Latency {
  double ratio = 1;
  double q1 = 1;
  double q3 = 1;
  double float_ms = 0;
  bool modelled = false;  ///< The ratio is a cost model's, and `float_ms` is 0.
};

/// The bytes that a model adds to a process.
struct Memory {
  std::size_t loaded = 0;
  std::size_t peak = 0;  ///< While it loads.
};

/// One phase of generating text.
struct TokenSpeed {
  Latency latency;
  std::size_t tokens = 0;  ///< That the timed run reads or writes; 0 if it reads no text.
};

struct Fidelity : Metrics {
  std::size_t samples = 0;
  std::size_t near_copies = 0;
  double confidence = 0;
};

/// The size and the speed of the model that a plan gives.
struct Build {
  std::size_t bytes = 0;
  double size_ratio = 0;
  Named<std::size_t> formats;  ///< How many layers have each.
  std::optional<Latency> latency;
};

/// A model that was written.
struct QuantizedModel : Build {
  std::optional<Fidelity> fidelity;
  std::optional<Placement> device;
  std::optional<std::vector<std::string>> fusions;  ///< Those in any of its graphs.
  std::optional<bool> needs_onnxruntime;  ///< Whether it has operators of that runtime's own.
  /// The model folder that holds it, if it is in one. A pick's is inside the run's folder.
  std::filesystem::path folder;
  std::optional<Assignment> assignment;
};

struct Trial {
  std::size_t point = 0;
  Verdict verdict = Verdict::kFailed;
  Fidelity fidelity;
  /// Of the same samples in batches, where those change a result. The verdict is of both.
  std::optional<Fidelity> in_batches;
};

struct PickedLayer {
  std::string format;
  std::size_t bytes = 0;
  std::optional<double> ms;
  std::optional<double> sensitivity;
  double weight_db = 0;
  std::optional<double> local_db;
  std::optional<double> accumulated_db;
  std::string why_float;
};

/// If no model passed, it has no `point`, and only its `verdict` and `trials` are set.
struct PickedModel : QuantizedModel {
  std::filesystem::path path;  ///< `file`, after the run's folder. It is not in the JSON.
  std::filesystem::path file;  ///< This and the next two are inside the run's folder.
  std::filesystem::path weights_file;
  std::filesystem::path plan_file;
  std::optional<std::size_t> point;
  Verdict verdict = Verdict::kFailed;
  std::vector<Trial> trials;
  std::vector<PickedLayer> layers;
  std::vector<ChangedSample> changed_samples;
  std::optional<ClassFigures> classes;
  std::optional<Memory> memory;
  std::optional<TokenSpeed> prompt;
  std::optional<TokenSpeed> decoding;
};

struct Step {
  std::size_t index = 0;
  std::string restored;
  std::string tensor;
  std::optional<double> score;
};

struct Point : Build {
  double error = 0;
  std::optional<double> agreement;
  std::optional<double> dissimilarity;
  double budget_use = 0;
  std::size_t samples = 0;
  bool on_front = false;
  std::optional<Step> step;
  std::filesystem::path plan_file;
  std::string command;
  std::vector<std::string> plan;
};

enum class ErrorKind : std::uint8_t { kKlDivergence, kNoise, kBoxError };
constexpr auto words(ErrorKind /*tag*/) {
  return std::array{"kl_divergence", "noise", "box_error"};
}

enum class Split : std::uint8_t { kHeldOut, kCalibration };
constexpr auto words(Split /*tag*/) { return std::array{"held_out", "calibration"}; }

enum class RunKind : std::uint8_t { kOnnxtune, kSeqto };
constexpr auto words(RunKind /*tag*/) { return std::array{"onnxtune", "seqto"}; }

}  // namespace results

/// run.json.
struct TuneResult : StoppedResult {
  struct Budget : results::Budget {
    std::optional<std::size_t> held_out_needed;
    std::optional<std::size_t> max_bytes;
    std::optional<double> max_latency_ratio;
    std::optional<double> max_latency_ms;
  };
  struct Options {
    std::vector<Pick> picks;
    std::vector<std::string> formats;
    Strategy strategy = Strategy::kGuided;
    std::optional<double> time_limit;
    std::vector<std::string> keep_float;
    std::vector<std::string> keep_float_op;
    bool external_data = false;
    std::string engine;
    std::uint64_t seed = 0;
    std::optional<Phase> speed_of;
  };
  struct Layer : results::Layer {
    results::Named<double> sensitivity;  ///< By format.
    std::optional<double> float_ms;
  };
  std::string command;
  results::ModelFile model;
  results::Interface interface;
  results::Data data;
  results::Scoring scoring;
  Budget budget;
  results::Target target;
  Options options;
  results::Machine machine;
  std::vector<results::Rank> ranks;
  results::Named<results::PickedModel> picks;
  double seconds = 0;
  results::ErrorKind error_kind = results::ErrorKind::kNoise;
  bool shared_probes = false;
  std::vector<Layer> layers;
  std::vector<results::Point> points;
  std::vector<std::string> thumbnails;
  std::optional<results::Memory> float_memory;
  /// The share of the float model's time that the target x86-vnni is forecast to save `fastest`.
  std::optional<double> vnni_gain;
};

struct TuneAllResult : Result {
  struct Run {
    std::filesystem::path model;
    std::filesystem::path folder;
    std::string failure;
    std::optional<TuneResult> run;
  };
  std::vector<Run> runs;
};

struct QuantizeResult : Result {
  struct Interface : results::Interface {
    std::optional<IoType> io_type;
  };
  struct Output : results::QuantizedModel {
    std::filesystem::path path;
    std::optional<results::Split> measured_on;
    std::optional<double> made_up_sqnr_db;
    std::optional<results::Verdict> verdict;  ///< Only with a budget.
  };
  struct Layer : results::Layer {
    std::string format;
    std::string fallback;
  };
  results::ModelFile model;
  Interface interface;
  std::optional<results::Data> data;
  std::optional<results::Scoring> scoring;
  results::Machine machine;
  results::Target target;
  Output output;
  std::vector<Layer> layers;
};

/// For a diff, only `page` is set, and `json` is that diff's.
struct ReportResult : Result {
  struct Point {
    double error = 0;
    double size_ratio = 0;
    std::optional<double> latency_ratio;
    bool on_front = false;
  };
  struct Run {
    std::string name;
    std::filesystem::path path;
    results::RunKind kind = results::RunKind::kOnnxtune;
    std::filesystem::path page;
    std::vector<Objective> objectives;
    std::vector<std::size_t> top;
    std::vector<Point> points;
  };
  std::filesystem::path page;
  std::vector<Run> runs;
};

}  // namespace onnxtune
#pragma GCC visibility pop
