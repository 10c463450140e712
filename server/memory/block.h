#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "gridsnip/server/memory/budget.h"
#include "gridsnip/server/memory/buffer_pool.h"

namespace gridsnip::server {

// Memory with any number of users. It is freed after the last, so never under a running batch.
struct Block {
  std::shared_ptr<std::byte> data;
  int64_t bytes = 0;
  // In a GPU's own memory.
  bool on_gpu = false;

  // The buffer goes back before `held` does, so that whoever is granted that finds it.
  static Block Of(Buffer buffer, int64_t bytes, bool on_gpu = false, Reservation held = {}) {
    std::byte* start = buffer.get();
    auto owner =
        std::make_shared<std::pair<Reservation, Buffer>>(std::move(held), std::move(buffer));
    return {{std::move(owner), start}, bytes, on_gpu};
  }

  [[nodiscard]] Block Slice(int64_t offset, int64_t length) const {
    return {{data, data.get() + offset}, length, on_gpu};
  }
};

}  // namespace gridsnip::server
