#include "gridsnip/codecs/npy.h"

#include "gridsnip/tests/support/status.h"

namespace gridsnip::testing {
namespace {

using codecs::DecodeNpy;
using codecs::EncodeNpy;
using ::testing::ElementsAre;
using namespace std::string_literals;

absl::Cord Npy(std::string_view type, std::string_view shape, std::string_view data,
               bool fortran_order = false, char version = 1) {
  const std::string header =
      absl::StrCat("{'descr': ", type, ", 'fortran_order': ", fortran_order ? "True" : "False",
                   ", 'shape': ", shape, ", }\n");
  std::string size(version == 1 ? 2 : 4, '\0');
  size[0] = header.size();
  return absl::Cord(absl::StrCat("\x93NUMPY", std::string{version, 0}, size, header, data));
}

std::vector<double> Values(const absl::Cord& file) {
  const absl::StatusOr<Tensor> tensor = DecodeNpy(file);
  EXPECT_OK(tensor);
  return tensor.value_or(Tensor{}).Values<double>();
}

TEST(Npy, ReadsEveryVersionAndOrder) {
  for (const char version : {1, 2, 3}) {
    EXPECT_THAT(Values(Npy("'|u1'", "(2, 3)", "\1\2\3\4\5\6", true, version)),
                ElementsAre(1, 3, 5, 2, 4, 6));
    EXPECT_THAT(Values(Npy("'>u2'", "(2L,)", "\1\2\0\3"s, false, version)), ElementsAre(258, 3));
  }
  EXPECT_THAT(Values(Npy("'>f2'", "()", "\x3C\0"s)), ElementsAre(1));
  EXPECT_THAT(Values(Npy("'>f4'", "(0, 4)", "", true)), ElementsAre());
}

TEST(Npy, ReadsEveryIntegerAndBool) {
  EXPECT_THAT(Values(Npy("'|i1'", "(1,)", "\xFF")), ElementsAre(-1));
  EXPECT_THAT(Values(Npy("'>i2'", "(1,)", "\xFF\xFE")), ElementsAre(-2));
  EXPECT_THAT(Values(Npy("'<u4'", "(1,)", "\xFF\xFF\xFF\xFF")), ElementsAre(4294967295.0));
  EXPECT_THAT(Values(Npy("'<u8'", "(1,)", "\7\0\0\0\0\0\0\0"s)), ElementsAre(7));
  EXPECT_THAT(Values(Npy("'<u8'", "(1,)", std::string(8, '\xFF'))), ElementsAre(0x1p64));
  EXPECT_EQ(DecodeNpy(Npy("'|b1'", "(1,)", "\1")).value().type, ElementType::kBool);
}

TEST(Npy, NamesWhatIsWrong) {
  EXPECT_THAT(DecodeNpy(Npy("'<c8'", "(0,)", "")), IsInvalid("complex"));
  EXPECT_THAT(DecodeNpy(Npy("'|O'", "(2,)", "pickle")), IsInvalid("object"));
  EXPECT_THAT(DecodeNpy(Npy("[('x', '<f4')]", "(0,)", "")), IsInvalid("structured"));
  EXPECT_THAT(DecodeNpy(Npy("'<U3'", "(0,)", "")), IsInvalid("U3"));
  EXPECT_THAT(DecodeNpy(Npy("'|u1'", "(3,)", "ab")), IsInvalid("2 bytes of data; expected 3"));
  EXPECT_THAT(DecodeNpy(Npy("'|u1'", "(-1,)", "")), IsInvalid("negative"));
  EXPECT_THAT(DecodeNpy(Npy("'|u1'", "(4294967296, 4294967296)", "")), IsInvalid("overflows"));
  EXPECT_THAT(DecodeNpy(Npy("'|u1'", "(x,)", "")), IsInvalid("damaged"));
  EXPECT_THAT(DecodeNpy(Npy("'|u1'", "(0,)", "", false, 4)), IsInvalid("version 4"));
  const absl::Cord file = Npy("'|u1'", "(2,)", "ab");
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_THAT(DecodeNpy(file.Subcord(0, size)), IsInvalid(".npy")) << size;
  }
}

TEST(Npy, WritesWhatNumPyWrites) {
  ASSERT_OK_AND_ASSIGN(const absl::Cord file, EncodeNpy(Tensor::Of<uint16_t>({2}, {1, 2})));
  EXPECT_EQ(file, "\x93NUMPY\1\0\x76\0{'descr': '<u2', 'fortran_order': False, 'shape': (2,), }"s +
                      std::string(60, ' ') + "\n\1\0\2\0"s);
}

TEST(Npy, EveryTypeKeepsItsValues) {
  for (size_t i = 0; i < EnumNames(ElementType{}).size(); ++i) {
    const auto type = static_cast<ElementType>(i);
    const Tensor tensor = {type, {2, 3}, absl::Cord(std::string(6 * ElementSize(type), '\x3F'))};
    ASSERT_OK_AND_ASSIGN(const absl::Cord file, EncodeNpy(tensor));
    ASSERT_OK_AND_ASSIGN(const Tensor read, DecodeNpy(file));
    EXPECT_EQ(read.type, type == ElementType::kBfloat16 ? ElementType::kFloat32 : type);
    EXPECT_EQ(read.shape, tensor.shape);
    EXPECT_EQ(read.Values<double>(), tensor.Values<double>());
  }
}

}  // namespace
}  // namespace gridsnip::testing
