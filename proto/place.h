// Where a tensor's elements are, or a result's are to go, when they do not travel in a message.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

namespace gridsnip {

enum class Storage : uint8_t { kInline, kResident, kShared };

// A subclass keeps alive what the place refers to.
class Place {
 public:
  // `id` is a handle, or names a shared buffer.
  Place(Storage storage, std::string id, int64_t offset = 0)
      : storage_(storage), id_(std::move(id)), offset_(offset) {}
  virtual ~Place() = default;

  [[nodiscard]] Storage storage() const { return storage_; }
  // A handle changes when its tensor is uploaded again.
  [[nodiscard]] virtual std::string id() const { return id_; }
  // In bytes, into a shared buffer.
  [[nodiscard]] int64_t offset() const { return offset_; }

 private:
  Storage storage_;
  std::string id_;
  int64_t offset_;
};

struct ResultPlace {
  static ResultPlace Resident() { return {Storage::kResident}; }

  Storage storage = Storage::kInline;
  // In a shared buffer: where the results start, and how many bytes they may take.
  std::shared_ptr<const Place> start;
  int64_t bytes = 0;
};

}  // namespace gridsnip
