// The flags of ragged-to-dense and sparse-conv.
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "gridsnip/client/command/flag_helpers.h"
#include "gridsnip/client/command/flags.h"

namespace gridsnip::command {
namespace {

CLI::Option* AddExtents(CLI::App& app, Text flag, Text value_name, Text help, Shape& target) {
  return AddParsed(app, flag, value_name, help, [flag, &target](Text text) {
    for (const std::string_view part : absl::StrSplit(text, absl::ByAnyChar("x,"))) {
      if (!absl::SimpleAtoi(part, &target.emplace_back())) {
        throw CLI::ValidationError(flag,
                                   "expected an integer, or one for each dimension, as in 1x2x2");
      }
    }
  });
}

void AddRulebookFlags(CLI::App& app, SparseConvArguments& arguments) {
  VoxelOptions& options = arguments.options;
  app.option_defaults()->group("Voxels (each extent is one for all dimensions, or one for each)");
  auto* coordinates =
      Add(app, "--coordinates", "FILE", "[N,1+D]: the batch, then the cell", arguments.coordinates);
  AddFirstColumn(app, "a voxel", arguments.first_column);
  app.add_flag("--submanifold", options.submanifold, "The outputs are the inputs, in order");
  AddExtents(app, "--spatial-shape", "DxHxW", "Of the inputs", options.spatial_shape)
      ->needs(coordinates);
  AddExtents(app, "--stride", "S", "Default: 1", options.stride)->needs(coordinates);
  AddExtents(app, "--padding", "P", "Default: 0", options.padding)->needs(coordinates);
  AddExtents(app, "--dilation", "D", "Default: 1", options.dilation)->needs(coordinates);
  app.add_flag("--inverse", arguments.inverse,
               "Runs from that convolution's outputs back to its inputs");

  app.option_defaults()->group("Or mmcv's rulebook");
  auto* pairs = Add(app, "--pairs", "FILE", "[K,2,M]: inputs, then outputs", arguments.pairs);
  auto* counts = Add(app, "--counts", "FILE", "[K]: the pairs of each tap", arguments.counts);
  pairs->needs(counts)->excludes(coordinates);
  counts->needs(pairs);
  Add(app, "--outputs", "M", "Their number; not needed with --submanifold", arguments.outputs)
      ->needs(pairs);

  app.parse_complete_callback([&arguments, &options] {
    if (arguments.pairs) return;
    if (!arguments.coordinates) throw CLI::ValidationError("expected --coordinates or --pairs");
    if (!options.submanifold && options.spatial_shape.empty()) {
      throw CLI::ValidationError("expected --submanifold or --spatial-shape");
    }
  });
}

}  // namespace

void AddRaggedFlags(CLI::App& app, RaggedArguments& arguments) {
  Add(app, "VALUES", "FILE", "[T,...]: a .npy, JSON, or one item on each line", arguments.values)
      ->required();
  Add(app, "--row-splits", "FILE", "Where each row starts, and then T", arguments.row_splits)
      ->required();
  Add(app, "--columns", "K", "The length of an output row", arguments.columns)->required();
  AddList(app, "--default", arguments.default_value,
          "Fills short rows; one value, or a whole item (default: 0)");
  AddChoice<ElementType>(app, "--dtype", arguments.type,
                         "Converts the values, as to int32 (default: their own; float64 for text)");
  Add(app, "--out", "NAME.npy", "[R,K,...]", arguments.out)->required();
  Add(app, "--out-lengths", "NAME.npy", "How many items each row has kept", arguments.out_lengths);
}

void AddSparseConvFlags(CLI::App& app, SparseConvArguments& arguments) {
  Add(app, "FEATURES", "FILE", "[N,Cin]: a .npy, JSON, or one voxel's on each line",
      arguments.features)
      ->required();
  app.option_defaults()->group("Layer");
  Add(app, "--filters", "FILE", "[k,k,Cin,Cout] or [k,k,k,Cin,Cout]", arguments.filters)
      ->required();
  Add(app, "--bias", "FILE", "[Cout]", arguments.bias);
  app.add_flag("--relu", arguments.relu, "Negative results become 0");
  AddChoice<ElementType>(app, "--dtype", arguments.type,
                         "float16, bfloat16, float32 or float64 (default: the features' type)");
  AddRulebookFlags(app, arguments);
  app.option_defaults()->group("Output");
  Add(app, "--out", "NAME.npy", "[M,Cout]", arguments.out)->required();
  Add(app, "--out-coordinates", "NAME.npy",
      "[M,1+D] (default: NAME.coordinates.npy beside --out, where they differ from --coordinates)",
      arguments.out_coordinates)
      ->needs("--coordinates");
}

}  // namespace gridsnip::command
