// `gridsnip sample` on a folder of images.
#include <pty.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "gridsnip/client/command/progress_bar.h"
#include "gridsnip/tests/client/command/command_fixture.h"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kLeftPixel[] = "0,0,1,1\n";
constexpr char kRightPixel[] = "1,0,2,1\n";

class Folder : public CommandFixture {
 protected:
  Folder() {
    std::filesystem::create_directory("photos");
    std::filesystem::create_directory("labels");
  }

  // Two gray pixels: `value`, and the next.
  static void Photo(const std::string& name, int value) {
    Save("photos/" + name, Tensor::Of<uint8_t>({1, 2, 1}, {static_cast<uint8_t>(value),
                                                           static_cast<uint8_t>(value + 1)}));
  }

  // Its reader waits until the test has written it.
  static void Pipe(const char* path) { ASSERT_EQ(mkfifo(path, 0600), 0); }

  const std::string sample = "sample photos --boxes labels --color-mode gray ";
};

TEST_F(Folder, EachImageIsCutByItsOwnRegions) {
  for (int i = 0; i < 40; ++i) {
    Photo(absl::StrCat(i, ".png"), 2 * i);
    WriteFile(absl::StrCat("labels/", i, ".txt"), i % 3 == 0 ? kLeftPixel : kRightPixel);
  }
  const Outcome outcome = Succeeds(sample + "--out crops/");
  EXPECT_THAT(outcome.out, HasSubstr("Cut 40 regions from 40 of 40 images on cpu"));
  EXPECT_EQ(outcome.err, "");
  for (int i = 0; i < 40; ++i) {
    EXPECT_THAT(Values(absl::StrCat("crops/", i, "/crop_0000.png")),
                ElementsAre(2 * i + (i % 3 == 0 ? 0 : 1)));
  }
}

TEST_F(Folder, RegionFilesAreNamedAsToolsNameThem) {
  for (const char* name : {"a.PNG", "b.v2.png", "c.png", "d.png"}) Photo(name, 10);
  for (const char* name : {"a.CSV", "gt_b.v2.txt", "res_c.txt", "d.png.tsv", "lost.txt"}) {
    WriteFile(absl::StrCat("labels/", name), kRightPixel);
  }
  WriteFile("photos/._a.png", "metadata");
  WriteFile("photos/Thumbs.db", "metadata");
  EXPECT_THAT(Succeeds(sample + "--size 1x1 --write array --out arrays").err,
              ::testing::StartsWith("gridsnip: labels/lost.txt: warning: no JPEG"));
  EXPECT_THAT(FileNames("arrays"), ElementsAre("a.npy", "b.v2.npy", "c.npy", "d.npy"));
  EXPECT_THAT(Values("arrays/b.v2.npy"), ElementsAre(11));
}

TEST_F(Folder, RegionsMayLieBesideTheImagesOrInOneFile) {
  Photo("a.png", 10);
  Save("photos/a.npy", Tensor::Of<float>({1, 4}, {1, 0, 2, 1}));
  Succeeds("sample photos --boxes photos/ --out crops");
  EXPECT_THAT(Values("crops/a/crop_0000.png"), ElementsAre(11, 11, 11));

  std::filesystem::rename("photos/a.npy", "fixed.npy");
  Save("photos/b.npy", Tensor::Of<uint8_t>({1, 2}, {20, 21}));
  Succeeds("sample photos --boxes fixed.npy --out crops");
  EXPECT_THAT(Values("crops/b/crop_0000.png"), ElementsAre(21));
  Succeeds("sample photos --boxes fixed.npy --write sheet --show-sources --out sheets");
  EXPECT_THAT(FileNames("sheets"), ElementsAre("a.png", "b.png"));
}

TEST_F(Folder, ABadFileLosesNothingElse) {
  for (const std::string name : {"both", "cut", "good", "huge", "twin", "typo", "zero"}) {
    Photo(name + ".png", 10);
    WriteFile("labels/" + name + ".txt", kLeftPixel);
  }
  WriteFile("labels/both.csv", kLeftPixel);
  WriteFile("photos/cut.png", ReadFile("photos/cut.png").substr(0, 40));
  WriteFile("labels/huge.txt", "0,0,1e9,1e9");
  Photo("lone\x1B.png", 10);
  Photo("twin.npy", 10);
  WriteFile("labels/typo.txt", "0,0,1,1\n0,0,l,1\n");
  WriteFile("labels/zero.txt", "");

  const Outcome outcome = Gridsnip(sample + "--out crops");
  EXPECT_EQ(outcome.exit_status, 1);
  for (const char* message :
       {"photos/both.png: both labels/both.csv and labels/both.txt", ": photos/cut.png: sources[0]",
        "photos/huge.png: ", "photos/lone\\x1b.png: no region file", "photos/twin.npy: another",
        "photos/typo.png: labels/typo.txt: line 2", "7 of 9 images failed"}) {
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_THAT(FileNames("crops"), ElementsAre("good", "zero"));
  EXPECT_THAT(Values("crops/good/crop_0000.png"), ElementsAre(10));
}

TEST_F(Folder, ASlowImageHoldsUpNoOther) {
  Photo("a.png", 10);
  Photo("b.png", 20);
  Pipe("labels/a.txt");
  Pipe("labels/b.txt");
  const auto write_in_reverse = [](pid_t) {
    std::ofstream("labels/b.txt") << kLeftPixel;
    std::ofstream("labels/a.txt") << kLeftPixel;
  };
  EXPECT_EQ(Gridsnip(sample + "--jobs 2 --out crops", write_in_reverse).exit_status, 0);
  EXPECT_THAT(FileNames("crops"), ElementsAre("a", "b"));
}

TEST_F(Folder, AnInterruptOrALostServerEndsTheRun) {
  for (int i = 100; i < 200; ++i) {
    Photo(absl::StrCat(i, ".png"), i);
    if (i > 100) WriteFile(absl::StrCat("labels/", i, ".txt"), kLeftPixel);
  }
  Pipe("labels/100.txt");
  Outcome outcome = Gridsnip(sample + "--jobs 1 --out crops", [](pid_t command) {
    std::ofstream first("labels/100.txt");
    kill(command, SIGINT);
    first << kLeftPixel;
  });
  EXPECT_EQ(outcome.exit_status, 1);
  EXPECT_EQ(outcome.err, "gridsnip: interrupted\n");
  EXPECT_THAT(FileNames("crops/100"), ElementsAre("crop_0000.png"));

  outcome = Gridsnip(sample + "--jobs 1 --out crops", [this](pid_t) {
    std::ofstream first("labels/100.txt");
    EXPECT_EQ(server->Stop(SIGTERM), 0);
    first << kLeftPixel;
  });
  EXPECT_EQ(outcome.exit_status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("start one with"));
  EXPECT_THAT(outcome.err, Not(HasSubstr(".png")));
  ExpectFailure(sample + "--out other", 1, "start one with");
}

TEST_F(Folder, MistakesAreRefusedBeforeAnythingIsWritten) {
  ExpectFailure(sample + "--out crops", 1, "photos: the folder has no images");
  Photo("a.png", 10);
  ExpectFailure(sample + "--out crops", 1, "no region file, such as labels/a.txt");
  WriteFile("labels/a.txt", kLeftPixel);
  ExpectFailure("sample photos --boxes lables --out crops", 1, "lables: cannot read it");
  ExpectFailure(sample + "--write sheet --out ./photos/", 1, "among the inputs");
  ExpectFailure(sample + "--write array --out labels", 1, "among the inputs");
  ExpectFailure(sample + "--out crops.npy", 1, "--write array");
  ExpectFailure(sample + "photos/a.png --out crops", 1, "the only SOURCE");
  ExpectFailure(sample + "--counts labels/a.txt --out crops", 1, "do not apply to a folder");
  ExpectFailure(sample + "--show-sources --out crops", 1, "--write sheet");
  ExpectFailure(sample + "--jobs 0 --out crops", 2, "--jobs");
  ExpectFailure("sample photos/a.png --boxes labels/a.txt --write array --out crops/", 1,
                "only when SOURCE is a folder");
}

TEST(ProgressBar, StaysBelowTheMessagesOnATerminal) {
  int screen = 0, terminal = 0;
  ASSERT_EQ(openpty(&screen, &terminal, nullptr, nullptr, nullptr), 0);
  const int original = dup(STDERR_FILENO);
  dup2(terminal, STDERR_FILENO);
  {
    command::ProgressBar bar(3);
    bar.Advance();
    bar.Say("news");
  }
  dup2(original, STDERR_FILENO);
  close(original);
  close(terminal);
  std::string shown;
  for (char byte = 0; read(screen, &byte, 1) == 1;) shown += byte;
  close(screen);
  EXPECT_THAT(shown, ::testing::ContainsRegex("\r\x1B.Kgridsnip: news\r\n\r.#{10} {20}. 1/3, "));
  EXPECT_THAT(shown, ::testing::EndsWith("\r\x1B[K"));
}

}  // namespace
}  // namespace gridsnip::testing
