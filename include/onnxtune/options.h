#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxtune/samples.h"

// Later releases add fields and enumerators, so set fields by name.

#pragma GCC visibility push(default)
namespace onnxtune {

/// How a layer stores its weights and computes. See docs/formats.md.
enum class Format : std::uint8_t {
  kFp32,
  kInt8,
  kW8,
  kW16,
  kInt8Dynamic,
  kFp16,
  kW4,
  kW6,
  kW10,
  kW5,
  kInt4,
  kInt4Wide,
  kInt4Float,
  kInt8Block,
  kInt8Wide,
  kInt8Token,
  kW2,
  kW3,
  kW7,
  kW9,
  kW11,
  kW8Packed,
  kInt16,
};
/// How the range of an int8 activation is chosen. See docs/formats.md.
enum class Calibration : std::uint8_t { kMse, kMinMax, kPercentile, kEntropy };
enum class IoType : std::uint8_t { kFp16, kUint8, kInt8 };
enum class Pick : std::uint8_t { kSmallest, kFastest, kBalanced, kBest };
/// A part of the time that a model takes to generate text.
enum class Phase : std::uint8_t { kPrompt, kDecoding, kBoth };
enum class Preprocess : std::uint8_t { kImagenet, kInception, kCaffe, kUnit, kRaw, kYolox, kYolo };
enum class Resize : std::uint8_t { kCrop, kStretch, kLetterbox };
/// The filters that images are resized with, as Pillow defines them; and OpenCV's bilinear one.
enum class Interpolation : std::uint8_t {
  kNearest,
  kBox,
  kBilinear,
  kHamming,
  kBicubic,
  kLanczos,
  kOpencv
};
enum class Strategy : std::uint8_t { kGuided, kStepwise };
enum class Objective : std::uint8_t { kError, kSize, kLatency };
/// What outputs are verified against: those stored with the inputs, or stock ONNX Runtime's.
enum class Reference : std::uint8_t { kStored, kOnnxRuntime };
enum class ScoreKind : std::uint8_t { kLogits, kProbabilities };
/// Where a classifier has a class that stands for none of the others.
enum class Background : std::uint8_t { kNone, kFirst, kLast };
/// What an output means. See docs/tasks.md.
enum class Role : std::uint8_t {
  kClasses,
  kTokens,
  kEmbedding,
  kDetections,
  kPixels,
  kIds,
  kValues,
  kState,
  kIgnore,
};
/// How a detector's outputs become boxes.
enum class Detector : std::uint8_t { kYolox, kYolov5, kYolov8, kSsd, kDetr, kBoxes };
/// How the vectors of a text's tokens become one.
enum class Pooling : std::uint8_t { kMean, kCls, kMax, kLast };
/// The faults that `mutate` makes. See docs/comparing.md.
enum class Mutation : std::uint8_t {
  kActivation,
  kArithmetic,
  kComparison,
  kPooling,
  kTransposeBefore,
  kTransposeAfter,
  kStepBefore,
  kStepAfter,
  kAttribute,
  kThreshold,
  kNarrow,
  kWeights,
  kLoopBound,
};
/// Where `mutate` puts its faults: in the graph's nodes, or in the loops that an engine compiles.
enum class MutationLevel : std::uint8_t { kGraph, kKernel };
/// What `convert` runs. See docs/converting.md.
enum class Converter : std::uint8_t {
  kOptimum,
  kTorchOnnx,
  kLitertTorch,
  kTf2onnx,
  kTensorflow,
  kOnnx2tf
};

/// The names used on the command line and in files.
std::string_view to_string(Format format);
std::string_view to_string(Calibration method);
std::string_view to_string(IoType type);
std::string_view to_string(Pick pick);
std::string_view to_string(Phase phase);
std::string_view to_string(Preprocess preprocess);
std::string_view to_string(Resize resize);
std::string_view to_string(Interpolation filter);
std::string_view to_string(Strategy strategy);
std::string_view to_string(Objective objective);
std::string_view to_string(Reference reference);
std::string_view to_string(ScoreKind kind);
std::string_view to_string(Background background);
std::string_view to_string(Mutation mutation);
std::string_view to_string(MutationLevel level);
std::string_view to_string(Converter converter);
std::string_view to_string(Role role);
std::string_view to_string(Detector detector);
std::string_view to_string(Pooling pooling);

// GCC's pragma does not reach enums, so without their attribute these two would not be exported.

/// The reverse of to_string, for the enums above. Throws InputError, listing the choices.
template <typename Enum>
[[gnu::visibility("default")]] Enum from_string(std::string_view name);

/// Every name that from_string takes.
template <typename Enum>
[[gnu::visibility("default")]] std::vector<std::string> names_of();

/// How pixels become a model's input. See docs/images.md.
struct ImageOptions {
  std::optional<Preprocess> preprocess;  ///< Required for images.
  std::vector<float> mean;       ///< One value or one per channel; empty keeps the preset's.
  std::vector<float> deviation;  ///< Likewise; `--std`.
  bool bgr = false;
  std::optional<Resize> resize;  ///< Crop unless given.
  /// A preprocessor_config.json or timm's config.json, for when `preprocess` is not set; by default
  /// the one beside the model.
  std::filesystem::path config;
  std::optional<double> crop_share;  ///< Of each side of the resized image, that the crop keeps.
  std::optional<Interpolation> interpolation;
};

/// How text becomes a model's input. See docs/text.md.
struct TextOptions {
  std::filesystem::path tokenizer;  ///< A tokenizer.json; by default the one beside the model.
  std::optional<std::size_t> max_tokens;  ///< Of one text; by default what the model takes.
  std::vector<std::string> columns;       ///< One, or two for pairs: titles, or numbers from 1.
  std::string label_column;
};

/// What is empty is not given. A command refuses what it has no use for. See docs/data.md.
struct DataOptions {
  DataSource source;  ///< `--data`.
  std::filesystem::path labels;
  DataSource calibration_data;
  DataSource holdout_data;
  std::optional<std::size_t> samples;  ///< Use a seeded subset of `source`.
  ImageOptions images;
  /// Make samples up. Only `quantize` reads this, and it then judges nothing.
  bool random = false;
  Calibration calibration_method = Calibration::kMse;
  bool no_labels = false;  ///< Pass over the labels that come with the samples.
  /// The samples were drawn one by one, however alike they look, so none counts as a near-copy.
  bool independent = false;
  TextOptions text;
  /// The config.json that names the model's classes; by default the one beside the model.
  std::filesystem::path model_config;
};

/// What a model's outputs mean, where that is not to be inferred. See docs/tasks.md.
struct TaskOptions {
  std::map<std::string, Role> roles;  ///< By the output's name.
  std::optional<Detector> detector;
  std::optional<Pooling> pooling;
};

/// Every limit that is set must hold. Shares are fractions: 0.98 for 98%.
struct Budget {
  std::optional<double> min_agreement;
  std::optional<double> max_accuracy_drop;
  std::optional<double> min_sqnr;  ///< In dB.
  std::optional<double> min_cosine;
  std::optional<double> confidence;  ///< Test the interval's bad end, not the estimate.
  std::optional<OwnScore> own_score;
  /// Limits that have no field above, by the id of their option. See metric.h.
  std::map<std::string, double, std::less<>> limits;
  /// How much of a task's own metric may be lost, by its name: {{"map", 0.01}}.
  std::map<std::string, double, std::less<>> max_drop;
};

/// Changes to the model's inputs and outputs, made before anything else.
struct InterfaceOptions {
  /// Input names and their sizes. The name may be empty if there is one input.
  std::vector<std::pair<std::string, std::vector<std::int64_t>>> shapes;
  std::vector<std::string> outputs;  ///< Tensors that become the outputs.
  std::string cut_at;  ///< An operator whose last nodes are dropped, with all that follows them.
};

/// Nodes to leave alone.
struct KeepFloat {
  std::vector<std::string> names;  ///< Globs.
  std::vector<std::string> operators;
};

/// The device that a model is quantized for. See docs/targets.md.
struct TargetOptions {
  std::string name;             ///< Of one that is shipped, or of a file. Empty for x86.
  std::filesystem::path split;  ///< A folder for the segments, each as a model of its own.
  bool no_fusions = false;      ///< Keeps attention in standard operators.
};

struct CommonOptions {
  /// See docs/engines.md. Empty for ort, or for the one that a model's kind needs.
  std::string engine;
  int jobs = 0;                       ///< Busy threads while working; 0 for all cores.
  int threads = 1;                    ///< Threads of the deployed model, used when timing.
  std::optional<std::uint64_t> seed;  ///< 0 by default, and 42 for `run`.
  /// Both may be called from any thread, but never from two at once.
  std::function<void(std::string_view stage, std::size_t done, std::size_t total)> on_progress;
  std::function<void(std::string_view message)> on_warning;
  /// Polled often, from any thread. Once it is true, the call ends with Outcome::kStopped; or, for
  /// `tune`, with the best models so far.
  std::function<bool()> should_stop;
  /// The seconds that a worker may stay silent; by default, by what it is doing.
  std::optional<double> engine_timeout;
};

/// A limit on a result: in bytes or seconds, or as a share of the float model's.
struct Limit {
  double value = 0;
  bool is_ratio = false;
};

struct TuneOptions {
  std::filesystem::path model;   ///< A file, hf://OWNER/REPO/PATH or zoo:NAME.
  std::filesystem::path output;  ///< A folder.
  DataOptions data;
  Budget budget;                ///< With no limit set, a default that suits the model.
  std::vector<Pick> picks;      ///< Empty for all.
  std::vector<Format> formats;  ///< Empty for all; fp32 is always allowed.
  KeepFloat keep_float;
  /// Replace a run of another model, data set or budget, and files that have changed since.
  bool overwrite = false;
  CommonOptions common;
  InterfaceOptions interface;
  bool external_data = false;  ///< Put weights in NAME.onnx.data, even if one file could hold them.
  Strategy strategy = Strategy::kGuided;
  std::optional<double> time_limit;  ///< In seconds.
  TargetOptions target;
  /// If an MPI launcher started several ranks, they share the work. Each must make the same call,
  /// and all but the first get only its `outcome` and `failure`. See docs/tuning.md.
  bool mpi = false;
  TaskOptions task;
  /// Either adds the pick `best`, which is the only one unless the budget has a limit too.
  std::optional<Limit> max_size;
  std::optional<Limit> max_latency;
  /// What latency means for a model that generates: decoding, or with an encoder both phases.
  std::optional<Phase> speed_of;
};

struct QuantizeOptions {
  std::filesystem::path model;
  std::filesystem::path output;  ///< Empty for NAME_FORMAT.onnx beside the model.
  /// Give either this or `plan`; with a target, its first format is the default.
  std::optional<Format> format;
  std::filesystem::path plan;
  DataOptions data;  ///< Optional for weight-only formats.
  KeepFloat keep_float;
  CommonOptions common;
  InterfaceOptions interface;
  bool external_data = false;
  std::optional<IoType> io_type;  ///< For the float32 inputs and outputs.
  TargetOptions target;
  /// Also replace files that onnxtune did not write, or that have changed since.
  bool overwrite = false;
  TaskOptions task;
  /// Layers fall back until it is kept, and a result that does not keep it is not written.
  Budget budget;
};

struct ReportOptions {
  std::vector<std::filesystem::path> paths;  ///< Runs, SeQTO's result files, or folders of either.
  std::filesystem::path output;              ///< A folder; empty to draw runs where they are.
  std::vector<Objective> objectives;         ///< Empty for all.
  CommonOptions common;
  bool overwrite = false;  ///< As in QuantizeOptions.
};

/// Where the inputs of a run come from: one of the first three, or else random values.
struct FeedOptions {
  std::filesystem::path load_ref;  ///< A folder of input_N.pb and output_N.pb, or of such folders.
  std::filesystem::path load_npz;
  DataOptions data;  ///< Only its source, samples and images are read.
  /// An input's number or name, and its sizes. The model stays as it is.
  std::vector<std::pair<std::string, std::vector<std::int64_t>>> shapes;
  /// Of random values, by type: {{"int64", -10}}.
  std::map<std::string, double> lower_bounds;
  std::map<std::string, double> upper_bounds;
};

struct VerifyOptions {
  std::optional<Reference> against;
  bool every_value = false;  ///< Implied unless there is a softmax axis.
  std::optional<std::int64_t> softmax_axis;
  /// One that is not given scales with each output. See docs/engines.md.
  std::optional<double> rtol;
  std::optional<double> atol;
  bool all_ops = false;  ///< Make every node's outputs the model's.
  std::filesystem::path save_onnx;
};

struct CompileOptions {
  bool only = false;
  std::string args;
  /// Folders; at most one of the three.
  std::filesystem::path save;
  std::filesystem::path load;
  std::filesystem::path cache;
  bool for_input_shapes = false;
  std::filesystem::path log;
  std::string model_name = "model";  ///< Of the file in `save` or `load`, without its extension.
};

/// See docs/engines.md.
struct RunOptions {
  std::filesystem::path model;  ///< Of any kind that an engine takes. Optional with `compile.load`.
  FeedOptions feed;
  std::size_t warmup = 0;
  std::size_t iterations = 1;  ///< For each sample.
  VerifyOptions verify;
  CompileOptions compile;
  std::filesystem::path save_ref;
  bool print_input = false;
  bool print_output = false;
  bool print_signatures = false;
  InterfaceOptions interface;
  CommonOptions common;
  /// Gets each sample's outputs, in order.
  std::function<void(std::string_view sample, const Arrays& outputs)> on_outputs;
  bool overwrite = false;  ///< As in QuantizeOptions.
};

/// One of the models of a diff. What is set here replaces the options that all share.
struct ComparedModel {
  std::filesystem::path path;  ///< Of any kind that an engine takes.
  DataSource data;             ///< The same samples in the same order, in this model's form.
  ImageOptions images;
  /// Outputs that are named here are paired by position.
  InterfaceOptions interface;
  std::vector<std::string> inputs;  ///< In the order of the first model's.
  std::optional<ScoreKind> scores;
  std::optional<Background> background;
};

struct LayerOptions {
  bool enabled = false;
  bool reduce = false;  ///< Implies `enabled`, and needs an output folder.
  /// A layer is at fault below this many dB. By default, that depends on its precision.
  std::optional<double> min_sqnr;
  std::size_t samples = 256;  ///< At most.
};

/// See docs/comparing.md.
struct DiffOptions {
  std::vector<ComparedModel> models;
  /// In place of `common.engine`. With neither, each model runs on its usual engine.
  std::vector<std::string> engines;
  std::filesystem::path output;  ///< A folder; empty to write nothing.
  DataOptions data;              ///< With no source, samples are made up.
  Budget budget;                 ///< Anything set here, even `confidence` alone, makes it a gate.
  bool all_pairs = false;
  std::size_t repeat = 1;  ///< Runs of each sample.
  LayerOptions layers;
  InterfaceOptions interface;
  bool overwrite = false;
  CommonOptions common;
  bool mpi = false;  ///< As in TuneOptions.
  TaskOptions task;
};

/// See docs/comparing.md.
struct MutateOptions {
  std::filesystem::path model;
  std::filesystem::path output;  ///< A folder.
  std::size_t count = 20;
  std::vector<Mutation> kinds;  ///< Empty for all.
  std::vector<std::string> at;  ///< Globs of node names; empty for all nodes.
  DataOptions data;             ///< With no source, the mutants are only written.
  std::vector<std::string> engines;
  Budget budget;  ///< A mutant that breaks it is caught.
  InterfaceOptions interface;
  bool overwrite = false;
  CommonOptions common;
  TaskOptions task;
  MutationLevel level = MutationLevel::kGraph;
};

/// See docs/targets.md.
struct CompatOptions {
  std::filesystem::path model;
  std::string target;            ///< As TargetOptions::name.
  std::filesystem::path output;  ///< A folder; empty to write nothing.
  bool probe = false;            ///< Also try what fits, quantized, on `common.engine`.
  DataOptions data;              ///< The probe runs one sample; with no source, a made-up one.
  InterfaceOptions interface;
  bool overwrite = false;
  CommonOptions common;
};

struct ServeOptions {
  /// File descriptors. Nothing else may write to the second.
  int input = 0;
  int output = 1;
  CommonOptions common;
};

/// See docs/tasks.md.
struct EvalOptions {
  std::vector<ComparedModel> models;  ///< The others' drops are from the first.
  DataOptions data;
  std::optional<double> confidence;  ///< Of each end of an interval; 0.95 by default.
  InterfaceOptions interface;
  CommonOptions common;
  TaskOptions task;
};

/// See docs/converting.md.
struct ConvertOptions {
  /// A file, a folder, hf://OWNER/REPO[/PATH] or torchvision:NAME.
  std::filesystem::path source;
  std::filesystem::path output;  ///< An .onnx or a .tflite file; any other name is a folder.
  std::optional<Converter> via;  ///< By default the usual one for the source.
  bool via_all = false;          ///< Tries every converter, and keeps the first that agrees.
  /// As in InterfaceOptions. The result then need not take other sizes.
  std::vector<std::pair<std::string, std::vector<std::int64_t>>> shapes;
  DataOptions data;  ///< With no source, only made-up samples are compared.
  Budget budget;     ///< With no limit set, an SQNR that suits the source's precision.
  bool overwrite = false;
  CommonOptions common;  ///< Its engine runs the result.
  TaskOptions task;
};

struct InspectOptions {
  std::filesystem::path model;
  CommonOptions common;
  TaskOptions task;
};

}  // namespace onnxtune
#pragma GCC visibility pop
