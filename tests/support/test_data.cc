#include "gridsnip/tests/support/test_data.h"

#include <cstdlib>
#include <fstream>
#include <iterator>

namespace gridsnip::testing {

std::filesystem::path TestData() {
  const char* folder = std::getenv("GRIDSNIP_TEST_DATA");
  return folder == nullptr ? "" : folder;
}

std::string ReadFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file.is_open()) << "cannot read " << path;
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace gridsnip::testing
