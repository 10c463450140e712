#include "gridsnip/tests/fuzz/mutate_message.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "google/protobuf/reflection.h"
#include "gridsnip/core/tensor.h"
#include "gridsnip/v1/common.pb.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace gridsnip::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr int64_t kMostTensorBytes = 3000;

// `message` and all that it holds.
void ListMessages(Message& message, std::vector<Message*>& list) {
  list.push_back(&message);
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      ListMessages(*reflection.MutableMessage(&message, field), list);
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      ListMessages(*reflection.MutableRepeatedMessage(&message, field, i), list);
    }
  }
}

std::vector<v1::Tensor*> TensorsOf(Message& message) {
  std::vector<Message*> messages;
  ListMessages(message, messages);
  std::vector<v1::Tensor*> tensors;
  for (Message* one : messages) {
    if (auto* tensor = google::protobuf::DynamicCastMessage<v1::Tensor>(one)) {
      tensors.push_back(tensor);
    }
  }
  return tensors;
}

// Repeats or cuts the bytes to agree with the shape.
void FitBytes(v1::Tensor& tensor) {
  if (!tensor.has_data() || tensor.type() == 0 || !v1::ElementType_IsValid(tensor.type())) return;
  const absl::StatusOr<int64_t> size =
      ByteSize("", static_cast<ElementType>(tensor.type() - 1), tensor.shape());
  if (!size.ok() || *size > kMostTensorBytes) return;
  const std::string old(tensor.data());
  std::string bytes(*size, '\0');
  for (size_t i = 0; i < bytes.size() && !old.empty(); ++i) bytes[i] = old[i % old.size()];
  tensor.set_data(bytes);
}

class Mutator {
 public:
  explicit Mutator(uint32_t seed) : random_(seed) {}

  void Mutate(Message& message) {
    do {
      const std::vector<v1::Tensor*> tensors = TensorsOf(message);
      const size_t kind = tensors.empty() ? 0 : Below(8);
      if (kind < 4) {
        std::vector<Message*> messages;
        ListMessages(message, messages);
        ChangeField(*Pick(messages));
      } else if (kind < 6) {
        ChangeElement(*Pick(tensors));
      } else {
        ChangeAlike(*Pick(tensors), tensors);
      }
    } while (Below(2) == 0);
    if (Below(32) == 0) return;
    for (v1::Tensor* tensor : TensorsOf(message)) FitBytes(*tensor);
  }

 private:
  size_t Below(size_t end) { return random_() % end; }

  template <typename List>
  List::value_type Pick(const List& list) {
    return list[Below(list.size())];
  }

  // Small, or next to a power of two.
  int64_t Integer() {
    if (Below(4) != 0) return Below(Below(2) == 0 ? 6 : 70);
    const uint64_t value = (uint64_t{1} << Below(64)) + Below(3) - 1;
    return Below(4) == 0 ? -value : value;
  }

  double Real() {
    using Limits = std::numeric_limits<double>;
    constexpr std::array kEdges = {Limits::infinity(),
                                   Limits::quiet_NaN(),
                                   Limits::max(),
                                   Limits::denorm_min(),
                                   3.4e38,
                                   1e-38,
                                   1e19,
                                   1e-7};
    if (Below(4) == 0) return Below(2) == 0 ? Pick(kEdges) : -Pick(kEdges);
    return Below(2) == 0 ? Integer() / 2.0 : std::uniform_real_distribution(-1.5, 1.5)(random_);
  }

  template <typename T>
  void Put(Message& message, const FieldDescriptor* field, T value,
           void (google::protobuf::Reflection::*set)(Message*, const FieldDescriptor*, T) const) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    if (!field->is_repeated()) return (reflection.*set)(&message, field, value);
    const auto list = reflection.GetMutableRepeatedFieldRef<T>(&message, field);
    list.empty() || Below(3) == 0 ? list.Add(value) : list.Set(Below(list.size()), value);
  }

  void ChangeField(Message& message) {
    using google::protobuf::Reflection;
    const Reflection& reflection = *message.GetReflection();
    const google::protobuf::Descriptor& type = *message.GetDescriptor();
    const FieldDescriptor* field = type.field(Below(type.field_count()));
    const int size = field->is_repeated() ? reflection.FieldSize(message, field) : 0;
    if (Below(8) == 0) {
      return size > 0 ? reflection.RemoveLast(&message, field)
                      : reflection.ClearField(&message, field);
    }
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return Put<int32_t>(message, field, Integer(), &Reflection::SetInt32);
      case FieldDescriptor::CPPTYPE_UINT32:
        return Put<uint32_t>(message, field, Integer(), &Reflection::SetUInt32);
      case FieldDescriptor::CPPTYPE_INT64:
        return Put<int64_t>(message, field, Integer(), &Reflection::SetInt64);
      case FieldDescriptor::CPPTYPE_UINT64:
        return Put<uint64_t>(message, field, Integer(), &Reflection::SetUInt64);
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return Put<double>(message, field, Real(), &Reflection::SetDouble);
      case FieldDescriptor::CPPTYPE_BOOL:
        return Put<bool>(message, field, Below(2) == 0, &Reflection::SetBool);
      case FieldDescriptor::CPPTYPE_ENUM:
        return Put<int32_t>(message, field, Below(field->enum_type()->value_count() + 1),
                            &Reflection::SetEnumValue);
      case FieldDescriptor::CPPTYPE_STRING: {
        std::string bytes = reflection.GetString(message, field);
        const size_t used = bytes.size();
        bytes.resize(used + 16);
        bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), used, used + 16));
        return reflection.SetString(&message, field, bytes);
      }
      default: {
        if (!field->is_repeated()) return ChangeField(*reflection.MutableMessage(&message, field));
        Message& added = *reflection.AddMessage(&message, field);
        if (size > 0) added.CopyFrom(reflection.GetRepeatedMessage(message, field, Below(size)));
      }
    }
  }

  void ChangeElement(v1::Tensor& tensor) {
    std::string bytes(tensor.data());
    const auto put = [&](auto value) {
      const size_t count = bytes.size() / sizeof(value);
      if (count > 0) std::memcpy(&bytes[Below(count) * sizeof(value)], &value, sizeof(value));
    };
    switch (tensor.type()) {
      case v1::ELEMENT_TYPE_FLOAT32:
        put(static_cast<float>(Real()));
        break;
      case v1::ELEMENT_TYPE_FLOAT64:
        put(Real());
        break;
      case v1::ELEMENT_TYPE_INT64:
        put(Integer());
        break;
      default:
        put(static_cast<int32_t>(Integer()));
    }
    tensor.set_data(bytes);
  }

  // Changes the type or a dimension of `model` wherever it occurs, since tensors have to agree.
  void ChangeAlike(const v1::Tensor& model, const std::vector<v1::Tensor*>& tensors) {
    if (model.shape().empty() || Below(4) == 0) {
      const v1::ElementType from = model.type();
      const auto to = static_cast<v1::ElementType>(1 + Below(v1::ElementType_MAX));
      for (v1::Tensor* tensor : tensors) {
        if (tensor->type() == from) tensor->set_type(to);
      }
      return;
    }
    const int64_t from = Pick(model.shape());
    const int64_t to = Integer();
    for (v1::Tensor* tensor : tensors) std::ranges::replace(*tensor->mutable_shape(), from, to);
  }

  std::mt19937 random_;
};

}  // namespace

void MutateMessage(Message& message, uint32_t seed) { Mutator(seed).Mutate(message); }

}  // namespace gridsnip::fuzz
