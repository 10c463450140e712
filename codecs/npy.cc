#include "gridsnip/codecs/npy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::codecs {
namespace {

constexpr size_t kVersionEnd = 8;
constexpr size_t kMostDimensions = 64;  // As in NumPy.

struct NpyType {
  std::string_view code;
  ElementType type;
};

constexpr std::array<NpyType, 12> kTypes = {{
    {"u1", ElementType::kUint8},
    {"u2", ElementType::kUint16},
    {"f2", ElementType::kFloat16},
    {"f4", ElementType::kFloat32},
    {"f8", ElementType::kFloat64},
    {"i4", ElementType::kInt32},
    {"i8", ElementType::kInt64},
    {"i1", ElementType::kInt8},
    {"i2", ElementType::kInt16},
    {"u4", ElementType::kUint32},
    {"u8", ElementType::kUint64},
    {"b1", ElementType::kBool},
}};

struct Header {
  NpyType type;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

// What follows `key` in the text of a dictionary; empty when it is not there.
std::string_view After(std::string_view text, std::string_view key) {
  const size_t at = text.find(key);
  return at == std::string_view::npos ? "" : text.substr(at + key.size());
}

absl::Status UnsupportedType(std::string_view code) {
  const std::string_view kind = code.starts_with('c')   ? "complex"
                                : code.starts_with('O') ? "object, as a ragged list has"
                                                        : "";
  return Invalid("the array has type ", kind.empty() ? absl::CHexEscape(code.substr(0, 16)) : kind,
                 "; expected bool, integers, float16, float32 or float64");
}

absl::StatusOr<Header> ParseHeader(std::string_view dictionary) {
  const std::string text = absl::StrReplaceAll(dictionary, {{" ", ""}, {"\"", "'"}});
  if (!After(text, "'descr':[").empty()) return UnsupportedType("structured");
  std::string_view code = After(text, "'descr':'");
  const std::string_view order = After(text, "'fortran_order':");
  const std::string_view shape = After(text, "'shape':(");
  const auto damaged = [&] {
    return Invalid("the .npy header is damaged: ", absl::CHexEscape(text.substr(0, 200)));
  };

  Header header = {.big_endian = code.starts_with('>'), .fortran_order = order.starts_with("True")};
  if (code.empty() || shape.find(')') == std::string_view::npos ||
      !(header.fortran_order || order.starts_with("False"))) {
    return damaged();
  }
  code = code.substr(code.find_first_of("<>|=") == 0 ? 1 : 0);
  code = code.substr(0, code.find('\''));
  const auto* type = std::ranges::find(kTypes, code, &NpyType::code);
  if (type == kTypes.end()) return UnsupportedType(code);
  header.type = *type;
  for (const std::string_view dimension :
       absl::StrSplit(shape.substr(0, shape.find(')')), ',', absl::SkipEmpty())) {
    // Python 2 wrote "3L".
    if (header.shape.size() == kMostDimensions ||
        !absl::SimpleAtoi(absl::StripSuffix(dimension, "L"), &header.shape.emplace_back())) {
      return damaged();
    }
  }
  return header;
}

// The same elements, row-major and little-endian.
absl::Cord Rearrange(const Header& header, const absl::Cord& bytes) {
  const std::string stored(bytes);
  const int64_t element_size = ElementSize(header.type.type);
  const int rank = std::ssize(header.shape);
  Shape strides(rank);
  int64_t stride = element_size;
  for (int i = 0; i < rank; ++i) {
    const int axis = header.fortran_order ? i : rank - 1 - i;
    strides[axis] = stride;
    stride *= header.shape[axis];
  }
  std::string result(stored.size(), '\0');
  Shape index(rank);
  int64_t from = 0;
  for (auto to = result.begin(); to != result.end(); to += element_size) {
    std::copy_n(&stored[from], element_size, to);
    if (header.big_endian) std::reverse(to, to + element_size);
    for (int axis = rank - 1; axis >= 0; --axis) {
      from += strides[axis];
      if (++index[axis] < header.shape[axis]) break;
      from -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
  return absl::Cord(std::move(result));
}

}  // namespace

absl::StatusOr<Tensor> DecodeNpy(const absl::Cord& file) {
  uint32_t header_size = 0;
  const std::string start(file.Subcord(0, kVersionEnd + sizeof(header_size)));
  if (!start.starts_with(kNpySignature)) return Invalid("the file is not a .npy array");
  if (start.size() < kVersionEnd + sizeof(header_size)) return Invalid("the .npy is truncated");
  const int version = static_cast<uint8_t>(start[kNpySignature.size()]);
  if (version < 1 || version > 3) {
    return Invalid("the .npy has version ", version, "; expected 1, 2 or 3");
  }
  const size_t header_start = kVersionEnd + (version == 1 ? 2 : 4);
  std::memcpy(&header_size, &start[kVersionEnd], header_start - kVersionEnd);
  const size_t data_start = header_start + header_size;
  if (data_start > file.size()) return Invalid("the .npy is truncated");
  GRIDSNIP_ASSIGN_OR_RETURN(const Header header,
                            ParseHeader(std::string(file.Subcord(header_start, header_size))));

  Tensor tensor = {header.type.type, header.shape, file.Subcord(data_start, file.size())};
  GRIDSNIP_ASSIGN_OR_RETURN(const int64_t size, ByteSize("the array", tensor.type, tensor.shape));
  if (std::cmp_not_equal(tensor.bytes.size(), size)) {
    return Invalid("the .npy has ", tensor.bytes.size(), " bytes of data; expected ", size,
                   " for shape ", ShapeText(tensor.shape));
  }
  if (header.big_endian || header.fortran_order) tensor.bytes = Rearrange(header, tensor.bytes);
  return tensor;
}

absl::StatusOr<absl::Cord> EncodeNpy(const Tensor& tensor) {
  GRIDSNIP_RETURN_IF_ERROR(tensor.Check("the array"));
  if (tensor.shape.size() > kMostDimensions) {
    return Invalid("the array has ", tensor.shape.size(), " dimensions; a .npy holds up to ",
                   kMostDimensions);
  }
  if (tensor.type == ElementType::kBfloat16) {
    return EncodeNpy(Tensor::Of(tensor.shape, tensor.Values<float>()));
  }
  std::string header =
      absl::StrCat("{'descr': '", ElementSize(tensor.type) == 1 ? "|" : "<",
                   std::ranges::find(kTypes, tensor.type, &NpyType::type)->code,
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.shape, ", "),
                   tensor.shape.size() == 1 ? "," : "", "), }");
  // The data starts at a multiple of 64 bytes.
  constexpr size_t kHeaderStart = kVersionEnd + 2;
  header.append(63 - (kHeaderStart + header.size()) % 64, ' ').push_back('\n');
  const std::string version_and_size = {1, 0, static_cast<char>(header.size() % 256),
                                        static_cast<char>(header.size() / 256)};
  absl::Cord file(absl::StrCat(kNpySignature, version_and_size, header));
  file.Append(tensor.bytes);
  return file;
}

}  // namespace gridsnip::codecs
