#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxtune/options.h"
#include "onnxtune/results/named.h"

// What the results of several commands share. See results.h.

#pragma GCC visibility push(default)
namespace onnxtune {

enum class Outcome : std::uint8_t {
  kDone,  ///< Also for a `tune` that was stopped, and still has models that keep the budget.
  kCheckFailed,
  kStopped,
  kEngineFailed,  ///< Of one cell of a `diff`, or as below. Otherwise EngineError is thrown.
  kBadInput,      ///< Only on MPI ranks other than the first, which throws.
};

struct Result {
  std::string json;     ///< One object with a format version. See docs/files.md.
  std::string summary;  ///< The same, as text for a terminal.
  std::string failure;  ///< One line on why the outcome is not kDone.
  std::vector<std::filesystem::path> models;  ///< Those written, in the order of the JSON.
  Outcome outcome = Outcome::kDone;
  std::vector<std::string> warnings;
  std::string version;  ///< Of the onnxtune that gave the result.
};

/// Of a command that may write a folder of files.
struct FolderResult : Result {
  std::string identity;  ///< What makes it the same run, as JSON; empty if there is no folder.
  std::vector<std::filesystem::path> files;
};

namespace results {

/// The word that files have for an enumerator of this namespace.
template <typename Enum>
constexpr auto to_string(Enum value) -> decltype(std::string_view(words(value)[0])) {
  return words(value).at(static_cast<std::size_t>(value));
}

/// From best to worst; and then that of a model whose accuracy had no limit.
enum class Verdict : std::uint8_t { kCertified, kEstimated, kInsufficient, kFailed, kMeasured };
constexpr auto words(Verdict /*tag*/) {
  return std::array{"certified", "estimated", "insufficient", "failed", "measured"};
}

enum class Stop : std::uint8_t { kInterrupt, kTimeLimit };
constexpr auto words(Stop /*tag*/) { return std::array{"interrupt", "time_limit"}; }

/// An SQNR that means no noise at all. Its negative means that the values cannot be compared.
constexpr double kExactDb = 300;

struct Interval {
  double estimate = 0;
  double low = 0;
  double high = 0;
};

/// What was measured of a model against its reference. See metric.h for the names.
struct Metrics {
  Named<Interval> intervals;  ///< Such as "agreement" and "sqnr_db".
  Named<double> numbers;      ///< Such as "accuracy" and "kl_divergence".

  std::optional<Interval> interval(std::string_view name) const {
    return intervals.contains(name) ? std::optional(intervals[name]) : std::nullopt;
  }
  std::optional<double> number(std::string_view name) const {
    return numbers.contains(name) ? std::optional(numbers[name]) : std::nullopt;
  }
};

struct OwnScoreLimit {
  std::string name;
  double max_drop = 0;
  double span = 1;
};

/// The default limit on an output that the budget does not cover. It has one of the two.
struct Guard {
  std::string output;
  std::optional<double> min_sqnr;
  std::optional<double> min_unchanged;
};

struct Budget {
  Named<double> limits;  ///< Such as "min_agreement".
  std::optional<OwnScoreLimit> own_score;
  std::optional<double> confidence;
  bool is_default = false;
  std::vector<Guard> guards;
  Named<double> further_guards;  ///< Default lower limits, by the name of their metric.
};

struct ModelFile {
  std::filesystem::path path;
  std::string hash;
  std::size_t bytes = 0;
  std::filesystem::path folder;  ///< The model folder that holds `path`, if that was given.
};

struct Machine {
  std::string engine;
  std::string cpu;
  bool true_halves = false;
  std::size_t jobs = 0;
  std::size_t threads = 0;
  bool emulated = false;  ///< The engine's results are a device's, but its times are not.
};

/// Which nodes a provider took for its device. Conversions to and from integers are not listed.
struct Assignment {
  struct Node {
    std::string name;
    std::string op;
  };
  std::string provider;
  std::optional<std::size_t> segments;  ///< Nothing for a provider that runs nodes one by one.
  std::vector<std::string> taken;
  std::vector<Node> left;  ///< To the CPU.
};

struct Rank {
  std::string host;
  std::size_t jobs = 0;
  double cpu_seconds = 0;
  std::size_t bytes_sent = 0;
};

/// What a model's outputs were taken to mean.
struct Scoring {
  std::size_t outputs = 0;
  std::vector<std::string> unjudged;
  std::optional<std::string> class_output;
  bool labels_used = false;
  std::string label_problem;
  /// Of the outputs. Release 0.2.0 stored neither these nor the rest.
  std::vector<std::string> names;
  std::vector<Role> roles;
  std::optional<Detector> detector;
  std::optional<Pooling> pooling;  ///< If an embedding has a vector for each token.
};

/// A metric of the task for each class, of the reference and of the model.
struct ClassFigures {
  struct Class {
    std::string name;
    std::size_t count = 0;  ///< Of its samples, objects, entities or pixels in the labels.
    double reference = 0;
    double value = 0;
  };
  std::string metric;
  std::vector<Class> classes;
};

/// Its sides are shares of those of the sample's thumbnail.
struct DrawnBox {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
  std::string name;
  double score = 0;
  bool matched = false;  ///< By a box of the other side.
};

struct TaggedWord {
  std::string word;
  std::string reference_tag;
  std::string tag;
  std::string label;
};

/// What a sample holds, and what each side made of it. Members that do not apply are empty.
struct SampleView {
  std::string text;
  /// The names of the reference's class, of the model's and of the label.
  std::string reference_class;
  std::string top_class;
  std::string label;
  std::optional<double> changed_share;  ///< Of its boxes, tokens or pixels.
  std::vector<DrawnBox> reference_boxes;
  std::vector<DrawnBox> boxes;
  std::optional<std::size_t> reference_mask;  ///< This and the next are thumbnails.
  std::optional<std::size_t> mask;
  std::vector<TaggedWord> words;
  /// The text that each side generated or transcribed.
  std::optional<std::string> reference_output;
  std::optional<std::string> output;

  bool has_boxes() const { return !reference_boxes.empty() || !boxes.empty(); }
};

/// A sample on which a model differs from its reference.
struct ChangedSample {
  std::string name;
  std::optional<std::int64_t> reference_class;  ///< `float_class` in run.json.
  std::optional<std::int64_t> top_class;        ///< `class` in the JSON.
  std::optional<std::int64_t> label;
  std::optional<double> kl_divergence;
  double sqnr_db = 0;
  std::optional<std::size_t> thumbnail;
  std::optional<SampleView> view;
};

}  // namespace results

/// Of a command that was stopped with nothing to write.
struct StoppedResult : Result {
  std::optional<results::Stop> stopped;
};

}  // namespace onnxtune
#pragma GCC visibility pop
