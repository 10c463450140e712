// The oracles are libjpeg's encoder, whose files are flawless, and its decoder's complaints.
#include <random>
#include <string>
#include <vector>

#include "gridsnip/codecs/image.h"
#include "gridsnip/tests/codecs/image_files.h"
#include "gtest/gtest.h"

namespace gridsnip::testing {
namespace {

using codecs::IsPlainJpeg;

// From blocks that end at once to ones that use every coefficient and the longest codes.
std::vector<std::string> Files() {
  std::vector<std::string> files;
  for (const Size size : {Size{1, 1}, Size{16, 32}, Size{171, 45}}) {
    for (const int quality : {1, 50, 95, 100}) {
      for (int kind = 0; kind < 6; ++kind) {
        const bool gray = kind % 3 == 0;
        files.push_back(MakeJpeg({.size = size,
                                  .colors = gray ? JpegColors::kGray : JpegColors::kYCbCr,
                                  .pixels = RandomBytes(size.height * size.width * (gray ? 1 : 3)),
                                  .restart_rows = kind / 3,
                                  .quality = quality,
                                  .subsampled = kind % 3 == 2}));
      }
    }
  }
  // These are checked in parts.
  for (const bool subsampled : {false, true}) {
    files.push_back(MakeJpeg({.size = {333, 420},
                              .colors = JpegColors::kYCbCr,
                              .pixels = RandomBytes(size_t{333} * 420 * 3),
                              .quality = 95,
                              .subsampled = subsampled}));
  }
  return files;
}

size_t ScanStart(const std::string& file) {
  const size_t marker = file.find("\xFF\xDA");
  return marker + 2 + file[marker + 3];
}

TEST(HuffmanScan, WhatAnEncoderWritesIsPlainWhateverFollowsIt) {
  for (const std::string& file : Files()) {
    EXPECT_TRUE(IsPlainJpeg(file));
    EXPECT_TRUE(IsPlainJpeg(file + "trailer\xFF"));
  }
}

TEST(HuffmanScan, TheThreadsPartsMayComeInAnyOrder) {
  int64_t parts = 0;
  const auto backwards = [&](int64_t count, RangeBody body) {
    for (parts = count; count > 0; --count) body(count - 1, count);
  };
  EXPECT_TRUE(IsPlainJpeg(Files().back(), backwards));
  EXPECT_GT(parts, 2);
}

TEST(HuffmanScan, AScanWithUnitsToSpareIsNot) {
  std::string file = Files().back();
  // The height, which loses a row of units.
  file[file.find("\xFF\xC0") + 6] -= 16;
  EXPECT_FALSE(IsPlainJpeg(file));
}

TEST(HuffmanScan, AScanThatLacksBytesOrHasOneMoreIsNot) {
  for (const std::string& file : Files()) {
    const size_t end = file.size() - 2;
    for (size_t size = ScanStart(file); size < end; size += 1 + (end - size) / 8) {
      EXPECT_FALSE(IsPlainJpeg(file.substr(0, size) + "\xFF\xD9")) << size << " of " << end;
    }
    EXPECT_FALSE(IsPlainJpeg(file.substr(0, end)));
    EXPECT_FALSE(IsPlainJpeg(file.substr(0, end) + "x\xFF\xD9"));
  }
}

TEST(HuffmanScan, NorIsOneWithBitsThatAreNoCode) {
  const std::string ones("\xFF\0\xFF\0\xFF\0\xFF\0\xFF\0", 10);
  for (std::string file : Files()) {
    EXPECT_FALSE(IsPlainJpeg(file.insert((ScanStart(file) + file.size() - 2) / 2, ones)));
  }
}

TEST(HuffmanScan, LibjpegReadsEveryDamagedFileThatStillCountsAsPlain) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  int plain = 0;
  for (const std::string& whole : Files()) {
    for (int round = 0; round < 20; ++round) {
      std::string file = whole;
      const size_t start = ScanStart(file);
      file[start + random() % (file.size() - start)] ^= 1 << random() % 8;
      if (!IsPlainJpeg(file)) continue;
      ++plain;
      EXPECT_TRUE(codecs::DecodeImage(file, {}).ok());
    }
  }
  // A flip among a coefficient's own bits leaves the codes as they were.
  EXPECT_GT(plain, 100);
}

}  // namespace
}  // namespace gridsnip::testing
