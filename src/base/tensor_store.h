#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "base/files.h"
#include "base/tensor.h"

namespace onnxtune::inline base {

/// Tensors by sample number: in memory up to a limit, and past it in a file that has no name, so
/// that nothing outlives the process. Thread-safe.
class TensorStore {
 public:
  explicit TensorStore(size_t memory_limit) : memory_left_(memory_limit) {}

  void put(size_t key, const Tensors& tensors);
  bool has(size_t key) const;
  Tensors get(size_t key) const;

 private:
  struct Slot {
    Tensor resident;
    DataType spilled_type = DataType::kUndefined;
    Shape shape;
    size_t offset = 0;
    size_t bytes = 0;
  };

  Slot store(const Tensor& tensor);

  mutable std::mutex mutex_;
  std::unordered_map<size_t, std::vector<Slot>> slots_;
  size_t memory_left_;
  std::unique_ptr<Descriptor> file_;
  size_t file_size_ = 0;
};

}  // namespace onnxtune::inline base
