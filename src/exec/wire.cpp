#include "exec/wire.h"

#include <dlfcn.h>

#include <cstdlib>

#include "base/error.h"

namespace onnxtune::exec {
namespace {

/// As MPICH, Open MPI and srun say it.
size_t launched_ranks() {
  for (const char* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) return parse_number<size_t>(value).value_or(1);
  }
  return 1;
}

}  // namespace

Wire* launcher_wire() {
  const size_t ranks = launched_ranks();
  if (ranks < 2) return nullptr;
  // MPI's libraries take over signals as they load, so a run on one machine never loads them.
  void* module = dlopen("libonnxtune_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  void* entry = module ? dlsym(module, kWireEntry) : nullptr;
  if (!entry) {
    throw input_error(
        "started as {} ranks, but has no MPI ({}); install it with MPI=ON, or give @no-mpi", ranks,
        dlerror());
  }
  Wire* wire = reinterpret_cast<Wire* (*)()>(entry)();
  if (wire->size() > 1) return wire;
  throw input_error(
      "started as {} ranks, but MPI sees one; use this MPI's own mpiexec, or srun --mpi=pmi2",
      ranks);
}

}  // namespace onnxtune::exec
