// The gridsnip executable against the gridsnip-server executable.
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <numeric>

#include "gridsnip/client/client.h"
#include "gridsnip/tests/client/command/command_fixture.h"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Channel c of the pixel at (x, y) is 30 y + 3 x + c.
Tensor Ramp() {
  std::vector<uint8_t> pixels(240);
  std::iota(pixels.begin(), pixels.end(), 0);
  return Tensor::Of({8, 10, 3}, std::move(pixels));
}

// How often `part` occurs in `whole`, both uint8 [H,W,3].
int Occurrences(const Tensor& whole, const Tensor& part) {
  const std::string pixels(whole.bytes), rows(part.bytes);
  const int64_t stride = 3 * whole.shape[1], length = 3 * part.shape[1];
  int count = 0;
  for (int64_t at = 0; at + (part.shape[0] - 1) * stride < std::ssize(pixels); at += 3) {
    int64_t y = 0;
    while (y < part.shape[0] &&
           pixels.compare(at + y * stride, length, rows, y * length, length) == 0) {
      ++y;
    }
    count += y == part.shape[0] ? 1 : 0;
  }
  return count;
}

class Command : public CommandFixture {
 protected:
  Command() {
    Save("ramp.png", Ramp());
    WriteFile("boxes.txt", "1 2 3 3\n4 0 5 2\n");
  }
};

TEST_F(Command, AnArrayOfRaggedCropsKeepsTheirSizes) {
  EXPECT_THAT(Succeeds("sample ramp.png --boxes boxes.txt --pad 9 --out crops.npy").out,
              HasSubstr("Cut 2 regions on cpu"));
  EXPECT_THAT(Load("crops.npy").shape, ElementsAre(2, 2, 2, 3));
  EXPECT_THAT(Values("crops.npy"), ElementsAre(63, 64, 65, 66, 67, 68, 9, 9, 9, 9, 9, 9, 12, 13, 14,
                                               9, 9, 9, 42, 43, 44, 9, 9, 9));
  EXPECT_THAT(Values("crops.sizes.npy"), ElementsAre(1, 2, 2, 1));

  Succeeds("sample ramp.png --boxes boxes.txt --size 3x4 --out crops.npy");
  EXPECT_THAT(Values("crops.sizes.npy"), ElementsAre(3, 4, 3, 4));
  Succeeds("sample ramp.png --boxes boxes.txt --size 3x4 --out even.npy");
  EXPECT_FALSE(std::filesystem::exists("even.sizes.npy"));
}

TEST_F(Command, EveryRegionKindCutsTheSamePixels) {
  for (const auto& [flags, text] : {std::pair("--boxes", "1,2,3,3"),
                                    {"--rotated-boxes", "2,2.5,2,1,0"},
                                    {"--quads", "1,2,3,2,3,3,1,3,word"},
                                    {"--size 1x2 --matrices", "[[1,0,-1],[0,1,-2]]"},
                                    {"--grid", "[[[[-0.7,-0.375],[-0.5,-0.375]]]]"},
                                    {"--points", "-0.7 -0.375\n-0.5 -0.375"}}) {
    WriteFile("regions", text);
    Succeeds(absl::StrCat("sample ramp.png ", flags, " regions --out crops.npy"));
    EXPECT_THAT(Values("crops.npy"), ElementsAre(63, 64, 65, 66, 67, 68)) << flags;
  }
  Save("quads.npy", Tensor::Of<int32_t>({1, 8}, {1, 2, 3, 2, 3, 3, 1, 3}));
  Succeeds("sample ramp.png --quads quads.npy --out crops.npy");
  EXPECT_THAT(Values("crops.npy"), ElementsAre(63, 64, 65, 66, 67, 68));
}

TEST_F(Command, EachFlagSetsItsOption) {
  const std::vector<double> quads = {-2, 0.3, 8, 1, 6.4, 5, 0, 4, 5, 0, 7, 1, 7.3, 9, 5, 7};
  Save("quads.npy", Tensor::Of({2, 4, 2}, quads));
  WriteFile("sizes.txt", "2 3\n4 5\n");
  const std::pair<const char*, SampleOptions> cases[] = {
      {"--filter bicubic", {.filter = Filter::kBicubic}},
      {"--padding zeros --fill 200", {.padding = Padding::kZeros, .fill = 200}},
      {"--align-corners", {.align_corners = true}},
      {"--samples 3 --size 2x2", {.samples = 3, .size = Size{2, 2}}},
      {"--samples auto --size 1x2", {.samples = kAutoSamples, .size = Size{1, 2}}},
      {"--quad-mapping bilinear", {.quad_mapping = QuadMapping::kBilinear}},
      {"--turn-tall 1.5", {.turn_ratio = 1.5}},
      {"--max-width 7 --height 6", {.size = FixedHeight{6, 7}}},
      {"--sizes sizes.txt --packed", {.size = std::vector<Size>{{2, 3}, {4, 5}}, .packed = true}},
      {"--padded-width 20", {.padded_width = 20}},
      {"--dtype float16 --layout nchw",
       {.output_type = ElementType::kFloat16, .output_layout = Layout::kChannelsFirst}},
      {"--channel-order 2,0,1 --mean -1,2,3 --std 4",
       {.channel_order = {2, 0, 1}, .mean = {-1, 2, 3}, .stddev = {4}}},
  };
  const Client client(server->address());
  for (const auto& [flags, options] : cases) {
    Succeeds(absl::StrCat("sample ", flags, " ramp.png --quads quads.npy --out crops.npy"));
    ASSERT_OK_AND_ASSIGN(const SampleReply reply, client.Sample({.sources = {{Ramp()}},
                                                                 .kind = RegionKind::kQuads,
                                                                 .regions = Load("quads.npy"),
                                                                 .options = options}));
    EXPECT_EQ(Load("crops.npy").shape, reply.output.shape) << flags;
    EXPECT_TRUE(Load("crops.npy").bytes == reply.output.bytes) << flags;
  }
}

TEST_F(Command, SourcesOfEachKindAreNamedByCountsOrIndices) {
  Save("planes.npy", Tensor::Of<uint8_t>({3, 1, 2}, {1, 2, 3, 4, 5, 6}));
  Save("clear.png", Tensor::Of<uint8_t>({1, 1, 2}, {0, 0}));
  WriteFile("unit.txt", "1 0 2 1\n1 0 2 1\n");
  WriteFile("counts.txt", "1,0,1");
  WriteFile("indices.txt", "1\n0\n");
  const std::string common =
      "sample planes.npy clear.png ramp.png --boxes unit.txt --size 1x1 --layout nhwc --out "
      "crops.npy ";
  Succeeds(common + "--source-layout nchw --counts counts.txt --scale 1,1,3");
  EXPECT_THAT(Values("crops.npy"), ElementsAre(2, 4, 6, 42, 43, 44));
  Succeeds(common +
           "--source-layout nchw --indices indices.txt --color-mode bgr --background 7,8,9");
  EXPECT_THAT(Values("crops.npy"), ElementsAre(9, 8, 7, 2, 4, 6));
  ExpectFailure(common + "--counts counts.txt", 1, "planes.npy: sources[0]");
}

TEST_F(Command, AFolderHoldsEachCropAtItsSizeAndNoOldOnes) {
  for (const char* flags : {"", "--packed", "--layout nchw", "--layout nchw --packed"}) {
    Succeeds(absl::StrCat("sample ramp.png --boxes boxes.txt --out a/b/ ", flags));
    EXPECT_THAT(Load("a/b/crop_0001.png").shape, ElementsAre(2, 1, 3)) << flags;
    EXPECT_THAT(Values("a/b/crop_0001.png"), ElementsAre(12, 13, 14, 42, 43, 44)) << flags;
  }
  WriteFile("a/b/crop_notes.png", "the user's own");
  Succeeds("sample ramp.png --boxes boxes.txt --mean 60 --layout nchw --out a/b");
  EXPECT_THAT(FileNames("a/b"), ElementsAre("crop_0000.npy", "crop_0001.npy", "crop_notes.png"));
  EXPECT_THAT(Values("a/b/crop_0000.npy"), ElementsAre(3, 6, 4, 7, 5, 8));
}

TEST_F(Command, ASheetShowsEveryCropAndOnRequestItsSource) {
  WriteFile("large.txt", "0 0 10 8\n2 1 6 4\n");
  Succeeds("sample ramp.png --boxes large.txt --out sheet.png");
  EXPECT_EQ(Occurrences(Load("sheet.png"), Ramp()), 1);
  EXPECT_EQ(Occurrences(Load("sheet.png"), Tensor::Of<uint8_t>({1, 1, 3}, {36, 37, 38})), 2);

  // The second source has no outline to hide its pixels.
  WriteFile("counts.txt", "2 0");
  Succeeds(
      "sample ramp.png ramp.png --boxes large.txt --counts counts.txt --show-sources --out "
      "sheet.png");
  EXPECT_EQ(Occurrences(Load("sheet.png"), Ramp()), 2);
}

TEST_F(Command, DegenerateRegionsAreReportedAndTheRestServed) {
  WriteFile("quads.txt", "1,2,3,2,3,3,1,3\n1,1,2,1,2,2,1,1\n");
  EXPECT_THAT(Succeeds("sample ramp.png --quads quads.txt --size 1x1 --fill 7 --filter nearest "
                       "--color-mode gray --out crops.npy")
                  .err,
              HasSubstr("hold the fill value: 1."));
  EXPECT_EQ(Values("crops.npy").back(), 7);
}

TEST_F(Command, NoRegionsIsASuccess) {
  WriteFile("none.txt", "");
  for (const char* out : {"crops.npy", "sheet.png", "sheet.png --show-sources", "crops/"}) {
    Succeeds(absl::StrCat("sample ramp.png --quads none.txt --height 4 --out ", out));
  }
  EXPECT_EQ(Load("crops.npy").shape[0], 0);
}

TEST_F(Command, AFailureNamesItsCauseAndLeavesNoFile) {
  WriteFile("cut.png", ReadFile("ramp.png").substr(0, 50));
  std::filesystem::create_directory("crops.sizes.npy");
  const std::string boxes = "sample ramp.png --boxes boxes.txt ";
  ExpectFailure("sample cut.png --boxes boxes.txt --out crops/", 1, "cut.png: sources[0]");
  WriteFile("nan.txt", "1 2 nan 3");
  ExpectFailure("sample ramp.png --boxes nan.txt --out crops/", 1, "nan.txt: region 0 holds NaN");
  ExpectFailure(boxes + "--out crops.npy", 1, "cannot write crops.sizes.npy");
  ExpectFailure(boxes + "--out missing/sheet.png", 1, "cannot write missing/sheet.png");
  ExpectFailure(boxes + "--out ./ramp.png", 1, "would replace this input");
  ExpectFailure(boxes + "--out crops.jpg", 1, "expected NAME.npy, NAME.png or FOLDER/");
  ExpectFailure(boxes + "--show-sources --out a.npy", 1, "--show-sources needs");
  ExpectFailure(boxes + "--scale 1,2 --out a.npy", 1, "--scale has 2 values");
  ExpectFailure(boxes + "--size 0x4 --out a.npy", 1, "size");
  ExpectFailure(boxes + "--size 48 --out a.npy", 2, "48x320");
  ExpectFailure(boxes + "--size 4x4 --height 4 --out a.npy", 2, "excludes");
  ExpectFailure(boxes + "--filter cubic --out a.npy", 2, "bilinear, nearest, bicubic");
  ExpectFailure(boxes + "--samples 0 --out a.npy", 2, "--samples");
  ExpectFailure(boxes + "--background 0,0,256 --out a.npy", 2, "0 to 255");
  ExpectFailure(boxes + "--quads boxes.txt --out a.npy", 2, "expected one of --boxes");
  ExpectFailure("sample ramp.png --out a.npy", 2, "expected one of --boxes");
  ExpectFailure("info \x1B[2J", 2, "\\x1b[2J");
}

TEST_F(Command, BackwardWritesTheGradientsThatItIsAskedFor) {
  Save("a.npy", Tensor::Of<float>({1, 2}, {10, 30}));
  Save("b.npy", Tensor::Of<float>({2, 1}, {0, 5}));
  // A quarter of the way from the first pixel's centre to the second's, and then half of it.
  WriteFile("points.txt", "-0.25 0\n0 0\n");
  WriteFile("counts.txt", "1 1");
  WriteFile("loss.json", "[[4], [6]]");
  const std::string call =
      "sample-backward a.npy b.npy --points points.txt --counts counts.txt --padding border "
      "--output-gradient loss.json ";
  Succeeds(call + "--region-gradient points.npy");
  EXPECT_THAT(Values("points.npy"), ElementsAre(80, 0, 0, 30));
  Succeeds(call + "--source-gradient da.npy --source-gradient db.npy --std 2 --repeatable");
  EXPECT_THAT(Values("da.npy"), ElementsAre(1.5, 0.5));
  EXPECT_THAT(Values("db.npy"), ElementsAre(1.5, 1.5));
  EXPECT_THAT(Load("db.npy").shape, ElementsAre(2, 1));

  ExpectFailure(call, 1, "expected --source-gradient, --region-gradient or both");
  ExpectFailure(call + "--source-gradient x.npy", 1, "one for each of 2 source files");
  ExpectFailure(call + "--source-gradient x.npy --source-gradient ./x.npy", 1, "two results");
  ExpectFailure(call + "--region-gradient x.png", 1, "ending in .npy");
  ExpectFailure(call + "--region-gradient b.npy", 1, "would replace this input");
  ExpectFailure(call + "--region-gradient x.npy --dtype uint8", 1, "needs floating types");
  ExpectFailure(
      "sample-backward ramp.png --boxes boxes.txt --output-gradient a.npy --source-gradient x.npy",
      1, "ramp.png: sources[0] is an encoded image");
}

TEST_F(Command, InfoDescribesTheServerOrSaysHowToStartOne) {
  Succeeds("sample ramp.png --boxes boxes.txt --out crops.npy");
  const std::string info = Succeeds("info").out;
  EXPECT_THAT(info, HasSubstr(", on cpu"));
  EXPECT_THAT(info, ::testing::ContainsRegex("launches +1\n"));
  ASSERT_EQ(server->Stop(SIGTERM), 0);
  ExpectFailure("info", 1, "start one with");
}

TEST_F(Command, HelpListsTheTlsFlagsUnderAPlainHeading) {
  EXPECT_THAT(Succeeds("sample --help").out, HasSubstr("\nTLS:\n"));
}

TEST(Deadline, EndsACallThatIsNeverAnswered) {
  const int silent = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  ASSERT_EQ(bind(silent, reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(listen(silent, 1), 0);
  ASSERT_EQ(getsockname(silent, reinterpret_cast<sockaddr*>(&address), &size), 0);
  const Outcome outcome = RunProgram(
      absl::StrCat("gridsnip info --deadline 0.05 --server 127.0.0.1:", ntohs(address.sin_port)));
  EXPECT_EQ(outcome.exit_status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("Deadline Exceeded"));
  close(silent);
}

}  // namespace
}  // namespace gridsnip::testing
