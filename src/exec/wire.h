#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace onnxtune::exec {

/// Carries bytes between the ranks of a parallel job.
class Wire {
 public:
  Wire() = default;
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  virtual ~Wire() = default;

  virtual size_t rank() const = 0;
  virtual size_t size() const = 0;
  /// How many ranks run on the same cores as this one, itself included.
  virtual size_t crowd() const = 0;
  /// Every rank calls it, with a message for each rank, and gets one from each.
  virtual std::vector<std::string> swap(const std::vector<std::string_view>& messages) = 0;
};

/// The name of the MPI module's one function, which takes nothing and returns a Wire* for good.
constexpr const char* kWireEntry = "onnxtune_mpi_wire";

/// Null unless a launcher started several ranks. Throws InputError if they cannot be reached.
Wire* launcher_wire();

}  // namespace onnxtune::exec
