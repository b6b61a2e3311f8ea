// The only code that calls MPI. It is a module of its own, which base/wire.cpp loads. It keeps to
// C++17, so that a cluster's own compiler can build it.

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdint>
#include <thread>

#include "exec/wire.h"

namespace onnxtune::mpi {
namespace {

/// MPI counts in an int.
constexpr size_t kChunkBytes = size_t{1} << 30U;

int affinity_colour() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) != 0) return 0;
  const std::string_view mask(reinterpret_cast<const char*>(&cores), sizeof(cores));
  return static_cast<int>(std::hash<std::string_view>()(mask) % INT_MAX);
}

/// MPI_Wait spins, and would take the cores of a rank that is still working or timing.
void wait_idly(MPI_Request& request) {
  std::chrono::microseconds pause(20);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    std::this_thread::sleep_for(pause);
    pause = std::min(pause + pause / 8, std::chrono::microseconds(2000));
  }
}

class MpiWire final : public exec::Wire {
 public:
  MpiWire() {
    int started = 0;
    MPI_Initialized(&started);
    ends_mpi_ = started == 0;
    int granted = 0;
    if (ends_mpi_) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
    MPI_Comm_dup(MPI_COMM_WORLD, &world_);
    MPI_Comm_rank(world_, &rank_);
    MPI_Comm_size(world_, &size_);

    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm cores = MPI_COMM_NULL;
    MPI_Comm_split_type(world_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_split(host, affinity_colour(), 0, &cores);
    MPI_Comm_size(cores, &crowd_);
    MPI_Comm_free(&cores);
    MPI_Comm_free(&host);
  }

  ~MpiWire() override {
    if (ends_mpi_) MPI_Finalize();
  }

  size_t rank() const override { return rank_; }
  size_t size() const override { return size_; }
  size_t crowd() const override { return crowd_; }

  std::vector<std::string> swap(const std::vector<std::string_view>& messages) override {
    std::vector<uint64_t> sending;
    for (const std::string_view message : messages) sending.push_back(message.size());
    std::vector<uint64_t> coming(size_);
    std::vector<MPI_Request> requests(1);
    MPI_Ialltoall(sending.data(), 1, MPI_UINT64_T, coming.data(), 1, MPI_UINT64_T, world_,
                  requests.data());
    wait_idly(requests.front());

    std::vector<std::string> received(size_);
    const auto chunk = [](size_t left) { return static_cast<int>(std::min(left, kChunkBytes)); };
    for (int peer = 0; peer < size_; ++peer) {
      received[peer].resize(coming[peer]);
      for (size_t at = 0; at < coming[peer]; at += kChunkBytes) {
        MPI_Irecv(&received[peer][at], chunk(coming[peer] - at), MPI_BYTE, peer, 0, world_,
                  &requests.emplace_back());
      }
      for (size_t at = 0; at < sending[peer]; at += kChunkBytes) {
        MPI_Isend(&messages[peer][at], chunk(sending[peer] - at), MPI_BYTE, peer, 0, world_,
                  &requests.emplace_back());
      }
    }
    std::vector<MPI_Status> statuses(requests.size());
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), statuses.data());
    return received;
  }

 private:
  MPI_Comm world_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  int crowd_ = 1;
  bool ends_mpi_ = false;
};

}  // namespace
}  // namespace onnxtune::mpi

extern "C" onnxtune::exec::Wire* onnxtune_mpi_wire() {
  static onnxtune::mpi::MpiWire wire;
  return &wire;
}
