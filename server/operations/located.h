#pragma once

#include <utility>

#include "gridsnip/core/tensor.h"
#include "gridsnip/proto/place.h"
#include "gridsnip/server/store/store.h"

namespace gridsnip::server {

// The place of a request's tensor, once the server has found it and checked its bounds. Every
// place that an operation sees is one.
class Located final : public Place {
 public:
  Located(Storage storage, Stored stored) : Place(storage, ""), stored_(std::move(stored)) {}

  // `tensor` has a place.
  static const Stored& Of(const Tensor& tensor) {
    return dynamic_cast<const Located&>(*tensor.place).stored_;
  }

 private:
  Stored stored_;
};

}  // namespace gridsnip::server
