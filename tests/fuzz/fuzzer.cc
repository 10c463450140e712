// libFuzzer's entry points.
#include "gridsnip/tests/fuzz/fuzzer.h"

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  if (*argc < 2 || !std::filesystem::is_directory((*argv)[1])) return 0;
  int number = 0;
  for (const std::string& seed : gridsnip::fuzz::Seeds()) {
    std::ofstream file(absl::StrCat((*argv)[1], "/seed-", number++), std::ios::binary);
    CHECK(file << seed << std::flush) << "cannot write to " << (*argv)[1];
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  gridsnip::fuzz::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}
