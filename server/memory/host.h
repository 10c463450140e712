// What Linux says of this process's memory.
#pragma once

#include <cstdint>
#include <filesystem>

namespace gridsnip::server {

// The least of the machine's memory and the limits of this process's cgroup, of either version,
// and of those above it. `root` stands for / in tests.
int64_t HostMemoryLimit(const std::filesystem::path& root = "/");

int64_t ProcessResidentBytes();

}  // namespace gridsnip::server
