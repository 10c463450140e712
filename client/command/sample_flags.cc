#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "gridsnip/client/command/flag_helpers.h"
#include "gridsnip/client/command/flags.h"
#include "gridsnip/client/command/folder_command.h"

namespace gridsnip::command {
namespace {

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
  AddFirstColumn(app, "a region", arguments.first_column);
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

}  // namespace

void AddRequestFlags(CLI::App& app, RequestArguments& arguments) {
  Add(app, "SOURCE", "...", "JPEG, PNG or .npy files", arguments.sources)->required();
  AddRegionFlags(app, arguments);
  AddSourceFlags(app, arguments);
  AddSizeFlags(app, arguments);
  AddSamplingFlags(app, arguments.options);
  AddFormatFlags(app, arguments.options);
}

void AddFolderFlags(CLI::App& app, SampleArguments& arguments) {
  app.get_option("SOURCE")->description("JPEG, PNG or .npy files, or one folder of them");
  app.option_defaults()->group("A folder of images (the regions and --out are folders too)");
  AddChoice<OutputKind>(app, "--write", arguments.write,
                        "For each image: crops (default), array or sheet");
  Add(app, "--jobs", "N", absl::StrCat("Images at a time (default: ", kDefaultJobs, ")"),
      arguments.jobs)
      ->check(CLI::Range(1, 256));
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

}  // namespace gridsnip::command
