// An input is a .npy file.
#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gridsnip/codecs/npy.h"
#include "gridsnip/tests/fuzz/fuzzer.h"

namespace gridsnip::fuzz {
namespace {

std::string Npy(char version, std::string_view dictionary, size_t data_bytes) {
  std::string file = absl::StrCat(codecs::kNpySignature, std::string{version, 0});
  file.push_back(static_cast<char>(dictionary.size()));
  file.append(version == 1 ? 1 : 3, '\0').append(dictionary);
  for (size_t i = 0; i < data_bytes; ++i) file.push_back(static_cast<char>(i));
  return file;
}

std::array<int, 256> Histogram(std::string_view bytes) {
  std::array<int, 256> counts{};
  for (const uint8_t byte : bytes) ++counts[byte];
  return counts;
}

}  // namespace

std::vector<std::string> Seeds() {
  return {
      Npy(1, "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n", 24),
      Npy(1, "{'descr': '|b1', 'fortran_order': False, 'shape': (), }", 1),
      Npy(2, "{'descr': '>u2', 'fortran_order': True, 'shape': (2L, 1L, 3L), }", 12),
      Npy(3, R"({"shape": (0, 4611686018427387904), "fortran_order": True, "descr": "i1"})", 0),
      Npy(1, "{'descr': '>f8', 'fortran_order': False, 'shape': (1,), }", 8),
      Npy(1, "{'descr': [('x', '<c8')], 'fortran_order': False, 'shape': (1,), }", 8),
  };
}

void Try(std::string_view input) {
  const absl::StatusOr<Tensor> tensor = codecs::DecodeNpy(absl::Cord(input));
  if (!tensor.ok()) return CheckIsRefusal(tensor.status());
  CHECK_OK(tensor->Check("the array"));

  // Its bytes are those that end the file, in another order only if the header asks for that.
  const std::string bytes(tensor->bytes);
  const std::string_view stored = input.substr(input.size() - bytes.size());
  const std::string text = absl::StrReplaceAll(input, {{" ", ""}});
  CHECK(Histogram(bytes) == Histogram(stored));
  CHECK(bytes == stored || text.find('>') != text.npos || text.find("True") != text.npos);

  CHECK(!codecs::DecodeNpy(absl::Cord(input.substr(0, input.size() - 1))).ok());
  CHECK(!codecs::DecodeNpy(absl::Cord(absl::StrCat(input, "0"))).ok());

  const Tensor again = codecs::DecodeNpy(codecs::EncodeNpy(*tensor).value()).value();
  CHECK(again.type == tensor->type && again.shape == tensor->shape && again.bytes == bytes);
}

}  // namespace gridsnip::fuzz
