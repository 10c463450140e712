#include "gridsnip/tests/kernels/voxel_oracle.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "gridsnip/core/names.h"
#include "gridsnip/tests/kernels/oracle.h"

namespace gridsnip::testing {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

// The batch index, then the cell.
using Cell = std::array<int64_t, 4>;

std::vector<Cell> CellsOf(const VoxelCall& call) {
  std::vector<Cell> cells(call.count());
  const int width = call.dimensions + 1;
  for (size_t i = 0; i < cells.size(); ++i) {
    std::copy_n(&call.coordinates[i * width], width, cells[i].begin());
  }
  return cells;
}

// For each tap, the input's cell less `stride` times the output's.
std::vector<Cell> TapShifts(const VoxelOptions& options) {
  std::vector<Cell> shifts(1);
  for (size_t d = 0; d < options.kernel_size.size(); ++d) {
    std::vector<Cell> longer;
    for (Cell shift : shifts) {
      for (int64_t k = 0; k < options.kernel_size[d]; ++k) {
        shift[d + 1] = k * options.dilation[d] - options.padding[d];
        longer.push_back(shift);
      }
    }
    shifts = longer;
  }
  return shifts;
}

std::optional<Cell> OutputOf(const VoxelOptions& options, Cell cell, const Cell& shift) {
  for (size_t d = 0; d < options.stride.size(); ++d) {
    const int64_t scaled = cell[d + 1] - shift[d + 1];
    const int64_t window_end = scaled + (options.kernel_size[d] - 1) * options.dilation[d];
    if (scaled < 0 || scaled % options.stride[d] != 0 ||
        window_end >= options.spatial_shape[d] + 2 * options.padding[d]) {
      return std::nullopt;
    }
    cell[d + 1] = scaled / options.stride[d];
  }
  return cell;
}

std::vector<Cell> RegularOutputs(const VoxelOptions& options, const std::vector<Cell>& inputs) {
  std::set<Cell> outputs;
  for (const Cell& shift : TapShifts(options)) {
    for (const Cell& input : inputs) {
      if (const auto output = OutputOf(options, input, shift)) outputs.insert(*output);
    }
  }
  return {outputs.begin(), outputs.end()};
}

int64_t OutputCount(const SparseConvSpec& spec) {
  return spec.outputs.value_or(spec.submanifold ? spec.features_shape[0]
                                                : spec.rulebook_shape.back());
}

template <typename Visit>
void ForEachPair(const SparseCall& call, Visit visit) {
  const SparseConvSpec& spec = call.spec;
  const int64_t length = spec.rulebook_shape.back();
  const bool has_pairs = spec.counts_shape.has_value();
  for (int64_t tap = 0; tap < spec.rulebook_shape[0]; ++tap) {
    const int64_t count = has_pairs ? call.counts[tap] : length;
    for (int64_t i = 0; i < count && count <= length; ++i) {
      int64_t input = call.rulebook[(has_pairs ? 2 * tap : tap) * length + i];
      int64_t output = has_pairs ? call.rulebook[(2 * tap + 1) * length + i] : i;
      if (spec.inverse) std::swap(input, output);
      if (input < 0 || input >= spec.features_shape[0]) continue;
      if (output >= 0 && output < OutputCount(spec)) visit(tap, input, output);
    }
  }
}

// For each output, no less than the sum of its terms' magnitudes.
std::vector<double> Magnitudes(const SparseCall& call) {
  const auto largest = [](const std::vector<double>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0,
                           [](double most, double x) { return std::max(most, std::abs(x)); });
  };
  const double term = largest(call.features) * largest(call.filters);
  std::vector<double> magnitudes(OutputCount(call.spec), largest(call.bias));
  ForEachPair(call, [&](int64_t, int64_t, int64_t output) {
    magnitudes[output] += term * call.spec.features_shape[1];
  });
  return magnitudes;
}

AssertionResult SameRows(const char* name, const std::vector<int32_t>& got,
                         const std::vector<int32_t>& expected, int64_t width) {
  const auto [one, other] = std::ranges::mismatch(got, expected);
  if (one == got.end() && other == expected.end()) return AssertionSuccess();
  auto failure = AssertionFailure();
  failure << name << " has " << got.size() << " elements of " << expected.size();
  if (one == got.end() || other == expected.end()) return failure;
  const int64_t at = one - got.begin();
  return failure << "; [" << at / width << "," << at % width << "] is " << *one << ", not "
                 << *other;
}

}  // namespace

VoxelOptions FullOptions(const VoxelCall& call) {
  VoxelOptions options = call.options;
  const auto widen = [&](Shape& values, int64_t otherwise) {
    values.resize(call.dimensions, values.empty() ? otherwise : int64_t{values[0]});
  };
  widen(options.kernel_size, 1);
  widen(options.spatial_shape, 0);
  widen(options.stride, 1);
  widen(options.padding, 0);
  widen(options.dilation, 1);
  for (int d = 0; d < call.dimensions && options.submanifold; ++d) {
    options.padding[d] = options.dilation[d] * (options.kernel_size[d] - 1) / 2;
  }
  return options;
}

BuiltRulebook PlainRulebook(const VoxelCall& call) {
  const VoxelOptions options = FullOptions(call);
  const std::vector<Cell> inputs = CellsOf(call);
  const std::vector<Cell> outputs = options.submanifold ? inputs : RegularOutputs(options, inputs);
  std::map<Cell, int32_t> numbers;
  for (size_t i = 0; i < inputs.size(); ++i) numbers[inputs[i]] = i;
  BuiltRulebook built;
  for (const Cell& output : outputs) {
    built.outputs.insert(built.outputs.end(), output.begin(), output.begin() + call.dimensions + 1);
  }
  for (const Cell& shift : TapShifts(options)) {
    for (Cell cell : outputs) {
      for (int d = 0; d < call.dimensions; ++d) {
        cell[d + 1] = cell[d + 1] * options.stride[d] + shift[d + 1];
      }
      const auto found = numbers.find(cell);
      built.neighbours.push_back(found == numbers.end() ? -1 : found->second);
    }
  }
  return built;
}

std::vector<double> PlainConvolution(const SparseCall& call) {
  const int64_t in_channels = call.spec.features_shape[1];
  const int64_t out_channels = call.spec.filters_shape.back();
  std::vector<double> sums(OutputCount(call.spec) * out_channels);
  for (size_t i = 0; i < sums.size() && call.spec.bias_shape; ++i) {
    sums[i] = call.bias[i % out_channels];
  }
  ForEachPair(call, [&](int64_t tap, int64_t input, int64_t output) {
    for (int64_t c = 0; c < in_channels; ++c) {
      const double feature = call.features[input * in_channels + c];
      const double* weights = &call.filters[(tap * in_channels + c) * out_channels];
      double* row = &sums[output * out_channels];
      for (int64_t n = 0; n < out_channels; ++n) row[n] += feature * weights[n];
    }
  });
  for (double& sum : sums) sum = call.spec.relu && sum < 0 ? 0 : sum;
  return sums;
}

std::string Describe(const VoxelCall& call) {
  const VoxelOptions& options = call.options;
  return absl::StrCat(call.count(), " voxels in ", call.dimensions, "-D ",
                      ShapeText(options.spatial_shape), options.submanifold ? ", submanifold" : "",
                      ", kernel ", ShapeText(options.kernel_size), ", stride ",
                      ShapeText(options.stride), ", padding ", ShapeText(options.padding),
                      ", dilation ", ShapeText(options.dilation));
}

std::string Describe(const SparseCall& call) {
  const SparseConvSpec& spec = call.spec;
  return absl::StrCat(Name(spec.type), " features ", ShapeText(spec.features_shape), ", filters ",
                      ShapeText(spec.filters_shape), ", rulebook ", ShapeText(spec.rulebook_shape),
                      ", ", OutputCount(spec), " outputs", spec.inverse ? ", inverse" : "",
                      spec.bias_shape ? ", bias" : "", spec.relu ? ", ReLU" : "", ", skew ",
                      call.skew);
}

AssertionResult MatchesPlain(const VoxelCall& call, const BuiltRulebook& built) {
  if (!built.status.ok()) return AssertionFailure() << Describe(call) << ": " << built.status;
  const BuiltRulebook plain = PlainRulebook(call);
  const int width = call.dimensions + 1;
  AssertionResult same = SameRows("outputs", built.outputs, plain.outputs, width);
  if (same) {
    same = SameRows("neighbours", built.neighbours, plain.neighbours, plain.outputs.size() / width);
  }
  return same << " for " << Describe(call);
}

AssertionResult SumsMatchPlain(const SparseCall& call, const SparseResult& result) {
  const ElementType type = call.spec.type;
  const int64_t channels = call.spec.filters_shape.back();
  if (result.shape != Shape{OutputCount(call.spec), channels}) {
    return AssertionFailure() << Describe(call) << ": the shape is " << ShapeText(result.shape);
  }
  const std::vector<double> expected = PlainConvolution(call);
  const std::vector<double> magnitudes = Magnitudes(call);
  const double roundoff = Roundoff(type);
  const double sum_roundoff = 4 * Roundoff(CoordinateType(type));
  std::string examples;
  int64_t wrong = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double got = result.values[i];
    const double room = roundoff * std::abs(expected[i]) + sum_roundoff * magnitudes[i / channels];
    if (std::isnan(expected[i]) ? std::isnan(got) : std::abs(got - expected[i]) <= room) continue;
    if (++wrong > 4) continue;
    absl::StrAppend(&examples, "; [", i / channels, ",", i % channels, "] is ", got, ", not ",
                    expected[i], " (off by ", got - expected[i], ")");
  }
  if (wrong == 0) return AssertionSuccess();
  return AssertionFailure() << Describe(call) << ": " << wrong << " of " << expected.size()
                            << " are wrong" << examples;
}

AssertionResult MatchesPlain(const SparseCall& call, const SparseResult& result) {
  if (!result.status.ok()) return AssertionFailure() << Describe(call) << ": " << result.status;
  return SumsMatchPlain(call, result);
}

}  // namespace gridsnip::testing
