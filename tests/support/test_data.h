// Public test data, which lives outside the repository.
#pragma once

#include <filesystem>
#include <string>

#include "gtest/gtest.h"

namespace gridsnip::testing {

// The folder named by GRIDSNIP_TEST_DATA; empty when that is unset.
std::filesystem::path TestData();

// Fails the test when the file cannot be read.
std::string ReadFile(const std::filesystem::path& path);

}  // namespace gridsnip::testing

#define GRIDSNIP_SKIP_WITHOUT_TEST_DATA()      \
  if (::gridsnip::testing::TestData().empty()) \
  GTEST_SKIP() << "GRIDSNIP_TEST_DATA does not name a folder of test data"
