#include "base/tensor_store.h"

namespace onnxtune::inline base {

TensorStore::Slot TensorStore::store(const Tensor& tensor) {
  const size_t bytes = tensor.bytes().size();
  if (!tensor.is_storable()) return {};
  if (bytes <= memory_left_) {
    memory_left_ -= bytes;
    return {.resident = tensor.detached()};
  }
  if (!file_) file_ = unnamed_file();
  if (!file_->write_at(file_size_, tensor.bytes())) {
    throw input_error("cannot cache samples on disk: {}; set TMPDIR, or use @samples",
                      system_error_text());
  }
  file_size_ += bytes;
  return {.spilled_type = tensor.type(),
          .shape = tensor.shape(),
          .offset = file_size_ - bytes,
          .bytes = bytes};
}

void TensorStore::put(size_t key, const Tensors& tensors) {
  const std::scoped_lock lock(mutex_);
  std::vector<Slot> slots;
  for (const Tensor& tensor : tensors) slots.push_back(store(tensor));
  slots_[key] = std::move(slots);
}

bool TensorStore::has(size_t key) const {
  const std::scoped_lock lock(mutex_);
  return slots_.contains(key);
}

Tensors TensorStore::get(size_t key) const {
  std::unique_lock lock(mutex_);
  const std::vector<Slot> slots = slots_.at(key);
  lock.unlock();

  Tensors tensors;
  for (const Slot& slot : slots) {
    if (slot.spilled_type == DataType::kUndefined) {
      tensors.push_back(slot.resident);
      continue;
    }
    std::string bytes(slot.bytes, '\0');
    if (!file_->read_at(slot.offset, bytes))
      throw input_error("cannot read cached samples: {}", system_error_text());
    tensors.emplace_back(slot.spilled_type, slot.shape, Bytes::own(std::move(bytes)));
  }
  return tensors;
}

}  // namespace onnxtune::inline base
