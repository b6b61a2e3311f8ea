#include "eval/memory.h"

#include <thread>

#include "base/linux.h"

namespace onnxtune::eval {
namespace {

/// Without what the allocator only keeps for later.
size_t bytes_in_use() {
  release_free_memory();
  return resident_bytes();
}

}  // namespace

std::optional<Memory> measure_memory(const std::function<std::unique_ptr<engine::Session>()>& load,
                                     const engine::Engine& engine, const std::string& key,
                                     exec::Executor& executor) {
  if (!engine.traits().stock) return std::nullopt;
  const Json fields = executor.once("memory/" + key, [&] {
    const size_t before = bytes_in_use();
    // The kernel's own high-water mark could only be read after resetting it for the whole process.
    size_t peak = before;
    std::jthread watcher([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::microseconds(500)))
        peak = std::max(peak, resident_bytes());
    });
    const std::unique_ptr<engine::Session> session = load();
    watcher.request_stop();
    watcher.join();
    peak = std::max(peak, resident_bytes());
    return Json::array({std::max(bytes_in_use(), before) - before, peak - before});
  });
  return Memory{fields.at(0), fields.at(1)};
}

}  // namespace onnxtune::eval
