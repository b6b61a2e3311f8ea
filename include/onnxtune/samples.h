#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// Samples and scores that come from the calling program. See docs/library.md.

#pragma GCC visibility push(default)
namespace onnxtune {

/// Elements that are not copied, in any type that ONNX has.
struct ArrayView {
  std::string type;  ///< As `inspect` names it, such as "float16" or "string".
  /// Elements of less than a byte are packed from the low bits up. Each string follows its length
  /// in four bytes.
  std::string_view bytes;
  std::shared_ptr<const void> owner;  ///< Keeps them alive, and unchanged.
};

/// A row-major tensor. An input is converted to the model's type. An output of another type
/// arrives as float if it has fractions, and as int64 if not.
struct Array {
  std::vector<std::int64_t> shape;
  std::variant<std::vector<float>, std::vector<double>, std::vector<std::int8_t>,
               std::vector<std::uint8_t>, std::vector<std::int32_t>, std::vector<std::int64_t>>
      values;
  /// For an input, it takes the place of `values`. Every output has one.
  std::optional<ArrayView> view;
};

/// By the names of a model's inputs, or of its outputs. A lone input may have any name.
using Arrays = std::map<std::string, Array>;

/// Samples: either a `path`, as for --data, or `size` and `read`.
struct DataSource {
  std::filesystem::path path;
  std::size_t size = 0;
  /// Called from several threads at once, and must give the same values for an index each time.
  /// To skip a sample, throw InputError.
  std::function<Arrays(std::size_t index)> read;
  std::vector<std::int64_t>
      labels;  ///< With `read`: none, or a class for each sample, or for each row of its batch.

  bool empty() const { return path.empty() && !read; }
};

DataSource in_memory(std::vector<Arrays> samples, std::vector<std::int64_t> labels = {});

/// What a model gave for one sample.
struct SampleOutputs {
  std::string_view name;  ///< For a file, its path.
  std::size_t index;      ///< In its source.
  bool from_holdout;      ///< That source is DataOptions::holdout_data.
  const Arrays& outputs;
  const Arrays& reference;                ///< The float model's; in a diff, the reference's.
  std::span<const std::int64_t> classes;  ///< Its labels, if those are classes.
};

/// A limit on the caller's own measure of quality. Give `measure`, or `keep` and `reduce`.
struct OwnScore {
  std::string name = "score";
  /// Higher is better. Called from several threads at once, for the reference too.
  std::function<double(const SampleOutputs&)> measure;
  double max_drop = 0;  ///< Of its mean over samples, from the reference's.
  double span = 1;      ///< The most that one sample can lose, which intervals must allow for.
  /// For a score of a whole set: the numbers to keep of one sample. Called as `measure` is.
  std::function<std::vector<double>(const SampleOutputs&)> keep;
  /// The score of samples, from what was kept of each. One may be listed several times.
  std::function<double(const std::vector<std::span<const double>>&)> reduce;
};

}  // namespace onnxtune
#pragma GCC visibility pop
