#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "base/files.h"
#include "base/npy.h"

// Every function here throws InputError, naming the file.

namespace onnxtune::inline base {

/// An array in a .npy or .npz file. The file is never mapped, and only what is asked for is kept,
/// so it may be larger than memory. Rows are the entries of the first axis, which must exist.
class StoredArray {
 public:
  /// Gives the row at a place in the list that it was made for, with a first axis of 1. It is
  /// thread-safe.
  using RowReader = std::function<Tensor(size_t place)>;

  /// `member` is its index in an archive.
  StoredArray(fs::path path, std::optional<size_t> member);

  /// Undefined if it holds objects, and then it cannot be read.
  DataType type() const { return header_.type; }
  const Shape& shape() const { return header_.shape; }
  size_t rows() const { return static_cast<size_t>(shape().at(0)); }

  Tensor read() const;
  /// At most `count` rows from the start.
  Tensor head(size_t count) const;
  /// `rows` must ascend. An archive is read through once, here.
  RowReader select(std::span<const size_t> rows) const;
  /// Gives all rows in order, some at a time, until `take` returns false.
  void for_each_block(const std::function<bool(const Tensor&)>& take) const;

 private:
  class Stream;

  size_t row_size() const { return data_size_ / std::max<size_t>(1, rows()); }
  Tensor decode_rows(size_t count, std::string bytes) const;
  Tensor gather(Stream& stream, std::span<const size_t> rows) const;
  RowReader read_from(std::shared_ptr<const Descriptor> file, std::vector<size_t> offsets) const;

  fs::path path_;
  std::optional<size_t> member_;
  NpyHeader header_;
  size_t data_size_ = 0;
};

/// By name. The one array of a .npy file is named after the file.
std::map<std::string, StoredArray> open_arrays(const fs::path& path);

/// Whether the file begins as a .npy or .npz does.
bool is_array_file(const fs::path& path);

}  // namespace onnxtune::inline base
