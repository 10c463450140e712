#include "gridsnip/client/command/sample_command.h"

#include <iostream>
#include <system_error>
#include <utility>

#include "absl/time/clock.h"
#include "gridsnip/client/command/contact_sheet.h"
#include "gridsnip/client/command/crops.h"
#include "gridsnip/client/command/output_files.h"
#include "gridsnip/client/command/report.h"
#include "gridsnip/client/command/source_views.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

absl::StatusOr<OutputKind> KindOf(const Path& out) {
  if (std::error_code ignored; out.native().ends_with('/') || is_directory(out, ignored)) {
    return OutputKind::kCrops;
  }
  if (out.extension() == ".npy") return OutputKind::kArray;
  if (out.extension() == ".png") return OutputKind::kSheet;
  return Invalid("--out is ", Printable(out.native()), "; expected NAME.npy, NAME.png or FOLDER/");
}

absl::Status CheckReplacesNoInput(const SampleArguments& arguments, OutputKind output) {
  std::vector<Path> replaced =
      output == OutputKind::kCrops ? EarlierCrops(arguments.out) : std::vector{arguments.out};
  if (output == OutputKind::kArray) replaced.push_back(SizesPath(arguments.out));
  return CheckAreNoInputs(InputPaths(arguments.request), replaced);
}

std::vector<Picture> PicturesOf(const SampleReply& reply) {
  return Picture::Of(SplitCrops(reply, Layout::kChannelsLast));
}

}  // namespace

absl::Status CheckOutputKind(const SampleArguments& arguments, OutputKind output) {
  const RegionKind kind = arguments.request.kind;
  if (kind == RegionKind::kPoints && output != OutputKind::kArray) {
    return Invalid("points do not make pictures; expected --out NAME.npy, or --write array");
  }
  if (arguments.show_sources && (output != OutputKind::kSheet || !HasOutline(kind))) {
    return Invalid(
        "--show-sources needs --out NAME.png or --write sheet, and --boxes, --rotated-boxes or "
        "--quads");
  }
  return absl::OkStatus();
}

absl::StatusOr<Sampled> SampleFiles(const Client& client, const CallOptions& call,
                                    const SampleArguments& arguments, OutputKind output) {
  GRIDSNIP_RETURN_IF_ERROR(CheckReplacesNoInput(arguments, output));
  GRIDSNIP_ASSIGN_OR_RETURN(const SampleRequest request, ReadRequest(arguments.request));
  const absl::Time start = absl::Now();
  const absl::StatusOr<SampleReply> reply = client.Sample(request, call);
  if (!reply.ok()) return NameInput(arguments.request, reply.status());

  Sampled result = {request.regions.shape[0], reply->degenerate, reply->stats, absl::Now() - start,
                    arguments.out};
  if (output == OutputKind::kArray) {
    GRIDSNIP_ASSIGN_OR_RETURN(result.written, WriteArray(arguments.out, request, *reply));
  } else if (output == OutputKind::kCrops) {
    GRIDSNIP_RETURN_IF_ERROR(WriteFolder(arguments.out, *reply));
  } else {
    std::vector<SheetSection> sections(1);
    sections[0].crops = PicturesOf(*reply);
    if (arguments.show_sources) {
      GRIDSNIP_ASSIGN_OR_RETURN(const SampleReply views,
                                client.Sample(ViewsRequest(request, *reply), call));
      sections = OutlineRegions(request, *reply, PicturesOf(views), sections[0].crops);
    }
    GRIDSNIP_ASSIGN_OR_RETURN(Picture sheet, DrawContactSheet(sections));
    GRIDSNIP_RETURN_IF_ERROR(WriteArrays({arguments.out}, {std::move(sheet).ToTensor()}));
  }
  return result;
}

absl::Status RunSample(const ServerArguments& server, const SampleArguments& arguments) {
  if (arguments.write || arguments.jobs) {
    return Invalid("--write and --jobs apply only when SOURCE is a folder");
  }
  GRIDSNIP_ASSIGN_OR_RETURN(const OutputKind output, KindOf(arguments.out));
  GRIDSNIP_RETURN_IF_ERROR(CheckOutputKind(arguments, output));
  GRIDSNIP_ASSIGN_OR_RETURN(const Sampled result, SampleFiles(Client(server.address, server.tls),
                                                              server.call, arguments, output));
  ReportCall("Cut", result.regions, RegionNoun(arguments.request.kind), result.stats,
             result.call_time);
  ReportDegenerate(result.degenerate);
  std::cout << "Wrote " << Printable(result.written) << "\n";
  return absl::OkStatus();
}

}  // namespace gridsnip::command
