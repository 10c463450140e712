// The wire as callers in other languages see it. The C++ client shares the server's conversions, so
// a mistake in them could cancel out in every other test.
#include "gridsnip/proto/convert.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "google/protobuf/text_format.h"
#include "gridsnip/core/names.h"
#include "gridsnip/proto/common.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::proto {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::Eq;
using ::testing::FieldsAre;
using testing::IsInvalid;
using ::testing::Optional;

template <typename Message>
auto ReadText(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return Read(message);
}

template <typename Wire, typename Enum>
void ExpectSameNames() {
  const google::protobuf::EnumDescriptor& wire = *google::protobuf::GetEnumDescriptor<Wire>();
  ASSERT_EQ(wire.value_count(), EnumNames(Enum{}).size() + 1) << wire.name();
  const std::string_view prefix = absl::StripSuffix(wire.value(0)->name(), "UNSPECIFIED");
  for (int i = 1; i < wire.value_count(); ++i) {
    ASSERT_OK_AND_ASSIGN(const Enum value, ReadEnum<Enum>("field", wire.value(i)->number()));
    EXPECT_EQ(wire.value(i)->name(), absl::StrCat(prefix, absl::AsciiStrToUpper(Name(value))));
  }
}

TEST(Wire, EachEnumeratorMeansWhatItsNameSays) {
  ExpectSameNames<v1::ElementType, ElementType>();
  ExpectSameNames<v1::Layout, Layout>();
  ExpectSameNames<v1::RegionKind, RegionKind>();
  ExpectSameNames<v1::Filter, Filter>();
  ExpectSameNames<v1::Padding, Padding>();
  ExpectSameNames<v1::QuadMapping, QuadMapping>();
  ExpectSameNames<v1::ColorMode, ColorMode>();
}

constexpr char kNoBoxes[] = R"(
    region_kind: REGION_KIND_BOXES
    regions { type: ELEMENT_TYPE_FLOAT32 shape: [0, 4] })";

TEST(Wire, UnsetFieldsTakeTheirDocumentedDefaults) {
  ASSERT_OK_AND_ASSIGN(const SampleBackwardRequest request,
                       ReadText<v1::SampleBackwardRequest>(absl::StrCat(
                           R"(output_gradient { type: ELEMENT_TYPE_FLOAT32 shape: 0 }
                              forward { sources { encoded_image: "" })",
                           kNoBoxes, "}")));
  EXPECT_THAT(request.options, FieldsAre(true, false, false));
  const SampleRequest& forward = request.forward;
  EXPECT_EQ(forward.sources[0].scale, 1);
  EXPECT_EQ(forward.options.samples, 1);
  EXPECT_EQ(forward.options.filter, Filter::kBilinear);
  EXPECT_EQ(forward.options.padding, std::nullopt);
  EXPECT_TRUE(std::holds_alternative<NaturalSize>(forward.options.size));
  EXPECT_THAT(forward.image_options, FieldsAre(ColorMode::kRgb, ElementsAre(255, 255, 255)));
}

TEST(Wire, WhatNoStructCanHoldIsRefusedByName) {
  for (const auto& [text, words] : {
           std::pair("sources {}", "sources[0].content is unset"),
           {"sources { pixels { shape: 0 } }", "sources[0].pixels.type is unspecified"},
           {"sources { pixels { type: ELEMENT_TYPE_UINT8 shape: 0 } }", "layout is unspecified"},
           {"options { sizes { type: ELEMENT_TYPE_INT32 shape: 0 } }", "expected [N,2]"},
           {"image_options { background: [0, 0, 256] }", "three values from 0 to 255"},
       }) {
    EXPECT_THAT(ReadText<v1::SampleRequest>(absl::StrCat(text, kNoBoxes)), IsInvalid(words));
  }
  EXPECT_THAT(ReadText<v1::SampleRequest>(""), IsInvalid("region_kind is unspecified"));
}

TEST(Wire, PixelsTravelOnlyForTheGradientOfTheRegions) {
  SampleBackwardRequest request{.forward = {.sources = {{Tensor::Of<float>({1, 2}, {3, 4})}}}};
  for (const bool regions : {false, true}) {
    request.options.regions = regions;
    v1::SampleBackwardRequest message;
    Write(request, message);
    EXPECT_EQ(message.forward().sources(0).pixels().data().size(), regions ? 8 : 0);
  }
}

TEST(Wire, EachOptionOfAConvolutionKeepsItsMeaning) {
  const std::string layer = R"(features { type: ELEMENT_TYPE_FLOAT32 shape: 0 }
                               filters { type: ELEMENT_TYPE_FLOAT32 shape: 0 })";
  EXPECT_THAT(ReadText<v1::SparseConvRequest>(layer), IsInvalid("rulebook is unset"));
  ASSERT_OK_AND_ASSIGN(const SparseConvRequest request,
                       ReadText<v1::SparseConvRequest>(layer + R"(inverse: true outputs: 0 voxels {
      coordinates { type: ELEMENT_TYPE_INT32 shape: 0 }
      options { kernel_size: 1 spatial_shape: [2, 3] stride: 4 padding: 5 dilation: 6 } })"));
  EXPECT_THAT(request, FieldsAre(_, _, Eq(std::nullopt), false, _, Optional(0), true, false, _));
  EXPECT_THAT(std::get<VoxelSet>(request.rulebook).options,
              FieldsAre(Shape{1}, false, Shape{2, 3}, Shape{4}, Shape{5}, Shape{6}));
}

TEST(Wire, PlacesMeanWhatTheirFieldsSay) {
  ASSERT_OK_AND_ASSIGN(const CopyRequest fetch, ReadText<v1::CopyRequest>(R"(
      tensor { type: ELEMENT_TYPE_INT16 shape: 3 handle: "abc" }
      result { shared { buffer: "def" offset: 128 } shared_bytes: 6 })"));
  const Place& resident = *std::get<Tensor>(fetch.content).place;
  EXPECT_EQ(resident.storage(), Storage::kResident);
  EXPECT_EQ(resident.id(), "abc");
  EXPECT_THAT(fetch.result, FieldsAre(Storage::kShared, _, 6));
  EXPECT_EQ(fetch.result.start->id(), "def");
  EXPECT_EQ(fetch.result.start->offset(), 128);

  ASSERT_OK_AND_ASSIGN(const CopyRequest upload, ReadText<v1::CopyRequest>(R"(
      tensor { type: ELEMENT_TYPE_INT16 shared { buffer: "def" offset: 2 } }
      result { resident: true })"));
  EXPECT_EQ(std::get<Tensor>(upload.content).place->offset(), 2);
  EXPECT_EQ(upload.result.storage, Storage::kResident);
  EXPECT_THAT(ReadText<v1::CopyRequest>(""), IsInvalid("content is unset"));
  EXPECT_THAT(
      ReadText<v1::CopyRequest>(R"(tensor { type: ELEMENT_TYPE_INT16 shape: -1 handle: "" })"),
      IsInvalid("negative"));
}

}  // namespace
}  // namespace gridsnip::proto
