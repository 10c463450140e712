// Conversions of what every operation shares. Payloads are shared, never copied.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/v1/common.pb.h"

namespace gridsnip::proto {

// The wire lists each enumeration in the core's order, after its UNSPECIFIED.
template <typename Wire, typename Enum>
Wire WriteEnum(Enum value) {
  return static_cast<Wire>(static_cast<int>(value) + 1);
}

// `what` names the field in errors, here and below.
template <typename Enum>
absl::StatusOr<Enum> ReadEnum(std::string_view what, int wire) {
  constexpr auto kNames = EnumNames(Enum{});
  if (wire >= 1 && std::cmp_less_equal(wire, kNames.size())) return static_cast<Enum>(wire - 1);
  return Invalid(what, " is ", wire == 0 ? "unspecified" : absl::StrCat(wire), "; expected one of ",
                 absl::StrJoin(kNames, ", "));
}

// UNSPECIFIED leaves `value`, an Enum or an optional one, at its default.
template <typename Enum, typename Value>
absl::Status ReadEnumIfSet(std::string_view what, int wire, Value& value) {
  if (wire != 0) {
    GRIDSNIP_ASSIGN_OR_RETURN(value, ReadEnum<Enum>(what, wire));
  }
  return absl::OkStatus();
}

template <typename T>
void WriteList(const std::vector<T>& values, google::protobuf::RepeatedField<T>& field) {
  field.Assign(values.begin(), values.end());
}

template <typename T>
std::vector<T> ReadList(const google::protobuf::RepeatedField<T>& field) {
  return {field.begin(), field.end()};
}

void Write(const Tensor& tensor, v1::Tensor& message);

// The result has a sound shape, and either a place or bytes that agree with that.
absl::StatusOr<Tensor> Read(std::string_view what, const v1::Tensor& message);

// The type and the shape alone. The bytes may be missing, but not wrong.
absl::StatusOr<Tensor> ReadShape(std::string_view what, const v1::Tensor& message);

// As `Read`, for a tensor that must be int32 or int64.
absl::StatusOr<Tensor> ReadIntegers(std::string_view what, const v1::Tensor& message);

void Write(const ResultPlace& place, v1::ResultPlace& message);
ResultPlace Read(const v1::ResultPlace& message);

void Write(const absl::Status& status, v1::Error& message);
// Never OK.
absl::Status Read(const v1::Error& message);

// Leaves the request's `result` unset unless it is needed.
template <typename Message>
void WriteResultPlace(const ResultPlace& place, Message& request) {
  if (place.storage != Storage::kInline) Write(place, *request.mutable_result());
}

void Write(const CallStats& stats, v1::CallStats& message);
CallStats Read(const v1::CallStats& message);

}  // namespace gridsnip::proto
