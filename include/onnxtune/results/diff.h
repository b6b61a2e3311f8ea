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

// The results of `diff` and `mutate`. See results.h.

#pragma GCC visibility push(default)
namespace onnxtune {
namespace results {

enum class ModelKind : std::uint8_t {
  kOnnx,
  kTflite,
  kTorch,
  kCompiled,
  kMlir,
  kKeras,
  kSavedModel
};
constexpr auto words(ModelKind /*tag*/) {
  return std::array{"onnx", "tflite", "pt2", "compiled", "mlir", "keras", "saved_model"};
}

struct Engine {
  std::string spec;
  std::string description;
  std::string cpu;
};

struct SharedData {
  std::filesystem::path path;
  std::size_t samples = 0;
  std::string hash;
};

enum class Status : std::uint8_t { kRan, kFailed, kSkipped };
constexpr auto words(Status /*tag*/) { return std::array{"ran", "failed", "skipped"}; }

struct Repeat {
  std::size_t runs = 0;
  bool deterministic = false;
  std::size_t varying_samples = 0;
  double largest_error = 0;
};

/// One model on one engine.
struct Cell {
  std::string name;
  std::size_t model = 0;
  std::size_t engine = 0;
  Status status = Status::kRan;
  std::string reason;
  std::optional<Interval> latency_ms;
  std::optional<Repeat> repeat;
};

struct Difference {
  double mean = 0;
  double deviation = 0;
  double max = 0;
  double sqnr_db = 0;
  std::size_t incomparable = 0;
};

struct ComparedLayer {
  /// One entry for each of the comparison's `layer_samples`.
  struct PerSample {
    std::vector<double> mean;
    std::vector<double> deviation;
    std::vector<double> max;
    std::vector<std::optional<double>> own_sqnr_db;
  };
  std::string name;
  std::string op;
  std::vector<std::string> nodes;
  std::vector<std::string> other_nodes;
  std::vector<std::int64_t> shape;
  std::string change;
  bool at_fault = false;
  std::optional<Difference> activations;
  std::optional<Difference> own;
  std::optional<Difference> inherited;
  std::optional<Difference> weights;
  std::optional<double> mean_if_agreeing;
  std::optional<double> mean_if_disagreeing;
  std::optional<double> contrast;
  std::optional<PerSample> per_sample;
};

/// A sample that disagrees and one that does not, as indices into the `layer_samples`.
struct SamplePair {
  struct Layer {
    std::size_t layer = 0;
    double disagreeing = 0;  ///< The mean absolute difference in its activations, on that sample.
    double agreeing = 0;
    double gap = 0;  ///< The first less the second.
  };
  std::size_t disagreeing = 0;
  std::size_t agreeing = 0;
  std::vector<Layer> layers;  ///< The ten at most with the widest gaps, the widest first.
};

/// How the layer at fault was found.
enum class Method : std::uint8_t { kSameInput, kBisection };
constexpr auto words(Method /*tag*/) { return std::array{"same input", "bisection"}; }

struct Divergence {
  std::string node;
  std::string path;
  std::string op;
  std::size_t layer = 0;
  std::string cause;
  std::string before;
  std::vector<std::string> nodes;
  Method method = Method::kSameInput;
  std::string sample;
  double sqnr_db = 0;
};

struct Reduction {
  std::filesystem::path folder;
  std::filesystem::path model;
  std::filesystem::path reference;
  std::vector<std::string> operators;
  std::string command;
};

/// One cell against another.
struct Comparison : Metrics {
  struct Output {
    std::string name;
    std::string other_name;
    double sqnr_db = 0;
    double largest_error = 0;
    std::size_t incomparable = 0;
  };
  struct Disagreement : ChangedSample {
    double largest_error = 0;
  };
  struct LayerSample {
    std::string name;
    bool agrees = false;
  };
  std::size_t reference = 0;
  std::size_t other = 0;
  std::vector<std::string> bridges;
  std::vector<Output> outputs;
  std::optional<Budget> budget;
  std::optional<Verdict> verdict;
  std::optional<bool> keeps_budget;
  std::vector<Disagreement> disagreements;
  std::optional<Divergence> first_divergence;
  std::optional<Reduction> reduced;
  std::string layers_problem;
  std::vector<std::string> layer_notes;
  std::vector<std::size_t> contrast_ranking;
  std::vector<LayerSample> layer_samples;
  std::vector<ComparedLayer> layers;
  std::optional<Scoring> scoring;
  std::optional<ClassFigures> classes;
  std::vector<SamplePair> sample_pairs;
};

enum class Fate : std::uint8_t { kCaught, kSurvived, kCrashed };
constexpr auto words(Fate /*tag*/) { return std::array{"caught", "survived", "crashed"}; }

struct Mutant {
  struct Run {
    std::string engine;
    Fate result = Fate::kCaught;
    std::string error;
    std::optional<bool> changes_output;
    std::optional<double> agreement;
    std::optional<double> sqnr_db;
    std::optional<Named<Interval>> metrics;  ///< The others that the budget limits, if any.
  };
  struct Kernel {
    std::string name;
    std::vector<std::string> layers;  ///< All that it computes, in all its calls.
  };
  std::filesystem::path file;
  Mutation kind = Mutation::kActivation;
  std::string node;
  std::string path;
  std::string op;
  std::string change;
  std::vector<Run> runs;
  bool engines_differ = false;
  std::optional<Kernel> kernel;  ///< For a fault inside one.
};

}  // namespace results

/// diff.json.
struct DiffResult : FolderResult {
  struct Model {
    std::string name;
    std::filesystem::path path;
    results::ModelKind kind = results::ModelKind::kOnnx;
    std::string hash;
  };
  std::vector<Model> compared_models;  ///< `models` in the JSON.
  std::vector<results::Engine> engines;
  results::SharedData data;
  double confidence = 0;
  std::size_t threads = 0;
  std::uint64_t seed = 0;
  std::vector<results::Rank> ranks;
  std::vector<results::Cell> cells;
  std::optional<std::size_t> reference;
  std::vector<results::Comparison> comparisons;
  std::vector<std::string> thumbnails;
  std::optional<bool> keeps_budget;
  double seconds = 0;
};

/// manifest.json.
struct MutateResult : FolderResult {
  struct Model {
    std::filesystem::path path;
    std::string hash;
  };
  struct Engine : results::Engine {
    std::size_t caught = 0;
    std::size_t survived = 0;
    std::size_t crashed = 0;
  };
  Model model;
  std::uint64_t seed = 0;
  std::optional<results::SharedData> data;
  std::optional<results::Budget> budget;
  std::vector<Engine> engines;
  std::vector<results::Mutant> mutants;
};

}  // namespace onnxtune
#pragma GCC visibility pop
