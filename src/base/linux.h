#pragma once

#include <cstddef>
#include <filesystem>

// What only Linux offers in this form. A port replaces this file, cpu.cpp and parts of process.cpp.

namespace onnxtune::inline base {

/// Those that this process may run on.
size_t usable_cores();
/// Gives the system back what the allocator only keeps for later.
void release_free_memory();
size_t resident_bytes();
/// Empty if it is not known.
std::filesystem::path program_path();

}  // namespace onnxtune::inline base
