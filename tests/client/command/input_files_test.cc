#include "gridsnip/client/command/input_files.h"

#include "gridsnip/codecs/npy.h"
#include "gridsnip/tests/client/command/workspace.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;
using namespace std::string_literals;

class InputFiles : public ::testing::Test {
 protected:
  static std::string File(std::string_view content) {
    WriteFile("input", content);
    return "input";
  }

  static absl::StatusOr<Tensor> Read(std::string_view content, RegionKind kind = RegionKind::kBoxes,
                                     size_t first_column = 0) {
    return command::ReadRegions(File(content), kind, first_column);
  }

  static Tensor ValueOf(const absl::StatusOr<Tensor>& tensor) {
    EXPECT_OK(tensor);
    return tensor.value_or(Tensor{});
  }

 private:
  Workspace workspace_;
};

TEST_F(InputFiles, EverySpellingGivesTheSameBoxes) {
  for (const char* text : {
           "1.5,2,30,40\n-5,6,70,80",
           "1.5, 2, 30, 40,\n-5, 6, 70, 80,\n",
           "  1.5   2  30 40\n\n\t-5 6 7e1 +80 \n\n",
           "1.5,2 30,40\n-5,6 70,80\n",
           "1.5\t2\t30\t40\r-5\t6\t70\t80\r",
           "\uFEFF1.5;2;30;40\r\n;;;\r\n-5;6;70;80\r\n",
           "x min;y min;x max;y max\n1,5;2;30;40\n-5,000;6;70;80\n",
           "Boxes of 2024\n\nleft,top,right,bottom\n\"1,5\",\"2\",30,40\n-5,6,70,80\n",
           "# x1 y1 x2 y2\n1.5 2 30 40\n# 1 1 1 1\n-5 6 70 80\n",
           "1.5,2,30,40,one; two, 3\n-5,6,70,80,2014\n",
           "1.5,2,30,40,###\n-5,6,70,80\tcar\n",
           "\uFEFF [[1.5, 2, 30, 40],\n [-5, 6, 70, 80]]",
       }) {
    const Tensor boxes = ValueOf(Read(text));
    EXPECT_THAT(boxes.shape, ElementsAre(2, 4)) << text;
    EXPECT_THAT(boxes.Values<double>(), ElementsAre(1.5, 2, 30, 40, -5, 6, 70, 80)) << text;
  }
}

TEST_F(InputFiles, DoubtfulInputNamesTheFileAndTheLine) {
  const std::pair<std::string, std::string> cases[] = {
      {"1,2,3,4\r\n\r\n1,2,3\r\n", "input: line 3 has 3 numbers; expected 4 (x1, y1, x2, y2)"},
      {"1,2,3,4\n1,,2,3,4\n", "line 2 has 1 number"},
      {"l0,20,30,40\n1,2,3,4\n", "line 1 has 0 numbers before \"l0\""},
      {"1,2,3,4\n\x1B[2J\n", "line 2 has 0 numbers before \"\\x1b[2J\""},
      {"1,2,3,4\n#DIV/0!,2,3,4\n", "line 2 has 0 numbers before \"#DIV/0!\""},
      {"#N/A;#N/A;#N/A;#N/A\n1;2;3;4\n", "line 1 has 0 numbers before \"#N/A"},
      {"7,1,2,3,4\n8,1,2,3,4\n", "--first-column"},
      {"1,2,3,4\n1,200,2,3,4\n", "line 2 has 5 numbers"},
      {"1;2;1,234;4\n", "line 1 has \"1,234\", which could be thousands"},
      {"1,5;2;1.234;4\n", "line 1 has \"1.234\", which could be thousands"},
      {"x,y,w,h\n1,2,3,4\n", "line 1 calls column 3 \"w\""},
      {"ymin xmin ymax xmax\n1 2 3 4\n", "line 1 calls column 1 \"ymin\""},
      {"0,1,2,3\n1,2,3,4\n", "line 1 could be data or the numbers of the columns"},
      {"some\nother file\n", "no numbers"},
      {"\xFF\xFE"
       "1\0,\0"s,
       "UTF-8"},
      {"[[1,2,3,4],\n[1,2,3,4]\n[", "line 3"},
      {"[[1,2,3,4],[1,2,3]]", "element [1] is not an array of 4"},
      {"[[1,2,null,4]]", "element [0][2] is a JSON null"},
      {"{\"boxes\": []}", "not an array"},
      {std::string(100000, '[') + std::string(100000, ']'), "expected a number"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(Read(text), IsInvalid(message)) << message;
}

TEST_F(InputFiles, FirstColumnSkipsTheOthers) {
  EXPECT_THAT(ValueOf(Read("file,id,x1,y1,x2,y2,score\n\"a, b.jpg\",7,1,2,3,4,0.9\n",
                           RegionKind::kBoxes, 3))
                  .Values<double>(),
              ElementsAre(1, 2, 3, 4));
}

TEST_F(InputFiles, RegionsGetTheShapeOfTheirKind) {
  const std::tuple<const char*, RegionKind, Shape> cases[] = {
      {"1 2 3 4 5 6 7 8", RegionKind::kQuads, {1, 4, 2}},
      {"[[1,2],[3,4],[5,6],[7,8]]", RegionKind::kQuads, {1, 4, 2}},
      {"[1,2,3,4,5]", RegionKind::kRotatedBoxes, {1, 5}},
      {"1 0 0 0 1 0\n1 0 0 0 1 0", RegionKind::kMatrices, {2, 2, 3}},
      {"1 0 0 0 1 0 0 0 1", RegionKind::kMatrices, {1, 3, 3}},
      {"0 0\n1 1\n0 1", RegionKind::kPoints, {3, 2}},
      {"[[[0,0],[1,1],[0,1]]]", RegionKind::kGrid, {1, 1, 3, 2}},
      {"", RegionKind::kQuads, {0, 4, 2}},
      {"[]", RegionKind::kQuads, {0, 4, 2}},
      {"x1,y1,x2,y2\n", RegionKind::kBoxes, {0, 4}},
  };
  for (const auto& [text, kind, shape] : cases) {
    EXPECT_EQ(ValueOf(Read(text, kind)).shape, shape) << text;
  }
  const std::string flat(*codecs::EncodeNpy(Tensor::Of({3, 8}, std::vector<int32_t>(24))));
  EXPECT_THAT(ValueOf(Read(flat, RegionKind::kQuads)).shape, ElementsAre(3, 4, 2));
  EXPECT_THAT(Read("0 0", RegionKind::kGrid), IsInvalid("JSON"));
}

TEST_F(InputFiles, IntegersComeInARowOrAColumn) {
  for (const char* text :
       {"2,0,1", "2 0 1\n", "count\n2\n0\n1.0\n", "[2, 0, 1]", "2\n\f\n0\n\v\n1"}) {
    const Tensor counts = ValueOf(command::ReadIntegers(File(text)));
    EXPECT_THAT(counts.shape, ElementsAre(3)) << text;
    EXPECT_THAT(counts.Values<int64_t>(), ElementsAre(2, 0, 1)) << text;
  }
  EXPECT_THAT(command::ReadIntegers(File("0,2\n1,0\n")), IsInvalid("line 1 has 2 numbers"));
  EXPECT_THAT(command::ReadIntegers(File("2\n1.5\n")), IsInvalid("element 1 is 1.5"));
  EXPECT_THAT(command::ReadIntegers(File("2x\n1\n")), IsInvalid("line 1 has \"2x\""));
  EXPECT_THAT(command::ReadSizes(File("width,height\n1,2\n")), IsInvalid("\"width\""));
  EXPECT_THAT(command::ReadSizes(File("[1,2,3]")), IsInvalid("[N,2]"));
}

TEST_F(InputFiles, UnreadableSourcesAreNamed) {
  EXPECT_THAT(command::ReadSource("a\nb"), FailsWith(absl::StatusCode::kNotFound, "read a\\nb"));
  EXPECT_THAT(command::ReadSource("."),
              FailsWith(absl::StatusCode::kFailedPrecondition, "directory"));
  EXPECT_THAT(command::ReadSource(File("GIF89a")),
              IsInvalid("input: expected a JPEG, PNG or .npy"));
}

}  // namespace
}  // namespace gridsnip::testing
