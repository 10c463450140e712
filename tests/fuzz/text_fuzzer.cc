// An input is a byte that chooses one of the command's readers, and then a text table or JSON.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "gridsnip/client/command/input_files.h"
#include "gridsnip/codecs/npy.h"
#include "gridsnip/tests/fuzz/fuzzer.h"

namespace gridsnip::fuzz {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Those before kIntegers are the region kinds.
enum Reader : uint8_t { kIntegers = 6, kVoxels, kItems, kSizes, kReaders };

absl::StatusOr<Tensor> Read(int reader, size_t first_column, std::string_view text) {
  static const int descriptor = memfd_create("input", 0);
  CHECK_EQ(ftruncate(descriptor, 0), 0);
  CHECK_EQ(pwrite(descriptor, text.data(), text.size(), 0), std::ssize(text));
  const command::Path path = absl::StrCat("/proc/self/fd/", descriptor);
  switch (reader) {
    case kIntegers:
      return command::ReadIntegers(path);
    case kVoxels:
      return command::ReadVoxels(path, /*dimensions=*/3, first_column);
    case kItems:
      return command::ReadItems(path, /*count=*/first_column);
    case kSizes: {
      const absl::StatusOr<std::vector<Size>> sizes = command::ReadSizes(path);
      if (!sizes.ok()) return sizes.status();
      std::vector<int64_t> values;
      for (const Size& size : *sizes) values.insert(values.end(), {size.height, size.width});
      return Tensor::Of({std::ssize(*sizes), 2}, std::move(values));
    }
    default:
      return command::ReadRegions(path, static_cast<RegionKind>(reader), first_column);
  }
}

void CheckSame(const absl::StatusOr<Tensor>& actual, const Tensor& expected) {
  CHECK_OK(actual);
  CHECK(actual->shape == expected.shape && actual->bytes == expected.bytes);
}

// A line for each index of the first dimension.
std::string AsCsv(const Tensor& tensor) {
  const std::vector<double> values = tensor.Values<double>();
  const size_t width = values.size() / tensor.shape[0];
  std::string text;
  for (size_t i = 0; i < values.size(); ++i) {
    absl::StrAppendFormat(&text, "%.17e%s", values[i], (i + 1) % width == 0 ? "\n" : ",");
  }
  return text;
}

}  // namespace

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const std::string_view text : {
           "1\n2\n3\n",
           "height,width\n4,5\n6,7\n",
           "x_min,y_min,x_max,y_max,label\n1.5,2,3e1,-4,cat\n5,6,7,8,9\n",
           "# cx cy w h angle\n10 20 5 4 -30\n",
           "\"left\";\"top\";right;bottom\r\n1,5;2,25;1.234;4\r\n;;;\r\n",
           "0\t1\t2\t3\rnull\t#N/A\t#DIV/0!\tnan\r",
           "377,117,463,117,465,130,378,130,\"a, b\"\n1,0,0,0,1,0,0,0,1\n",
           ",value\n0,1\n",
           "[[1, 2.5, -3e2, 4], [5, 6, 7, 8]]",
           "[[[0, 1], [2, 3]], [[], {\"a\": null}, true, \"\\u00e9\"]]",
       }) {
    for (char reader = 0; reader < kReaders; ++reader) seeds.push_back(reader + std::string(text));
  }
  return seeds;
}

void Try(std::string_view input) {
  if (input.empty()) return;
  const int reader = static_cast<uint8_t>(input[0]) % kReaders;
  const size_t first_column = static_cast<uint8_t>(input[0]) / kReaders % 4;
  const std::string_view text = input.substr(1);
  if (text.starts_with(codecs::kNpySignature)) return;
  const absl::StatusOr<Tensor> tensor = Read(reader, first_column, text);
  if (!tensor.ok()) return CheckIsRefusal(tensor.status());
  CHECK_OK(tensor->Check("the table"));

  // As Windows would save it.
  if (!text.starts_with(kByteOrderMark) && !absl::StrContains(text, '\r')) {
    const std::string lines = absl::StrReplaceAll(text, {{"\n", "\r\n"}});
    CheckSame(Read(reader, first_column, absl::StrCat(kByteOrderMark, lines)), *tensor);
  }

  // What came from a table can be written as one, and read back.
  const bool maybe_json = absl::StrContains(text, '[');
  const auto is_nan = [](double value) { return std::isnan(value); };
  if (maybe_json || tensor->bytes.empty() ||
      std::ranges::any_of(tensor->Values<double>(), is_nan)) {
    return;
  }
  CheckSame(Read(reader, reader == kItems ? first_column : 0, AsCsv(*tensor)), *tensor);
}

}  // namespace gridsnip::fuzz
