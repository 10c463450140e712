// One connection, and requests that are ready to go over it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gridsnip/client/client.h"
#include "gridsnip/client/load/problem.h"

namespace gridsnip::load {

enum class Transport : uint8_t { kUnary, kStream };

constexpr std::array<std::string_view, 2> EnumNames(Transport) { return {"unary", "stream"}; }

// In the order of `Storage`.
inline constexpr std::array<std::string_view, 3> kStorageNames = {"inline", "resident", "shared"};

// How requests and replies travel.
struct Route {
  std::string address{kDefaultAddress};
  Transport transport = Transport::kUnary;
  Storage inputs = Storage::kInline;
  Storage outputs = Storage::kInline;
  CallOptions call = {absl::Seconds(30)};
  std::optional<Tls> tls;
};

// The tensor that `Problem::solve` gives the values of.
template <typename Reply>
Tensor MainOutput(const Reply& reply) {
  if constexpr (std::is_same_v<Reply, SampleBackwardReply>) {
    return reply.source_gradients.size() == 1 ? reply.source_gradients[0] : Tensor();
  } else if constexpr (std::is_same_v<Reply, BuildRulebookReply>) {
    return reply.neighbours;
  } else {
    return reply.output;
  }
}

// Each call in flight takes one slot, which has room of its own for a shared result.
class Caller {
 public:
  // Connects, and puts the problems' inputs where the route says.
  static absl::StatusOr<Caller> Make(const Route& route, absl::Span<const Problem* const> problems,
                                     int slots);

  // On the same connection, with the same inputs and slots.
  [[nodiscard]] Caller WithTimeout(absl::Duration timeout) const {
    Caller copy = *this;
    copy.call_.timeout = timeout;
    return copy;
  }

  // `done` is as a Client's callback, for the reply of any operation.
  template <typename Done>
  void Send(int slot, size_t problem, Done done) const {
    std::visit([&](const auto& request) { Start(request, std::move(done)); },
               requests_[slot][problem]);
  }

  // Overwrites the slot's shared result, which could otherwise pass for the next one.
  void Spoil(int slot) const;

  // Fetches a resident tensor. Any other has its bytes already.
  [[nodiscard]] absl::StatusOr<Tensor> WithBytes(const Tensor& output) const;

  [[nodiscard]] const Request& request(size_t problem) const { return requests_[0][problem]; }

 private:
  explicit Caller(const Route& route);

  template <typename Operation, typename Done>
  void Start(const Operation& request, Done done) const {
    if constexpr (std::is_same_v<Operation, SampleRequest>) {
      client_.SampleAsync(request, call_, std::move(done));
    } else if constexpr (std::is_same_v<Operation, SampleBackwardRequest>) {
      client_.SampleBackwardAsync(request, call_, std::move(done));
    } else if constexpr (std::is_same_v<Operation, RaggedToDenseRequest>) {
      client_.RaggedToDenseAsync(request, call_, std::move(done));
    } else if constexpr (std::is_same_v<Operation, BuildRulebookRequest>) {
      client_.BuildRulebookAsync(request, call_, std::move(done));
    } else {
      client_.SparseConvAsync(request, call_, std::move(done));
    }
  }

  absl::Status MakeResident(Request& request) const;
  absl::Status MakeShared(Request& request) const;

  Client client_;
  CallOptions call_;
  std::optional<SharedBuffer> results_;
  int64_t slot_bytes_ = 0;
  // By slot, then by problem. They share their payloads.
  std::vector<std::vector<Request>> requests_;
};

}  // namespace gridsnip::load
