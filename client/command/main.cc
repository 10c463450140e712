// The gridsnip command: its flags, and which function each subcommand runs.
#include <functional>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "gridsnip/client/command/report.h"
#include "gridsnip/client/command/sample_backward_command.h"
#include "gridsnip/client/command/sample_command.h"
#include "gridsnip/core/names.h"

namespace gridsnip::command {
namespace {

constexpr int kUsageError = 2;

constexpr char kSampleExamples[] = R"(Examples:
  Text lines 48 high, on one picture beside their page:
    gridsnip sample page.jpg --quads lines.txt --height 48 --show-sources --out sheet.png
  One PNG for each box:
    gridsnip sample photo.jpg --boxes boxes.csv --out crops/
  A normalised batch from two frames:
    gridsnip sample a.jpg b.jpg --matrices faces.json --counts counts.txt --size 112x112 \
        --mean 127.5 --std 127.5 --layout nchw --dtype float16 --out faces.npy)";

constexpr char kSampleBackwardExample[] = R"(Example:
  gridsnip sample-backward features.npy --source-layout nchw --grid grid.npy \
      --output-gradient d_crops.npy --source-gradient d_features.npy --region-gradient d_grid.npy)";

using Text = const std::string&;

template <typename Value>
CLI::Option* Add(CLI::App& app, Text flag, Text value_name, Text help, Value& target) {
  return app.add_option(flag, target, help)->option_text(value_name);
}

// `parse` throws CLI::ValidationError. Flags are parsed in the order in which they were added.
template <typename Value = std::string>
CLI::Option* AddParsed(CLI::App& app, Text flag, Text value_name, Text help,
                       const std::type_identity_t<std::function<void(const Value&)>>& parse) {
  return app.add_option_function<Value>(flag, parse, help)->option_text(value_name);
}

// A flag whose value is the name of an enumerator.
template <typename Enum, typename Target>
void AddChoice(CLI::App& app, Text flag, Target& target, Text help) {
  const auto parse = [flag, &target](Text name) {
    const absl::StatusOr<Enum> value = ParseName<Enum>(flag, name);
    if (!value.ok()) {
      throw CLI::ValidationError(flag, "expected one of " + absl::StrJoin(EnumNames(Enum{}), ", "));
    }
    target = *value;
  };
  AddParsed(app, flag, "NAME", help, parse);
}

// A flag whose values are joined by commas, so that it never swallows a source's name.
template <typename Values>
CLI::Option* AddList(CLI::App& app, Text flag, Values& target, Text help) {
  return Add(app, flag, "V,...", help, target)->delimiter(',')->allow_extra_args(false);
}

void AddRegionFlags(CLI::App& app, RequestArguments& arguments) {
  constexpr char kExactlyOne[] =
      "expected one of --boxes, --rotated-boxes, --quads, --matrices, --grid and --points";
  app.option_defaults()->group("Regions (one of these: a .npy, JSON, or one region on each line)");
  app.parse_complete_callback([=, &arguments] {
    if (arguments.regions.empty()) throw CLI::ValidationError(kExactlyOne);
  });
  const auto add = [&](Text flag, RegionKind kind, Text help) {
    AddParsed(app, flag, "FILE", help, [=, &arguments](Text path) {
      if (!arguments.regions.empty()) throw CLI::ValidationError(kExactlyOne);
      arguments.kind = kind;
      arguments.regions = path;
    });
  };
  add("--boxes", RegionKind::kBoxes, "x1, y1, x2, y2, in pixels");
  add("--rotated-boxes", RegionKind::kRotatedBoxes,
      "Centre x, y, width, height, degrees clockwise");
  add("--quads", RegionKind::kQuads, "x, y of top-left, top-right, bottom-right, bottom-left");
  add("--matrices", RegionKind::kMatrices, "2x3 or 3x3, source to output, as in OpenCV");
  add("--grid", RegionKind::kGrid, "[N,H,W,2] in [-1, 1], as in grid_sample");
  add("--points", RegionKind::kPoints, "x, y in [-1, 1]");
}

void AddSourceFlags(CLI::App& app, RequestArguments& arguments) {
  app.option_defaults()->group("Sources");
  Add(app, "--counts", "FILE", "How many regions each source has", arguments.counts);
  Add(app, "--indices", "FILE", "The source of each region, from 0", arguments.indices);
  app.add_option("--first-column", arguments.first_column,
                 "Where a region starts in its line, from 1; other columns are ignored")
      ->check(CLI::Range(1, 1 << 20).description(""))
      ->type_name("N");
  AddList(app, "--scale", arguments.scales, "Multiplies coordinates; one, or one for each SOURCE");
  AddChoice<Layout>(app, "--source-layout", arguments.source_layout,
                    "Of .npy sources: nchw or nhwc (default: from the shape)");
  AddChoice<ColorMode>(app, "--color-mode", arguments.image_options.color_mode,
                       "Of JPEG and PNG sources: rgb (default), bgr, gray or unchanged");
  AddParsed(app, "--background", "R,G,B", "Shows through transparent pixels (default: 255,255,255)",
            [&arguments](Text text) {
              const std::vector<std::string_view> parts = absl::StrSplit(text, ',');
              auto& background = arguments.image_options.background;
              for (size_t i = 0; i < background.size(); ++i) {
                uint32_t value = 0;
                if (parts.size() != background.size() || !absl::SimpleAtoi(parts[i], &value) ||
                    value > 255) {
                  throw CLI::ValidationError("--background", "expected R,G,B, each from 0 to 255");
                }
                background[i] = value;
              }
            });
}

void AddSizeFlags(CLI::App& app, RequestArguments& arguments) {
  SampleOptions& options = arguments.options;
  app.option_defaults()->group("Size (default: each region's own)");
  auto* size =
      AddParsed(app, "--size", "HxW", "One height and width for all", [&options](Text text) {
        const std::pair<std::string_view, std::string_view> sides =
            absl::StrSplit(text, absl::MaxSplits('x', 1));
        Size& parsed = options.size.emplace<Size>();
        if (!absl::SimpleAtoi(sides.first, &parsed.height) ||
            !absl::SimpleAtoi(sides.second, &parsed.width)) {
          throw CLI::ValidationError("--size", "expected a height and a width, such as 48x320");
        }
      });
  auto* height =
      AddParsed<int64_t>(app, "--height", "H", "One height; each width follows its region",
                         [&options](int64_t value) { options.size = FixedHeight{value}; })
          ->excludes(size);
  AddParsed<int64_t>(app, "--max-width", "W", "Squeezes wider crops", [&options](int64_t value) {
    if (auto* fixed = std::get_if<FixedHeight>(&options.size)) fixed->max_width = value;
  })->needs(height);
  Add(app, "--sizes", "FILE", "A height and a width for each region", arguments.sizes)
      ->excludes(size)
      ->excludes(height);
  Add(app, "--turn-tall", "RATIO",
      "Turns counter-clockwise the regions this many times as high as wide", options.turn_ratio);
}

void AddSamplingFlags(CLI::App& app, SampleOptions& options) {
  app.option_defaults()->group("Sampling");
  AddChoice<Filter>(app, "--filter", options.filter, "bilinear (default), nearest or bicubic");
  AddChoice<Padding>(app, "--padding", options.padding,
                     "zeros, border, reflection, cutoff or roi (default: zeros for grids, points "
                     "and matrices, else border)");
  Add(app, "--fill", "V", "Stands for pixels outside the source (default: 0)", options.fill);
  app.add_flag("--align-corners", options.align_corners,
               "-1 and 1 are the centres of corner pixels");
  AddParsed(
      app, "--samples", "N|auto", "Samples averaged for each pixel, each way (default: 1)",
      [&options](Text text) {
        options.samples = kAutoSamples;
        if (text != "auto" && (!absl::SimpleAtoi(text, &options.samples) || options.samples < 1)) {
          throw CLI::ValidationError("--samples", "expected auto, or a number from 1");
        }
      });
  AddChoice<QuadMapping>(app, "--quad-mapping", options.quad_mapping,
                         "perspective (default) or bilinear");
}

void AddFormatFlags(CLI::App& app, SampleOptions& options) {
  app.option_defaults()->group("Output");
  AddChoice<ElementType>(app, "--dtype", options.output_type,
                         "uint8, uint16, float16, bfloat16, float32 or float64 (default: the "
                         "sources' type, or float32 when integers are normalised)");
  AddChoice<Layout>(app, "--layout", options.output_layout,
                    "nchw or nhwc (default: as the sources)");
  AddList(app, "--channel-order", options.channel_order,
          "The source channel of each output channel");
  AddList(app, "--mean", options.mean, "Is subtracted; one, or one for each channel");
  AddList(app, "--std", options.stddev, "Then divides; one, or one for each channel");
  app.add_flag("--packed", options.packed, "One flat array of crops, without padding");
  Add(app, "--padded-width", "W", "Of the array (default: the widest crop's)",
      options.padded_width);
  Add(app, "--pad", "V", "Is written past each crop's size (default: 0)", options.pad);
}

// Leaves the group "Output" open, for the subcommand's own flags.
void AddRequestFlags(CLI::App& app, RequestArguments& arguments) {
  Add(app, "SOURCE", "...", "JPEG, PNG or .npy files", arguments.sources)->required();
  AddRegionFlags(app, arguments);
  AddSourceFlags(app, arguments);
  AddSizeFlags(app, arguments);
  AddSamplingFlags(app, arguments.options);
  AddFormatFlags(app, arguments.options);
}

void AddGradientFlags(CLI::App& app, SampleBackwardArguments& arguments) {
  app.option_defaults()->group("Gradients");
  Add(app, "--output-gradient", "FILE", "Read: an array shaped as the output of `gridsnip sample`",
      arguments.output_gradient)
      ->required();
  Add(app, "--source-gradient", "NAME.npy", "Written; give it once for each SOURCE",
      arguments.source_gradients)
      ->allow_extra_args(false);
  Add(app, "--region-gradient", "NAME.npy", "Written; of --grid or --points",
      arguments.region_gradient);
  app.add_flag("--repeatable", arguments.repeatable, "The same bits on every run");
}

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
  GRIDSNIP_ASSIGN_OR_RETURN(const ServerInfo info, Client(server.address).GetInfo(server.call));
  ReportInfo(server.address, info);
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  CLI::App app("Cuts regions out of images, through a running gridsnip-server.", "gridsnip");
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
  sample.callback([&] { status = RunSample(server, sample_arguments); });

  SampleBackwardArguments backward_arguments;
  CLI::App& backward = AddCommand(app, "sample-backward",
                                  "Give the gradients of the sources, grid or points", server);
  backward.usage(
      "gridsnip sample-backward SOURCE... --REGIONS FILE [OPTIONS] --output-gradient FILE");
  backward.footer(kSampleBackwardExample);
  AddRequestFlags(backward, backward_arguments.forward);
  AddGradientFlags(backward, backward_arguments);
  backward.callback([&] { status = RunSampleBackward(server, backward_arguments); });

  AddCommand(app, "info", "Show the server's device, limits and counters", server)
      .footer("")
      ->callback([&] { status = RunInfo(server); });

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
