// gridsnip ragged-to-dense and gridsnip sparse-conv against the gridsnip-server executable.
#include <cmath>
#include <cstdint>

#include "gridsnip/tests/client/command/command_fixture.h"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class RaggedCommand : public CommandFixture {
 protected:
  RaggedCommand() { WriteFile("splits.txt", "0\n2\n3\n"); }

  static std::string Call(std::string_view arguments) {
    return absl::StrCat("ragged-to-dense --row-splits splits.txt --columns 2 --out out.npy ",
                        arguments);
  }
};

TEST_F(RaggedCommand, AnArrayKeepsItsType) {
  Save("values.npy", Tensor::Of<int8_t>({3}, {1, 2, -128}));
  EXPECT_THAT(Succeeds(Call("values.npy --default -1 --out-lengths lengths.npy")).out,
              HasSubstr("Wrote out.npy: int8 [2,2]"));
  EXPECT_THAT(Values("out.npy"), ElementsAre(1, 2, -128, -1));
  EXPECT_THAT(Values("lengths.npy"), ElementsAre(2, 1));

  Save("values.npy", Tensor::Of<int64_t>({3}, {1, 2, 3}));
  Succeeds(Call("values.npy --default 9223372036854775807"));
  EXPECT_THAT(Load("out.npy").Values<int64_t>(), ElementsAre(1, 2, 3, INT64_MAX));

  Save("values.npy", {ElementType::kBool, {3}, absl::Cord(std::string(3, '\0'))});
  Succeeds(Call("values.npy --default true"));
  EXPECT_THAT(Values("out.npy"), ElementsAre(0, 0, 0, 1));
}

TEST_F(RaggedCommand, TextHasAnItemOnEachLineOrScalarsOnOne) {
  for (const char* text : {"1\n2\n3\n", "1, 2, 3", "token\r\n1\r\n2\r\n3\r\n", "[1, 2, 3]"}) {
    WriteFile("values", text);
    EXPECT_THAT(Succeeds(Call("values --dtype int32")).out, HasSubstr("int32 [2,2]")) << text;
    EXPECT_THAT(Values("out.npy"), ElementsAre(1, 2, 3, 0)) << text;
  }
  WriteFile("values", "x;y\n1,5;2\n3;4\n5;6\n");
  EXPECT_THAT(Succeeds(Call("values --default -7,8")).out, HasSubstr("float64 [2,2,2]"));
  EXPECT_THAT(Values("out.npy"), ElementsAre(1.5, 2, 3, 4, 5, 6, -7, 8));
  Succeeds(Call("values --default -inf"));
  EXPECT_THAT(Values("out.npy"), ElementsAre(1.5, 2, 3, 4, 5, 6, -INFINITY, -INFINITY));

  WriteFile("values", "1 2 3\n");
  WriteFile("splits.txt", "0 1");
  EXPECT_THAT(Succeeds(Call("values")).out, HasSubstr("[1,2,3]"));
}

TEST_F(RaggedCommand, FailuresNameTheirCauseAndWriteNothing) {
  Save("bytes.npy", Tensor::Of<uint8_t>({3}, {1, 2, 3}));
  WriteFile("reals.txt", "1\n2.5\n70000\n");
  WriteFile("uneven.txt", "1 2\n3\n4 5\n");
  WriteFile("short.txt", "1\n2\n");
  ExpectFailure(Call("bytes.npy --default -1"), 1, "expected 0 to 255 for uint8");
  ExpectFailure(Call("bytes.npy --default 0.5"), 1, "\"0.5\" is no value of type uint8");
  ExpectFailure(Call("bytes.npy --default 1,2"), 1, "--default has 2 values");
  ExpectFailure(Call("reals.txt --dtype int32"), 1, "reals.txt: element 1 is 2.5");
  ExpectFailure(Call("reals.txt --dtype float16"), 1, "too large for float16");
  ExpectFailure(Call("uneven.txt"), 1, "line 2 has 1 numbers; expected 2");
  ExpectFailure(Call("short.txt"), 1, "row_splits[2] is 3");
  ExpectFailure(Call("bytes.npy --out-lengths bytes.npy"), 1, "would replace this input");
  ExpectFailure("ragged-to-dense bytes.npy --row-splits splits.txt --out out.npy", 2, "--columns");
}

TEST_F(RaggedCommand, ColumnsThatAreNotWhatTheySeemAreRefused) {
  for (const auto& [text, words] : {std::pair(",x\n0,5\n1,6\n2,7\n", "pandas' index"),
                                    {"height\n1,5\n2,25\n3,5\n", "\"1,5\" under a single name"},
                                    {"height\nN/A\n1\n2\n3\n", "line 2 has \"N/A\""}}) {
    WriteFile("values.csv", text);
    ExpectFailure(Call("values.csv"), 1, words);
  }
}

// Three voxels in a row, at x = 2, 1 and 4, under a filter that is three wide.
class SparseCommand : public CommandFixture {
 protected:
  SparseCommand() {
    Save("features.npy", Tensor::Of<float>({3, 1}, {1, 2, 3}));
    Save("filters.npy", Tensor::Of<float>({1, 1, 3, 1, 1}, {1, 10, 100}));
    WriteFile("voxels.csv", "batch,z,y,x\n0,0,0,2\n0,0,0,1\n0,0,0,4\n");
  }

  static std::string Call(std::string_view flags, std::string_view features = "features.npy",
                          std::string_view rulebook = "--coordinates voxels.csv") {
    return absl::StrCat("sparse-conv ", features, " --filters filters.npy --out out.npy ", rulebook,
                        " ", flags);
  }
};

TEST_F(SparseCommand, ASubmanifoldLayerKeepsTheOrderOfItsVoxels) {
  WriteFile("bias.txt", "-20\n");
  EXPECT_THAT(Succeeds(Call("--submanifold")).out, HasSubstr("float32 [3,1]"));
  EXPECT_THAT(Values("out.npy"), ElementsAre(12, 120, 30));
  EXPECT_FALSE(std::filesystem::exists("out.coordinates.npy"));

  EXPECT_THAT(Succeeds(Call("--submanifold --bias bias.txt --relu --dtype float16")).out,
              HasSubstr("float16 [3,1]"));
  EXPECT_THAT(Values("out.npy"), ElementsAre(0, 100, 10));
  Succeeds(Call("--submanifold --dilation 2"));
  EXPECT_THAT(Values("out.npy"), ElementsAre(310, 20, 31));
}

TEST_F(SparseCommand, AStridedLayerWritesItsCoordinatesAndCanBeInverted) {
  const std::string window = "--spatial-shape 1x1x6 --stride 2 --padding 0x0x1";
  EXPECT_THAT(Succeeds(Call(window)).out, HasSubstr("spatial shape is 1x1x3"));
  EXPECT_THAT(Values("out.npy"), ElementsAre(200, 12, 30));
  EXPECT_THAT(Values("out.coordinates.npy"), ElementsAre(0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 2));

  std::filesystem::rename("out.npy", "coarse.npy");
  Succeeds(Call(window + " --inverse", "coarse.npy"));
  EXPECT_THAT(Values("out.npy"), ElementsAre(120, 20012, 300));
}

TEST_F(SparseCommand, TwoDimensionsAndSeveralChannelsComeFromText) {
  WriteFile("filters.npy", "[[[[1, 0, 1], [0, 1, 1]]]]");
  WriteFile("bias.txt", "100 200 300");
  WriteFile("voxels.csv", "id,batch,y,x\n7,0,-5,5\n");
  WriteFile("features.csv", "height,intensity\n1,2\n");
  Succeeds(Call("--submanifold --bias bias.txt --first-column 2", "features.csv"));
  EXPECT_THAT(Values("out.npy"), ElementsAre(101, 202, 303));
}

TEST_F(SparseCommand, TakesMmcvsRulebook) {
  WriteFile("pairs.json", "[[[0, 1], [1, 0]], [[2, -1], [1, -1]], [[-1, -1], [-1, -1]]]");
  WriteFile("counts.txt", "2 1 0");
  const std::string rulebook = "--pairs pairs.json --counts counts.txt";
  Succeeds(Call("--outputs 2", "features.npy", rulebook));
  EXPECT_THAT(Values("out.npy"), ElementsAre(2, 31));
  ExpectFailure(Call("--outputs 1", "features.npy", rulebook), 1, "pairs[0,1,0] is 1");
}

TEST_F(SparseCommand, FailuresNameTheirCauseAndWriteNothing) {
  ExpectFailure(Call(""), 2, "expected --submanifold or --spatial-shape");
  ExpectFailure(Call("--submanifold", "features.npy", ""), 2, "expected --coordinates or --pairs");
  ExpectFailure(Call("--spatial-shape 1xx6"), 2, "--spatial-shape: expected an integer");
  ExpectFailure(Call("--spatial-shape 1x1x4"), 1, "coordinates[2] is [0,0,0,4]");
  ExpectFailure(Call("--submanifold --dtype int32"), 1, "expected a floating type");
  WriteFile("wide.txt", "1 2\n3 4\n5 6\n");
  ExpectFailure(Call("--submanifold", "wide.txt"), 1, "expected [k...,2,Cout]");
  WriteFile("voxels.csv", "0 0 2\n0 0 1\n0 0 4\n");
  ExpectFailure(Call("--submanifold"), 1, "expected 4 (batch, z, y, x)");
  WriteFile("voxels.csv", "z,y,x,batch\n0,0,2,0\n0,0,1,0\n0,0,4,0\n");
  ExpectFailure(Call("--submanifold"), 1, "calls column 1 \"z\"");
  WriteFile("voxels.csv", "0,0,0,2\n0,0,0,1.5\n0,0,0,4\n");
  ExpectFailure(Call("--submanifold"), 1, "is 1.5; expected an integer");
}

}  // namespace
}  // namespace gridsnip::testing
