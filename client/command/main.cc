// The gridsnip command: its subcommands, and which function each one runs.
#include <iostream>

#include "CLI/CLI.hpp"
#include "gridsnip/client/command/flag_helpers.h"
#include "gridsnip/client/command/flags.h"
#include "gridsnip/client/command/folder_command.h"
#include "gridsnip/client/command/report.h"
#include "gridsnip/client/command/sample_command.h"
#include "gridsnip/client/command/tls_flags.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

constexpr int kUsageError = 2;

constexpr char kSampleExamples[] = R"(Examples:
  Text lines 48 high, on one picture beside their page:
    gridsnip sample page.jpg --quads lines.txt --height 48 --show-sources --out sheet.png
  One PNG for each box:
    gridsnip sample photo.jpg --boxes boxes.csv --out crops/
  A folder of images, each with a region file of the same name:
    gridsnip sample photos/ --quads labels/ --height 48 --out crops/
  A normalised batch from two frames:
    gridsnip sample a.jpg b.jpg --matrices faces.json --counts counts.txt --size 112x112 \
        --mean 127.5 --std 127.5 --layout nchw --dtype float16 --out faces.npy)";

constexpr char kSampleBackwardExample[] = R"(Example:
  gridsnip sample-backward maps.npy --source-layout nchw --grid grid.npy \
      --output-gradient d_crops.npy --source-gradient d_maps.npy --region-gradient d_grid.npy)";

constexpr char kRaggedExample[] = R"(Example:
  gridsnip ragged-to-dense points.npy --row-splits splits.txt --columns 32 --out pillars.npy)";

constexpr char kSparseExamples[] = R"(Examples:
  gridsnip sparse-conv features.npy --coordinates voxels.npy --filters w1.npy --submanifold \
      --relu --out layer1.npy
  gridsnip sparse-conv layer1.npy --coordinates voxels.npy --filters w2.npy \
      --spatial-shape 41x1600x1408 --stride 2 --padding 1 --out layer2.npy)";

CLI::App& AddCommand(CLI::App& app, Text name, Text help, ServerArguments& server) {
  CLI::App& command = *app.add_subcommand(name, help);
  Add(command, "--server", "HOST:PORT", absl::StrCat("Default: ", server.address), server.address);
  AddParsed<double>(command, "--deadline", "SECONDS",
                    absl::StrCat("Gives up after this long (default: ",
                                 ToDoubleSeconds(server.call.timeout), ")"),
                    [&server](double seconds) {
                      if (!(seconds > 0)) {
                        throw CLI::ValidationError("--deadline", "expected more than 0 seconds");
                      }
                      server.call.timeout = absl::Seconds(seconds);
                    });
  return command;
}

absl::Status RunInfo(const ServerArguments& server) {
  GRIDSNIP_ASSIGN_OR_RETURN(const ServerInfo info,
                            Client(server.address, server.tls).GetInfo(server.call));
  ReportInfo(server.address, info);
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  CLI::App app(
      "Crops images, pads ragged rows and convolves voxels, through a running gridsnip-server.",
      "gridsnip");
  app.set_version_flag("--version", GRIDSNIP_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->column_width(34);
  app.get_formatter()->right_column_width(66);
  app.footer(kSampleExamples);
  absl::Status status;
  ServerArguments server;

  SampleArguments sample_arguments;
  CLI::App& sample =
      AddCommand(app, "sample", "Cut, straighten, resize and normalise regions", server);
  sample.usage("gridsnip sample SOURCE... --REGIONS FILE [OPTIONS] --out PATH");
  AddRequestFlags(sample, sample_arguments.request);
  Add(sample, "--out", "PATH", "NAME.npy, a contact sheet NAME.png, or FOLDER/",
      sample_arguments.out)
      ->required();
  sample.add_flag("--show-sources", sample_arguments.show_sources,
                  "Puts each source on the sheet, with its regions outlined");
  AddFolderFlags(sample, sample_arguments);
  sample.callback([&] {
    status = NamesFolder(sample_arguments) ? RunSampleFolder(server, sample_arguments)
                                           : RunSample(server, sample_arguments);
  });

  SampleBackwardArguments backward_arguments;
  CLI::App& backward = AddCommand(app, "sample-backward",
                                  "Give the gradients of the sources, grid or points", server);
  backward.usage(
      "gridsnip sample-backward SOURCE... --REGIONS FILE [OPTIONS] --output-gradient FILE");
  backward.footer(kSampleBackwardExample);
  AddRequestFlags(backward, backward_arguments.forward);
  AddGradientFlags(backward, backward_arguments);
  backward.callback([&] { status = RunSampleBackward(server, backward_arguments); });

  RaggedArguments ragged_arguments;
  CLI::App& ragged = AddCommand(app, "ragged-to-dense", "Cut or fill rows to one length", server);
  ragged.usage("gridsnip ragged-to-dense VALUES --row-splits FILE --columns K --out NAME.npy");
  ragged.footer(kRaggedExample);
  AddRaggedFlags(ragged, ragged_arguments);
  ragged.callback([&] { status = RunRaggedToDense(server, ragged_arguments); });

  SparseConvArguments sparse_arguments;
  CLI::App& sparse = AddCommand(app, "sparse-conv", "Convolve the features of voxels", server);
  sparse.usage(
      "gridsnip sparse-conv FEATURES --coordinates FILE --filters FILE\n"
      "    (--submanifold | --spatial-shape DxHxW) [OPTIONS] --out NAME.npy");
  sparse.footer(kSparseExamples);
  AddSparseConvFlags(sparse, sparse_arguments);
  sparse.callback([&] { status = RunSparseConv(server, sparse_arguments); });

  AddCommand(app, "info", "Show the server's device, limits and counters", server)
      .footer("")
      ->callback([&] { status = RunInfo(server); });

  TlsFlags tls;
  for (CLI::App* command : app.get_subcommands({})) tls.AddTo(*command);
  // This runs before the subcommand's callback.
  app.parse_complete_callback([&] { server.tls = tls.Load(); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request_for_help) {
    return app.exit(request_for_help);
  } catch (const CLI::ParseError& error) {
    std::cerr << "gridsnip: " << Printable(error.what()) << "\nRun with --help for the flags.\n";
    return kUsageError;
  }
  if (!status.ok()) std::cerr << "gridsnip: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace gridsnip::command

int main(int argc, char** argv) { return gridsnip::command::Main(argc, argv); }
