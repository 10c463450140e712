#include "gridsnip/client/command/folder_command.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <system_error>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "gridsnip/client/command/folder_listing.h"
#include "gridsnip/client/command/progress_bar.h"
#include "gridsnip/client/command/report.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

std::atomic<bool> interrupted = false;

// The first signal lets the images under way finish, so that no temporary file stays behind.
void CatchOneInterrupt() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

// Results among the inputs could replace them, or pass for them in the next run.
absl::Status CheckIsNoInputFolder(const RequestArguments& request, const Path& out) {
  std::error_code ignored;
  if (equivalent(out, request.sources[0], ignored) || equivalent(out, request.regions, ignored)) {
    return InFile(out, Invalid("the output would go among the inputs; choose another --out"));
  }
  return absl::OkStatus();
}

absl::Status CheckFolderFlags(const SampleArguments& arguments) {
  const RequestArguments& request = arguments.request;
  if (request.sources.size() > 1) return Invalid("a folder must be the only SOURCE");
  if (request.counts || request.indices || request.sizes || request.scales.size() > 1) {
    return Invalid(
        "--counts, --indices, --sizes and a list for --scale do not apply to a folder of images");
  }
  if (arguments.out.extension() == ".npy" || arguments.out.extension() == ".png") {
    return Invalid("for a folder of images, expected --out FOLDER/ with --write array or sheet");
  }
  return CheckIsNoInputFolder(request, arguments.out);
}

class FolderRun {
 public:
  FolderRun(const Client& client, const CallOptions& call, const SampleArguments& arguments,
            OutputKind output, const std::vector<ListedImage>& images)
      : client_(client),
        call_(call),
        arguments_(arguments),
        output_(output),
        images_(images),
        bar_(std::ssize(images)) {}

  struct Totals {
    int64_t images = 0;
    int64_t regions = 0;
    int64_t failures = 0;
    absl::Status server;
  };

  Totals Run() && {
    std::vector<std::thread> workers(
        std::min<size_t>(arguments_.jobs.value_or(kDefaultJobs), images_.size()));
    for (std::thread& worker : workers) worker = std::thread([this] { Work(); });
    for (std::thread& worker : workers) worker.join();
    return totals_;
  }

 private:
  void Work() {
    for (size_t i = next_++; i < images_.size() && !interrupted; i = next_++) {
      const absl::StatusOr<Sampled> result = Sample(images_[i]);
      // Either may be this image's alone. If not, every other image would wait and fail too.
      const bool unanswered =
          absl::IsUnavailable(result.status()) || absl::IsDeadlineExceeded(result.status());
      const absl::Status server = unanswered ? client_.GetInfo(call_).status() : absl::OkStatus();
      const absl::MutexLock lock(mutex_);
      totals_.server.Update(server);
      if (server.ok()) Record(images_[i].image, result);
      if (!totals_.server.ok()) return;
    }
  }

  [[nodiscard]] absl::StatusOr<Sampled> Sample(const ListedImage& listed) const {
    SampleArguments one = arguments_;
    one.request.sources = {listed.image};
    GRIDSNIP_ASSIGN_OR_RETURN(one.request.regions, listed.regions);
    one.out /= listed.image.stem();
    if (output_ != OutputKind::kCrops) one.out += output_ == OutputKind::kArray ? ".npy" : ".png";
    GRIDSNIP_RETURN_IF_ERROR(CheckIsNoInputFolder(arguments_.request, one.out));
    return SampleFiles(client_, call_, one, output_);
  }

  void Record(const Path& image, const absl::StatusOr<Sampled>& result) {
    const std::string name = absl::StrCat(Printable(image.native()), ": ");
    if (result.ok()) {
      ++totals_.images;
      totals_.regions += result->regions;
      if (!result->degenerate.empty()) bar_.Say(name + DegenerateWarning(result->degenerate));
    } else {
      ++totals_.failures;
      const std::string_view message = result.status().message();
      bar_.Say(absl::StrCat(absl::StartsWith(message, name) ? "" : name, message));
    }
    bar_.Advance();
  }

  const Client& client_;
  const CallOptions& call_;
  const SampleArguments& arguments_;
  const OutputKind output_;
  const std::vector<ListedImage>& images_;
  std::atomic<size_t> next_ = 0;
  // Guards the two below while there are workers.
  absl::Mutex mutex_;
  ProgressBar bar_;
  Totals totals_;
};

}  // namespace

bool NamesFolder(const SampleArguments& arguments) {
  return std::ranges::any_of(arguments.request.sources, [](const Path& source) {
    std::error_code ignored;
    return is_directory(source, ignored);
  });
}

absl::Status RunSampleFolder(const ServerArguments& server, const SampleArguments& arguments) {
  const RequestArguments& request = arguments.request;
  const OutputKind output = arguments.write.value_or(OutputKind::kCrops);
  GRIDSNIP_RETURN_IF_ERROR(CheckFolderFlags(arguments));
  GRIDSNIP_RETURN_IF_ERROR(CheckOutputKind(arguments, output));
  GRIDSNIP_ASSIGN_OR_RETURN(const FolderListing listing,
                            ListFolder(request.sources[0], request.regions));
  const Client client(server.address, server.tls);
  GRIDSNIP_ASSIGN_OR_RETURN(const ServerInfo info, client.GetInfo(server.call));
  GRIDSNIP_RETURN_IF_ERROR(MakeFolder(arguments.out));
  for (const Path& file : listing.unused_region_files) {
    absl::FPrintF(stderr, "gridsnip: %s: warning: no JPEG, PNG or .npy image has its name\n",
                  Printable(file.native()));
  }

  CatchOneInterrupt();
  const absl::Time start = absl::Now();
  const auto totals = FolderRun(client, server.call, arguments, output, listing.images).Run();
  const int64_t count = std::ssize(listing.images);
  absl::PrintF("Cut %s from %d of %s on %s in %.1f s, into %s\n", Counted(totals.regions, "region"),
               totals.images, Counted(count, "image"), Printable(info.device),
               ToDoubleSeconds(absl::Now() - start), Printable(arguments.out.native()));
  GRIDSNIP_RETURN_IF_ERROR(totals.server);
  if (totals.images + totals.failures < count) return absl::CancelledError("interrupted");
  if (totals.failures > 0)
    return Invalid(totals.failures, " of ", Counted(count, "image"), " failed");
  return absl::OkStatus();
}

}  // namespace gridsnip::command
