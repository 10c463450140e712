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

enum class OutputKind : uint8_t { kArray, kSheet, kFolder };

absl::StatusOr<OutputKind> KindOf(const Path& out) {
  if (std::error_code ignored; out.native().ends_with('/') || is_directory(out, ignored)) {
    return OutputKind::kFolder;
  }
  if (out.extension() == ".npy") return OutputKind::kArray;
  if (out.extension() == ".png") return OutputKind::kSheet;
  return Invalid("--out is ", Printable(out.native()), "; expected NAME.npy, NAME.png or FOLDER/");
}

absl::Status CheckOutput(const SampleArguments& arguments, OutputKind output) {
  const RegionKind kind = arguments.request.kind;
  if (kind == RegionKind::kPoints && output != OutputKind::kArray) {
    return Invalid("points do not make pictures; expected --out NAME.npy");
  }
  if (arguments.show_sources && (output != OutputKind::kSheet || !HasOutline(kind))) {
    return Invalid("--show-sources needs --out NAME.png, and --boxes, --rotated-boxes or --quads");
  }
  std::vector<Path> replaced =
      output == OutputKind::kFolder ? EarlierCrops(arguments.out) : std::vector{arguments.out};
  if (output == OutputKind::kArray) replaced.push_back(SizesPath(arguments.out));
  return CheckAreNoInputs(InputPaths(arguments.request), replaced);
}

std::vector<Picture> PicturesOf(const SampleReply& reply) {
  return Picture::Of(SplitCrops(reply, Layout::kChannelsLast));
}

}  // namespace

absl::Status RunSample(const ServerArguments& server, const SampleArguments& arguments) {
  GRIDSNIP_ASSIGN_OR_RETURN(const OutputKind output, KindOf(arguments.out));
  GRIDSNIP_RETURN_IF_ERROR(CheckOutput(arguments, output));
  GRIDSNIP_ASSIGN_OR_RETURN(const SampleRequest request, ReadRequest(arguments.request));

  const Client client(server.address);
  const absl::Time start = absl::Now();
  const absl::StatusOr<SampleReply> reply = client.Sample(request, server.call);
  if (!reply.ok()) return NameSource(arguments.request, reply.status());
  ReportCall("Cut", request, reply->stats, absl::Now() - start);
  ReportDegenerate(reply->degenerate);

  std::string written = arguments.out;
  if (output == OutputKind::kArray) {
    GRIDSNIP_ASSIGN_OR_RETURN(written, WriteArray(arguments.out, request, *reply));
  } else if (output == OutputKind::kFolder) {
    GRIDSNIP_RETURN_IF_ERROR(WriteFolder(arguments.out, *reply));
  } else {
    std::vector<SheetSection> sections(1);
    sections[0].crops = PicturesOf(*reply);
    if (arguments.show_sources) {
      GRIDSNIP_ASSIGN_OR_RETURN(const SampleReply views,
                                client.Sample(ViewsRequest(request, *reply), server.call));
      sections = OutlineRegions(request, *reply, PicturesOf(views), sections[0].crops);
    }
    GRIDSNIP_ASSIGN_OR_RETURN(Picture sheet, DrawContactSheet(sections));
    GRIDSNIP_RETURN_IF_ERROR(WritePicture(arguments.out, std::move(sheet)));
  }
  std::cout << "Wrote " << Printable(written) << "\n";
  return absl::OkStatus();
}

}  // namespace gridsnip::command
