#include "gridsnip/server/rpc/stream.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/rpc/admission.h"
#include "gridsnip/server/rpc/exchange.h"
#include "gridsnip/server/rpc/linger.h"
#include "gridsnip/server/rpc/transfer_timer.h"

namespace gridsnip::server {
namespace {

// A stream reads on only while what it has read and not yet answered stays below both. gRPC's flow
// control then holds the caller back.
constexpr int64_t kWindowRequests = 128;
constexpr int64_t kWindowBytes = 64 << 20;
// The room that is kept for the next request of a caller who declares no size.
constexpr int64_t kUndeclaredBytes = 4 << 20;

absl::Status Stopping() { return absl::UnavailableError("the server is stopping"); }

}  // namespace

// gRPC runs no reaction inside a call that starts an operation, so those are made under the lock.
// That keeps each of them before `Finish`.
class Streams::Stream final : public grpc::ServerGenericBidiReactor {
 public:
  Stream(Streams& streams, const Method& method, grpc::CallbackServerContext& context)
      : streams_(streams), resources_(streams.resources_), method_(method), context_(context) {}

  void Open(absl::Status status) {
    if (status.ok()) status = ReserveRoomToRead();
    if (!status.ok()) CountFailure(resources_, method_, status);
    absl::MutexLock lock(mutex_);
    if (!status.ok()) ending_ = std::move(status);
    Advance();
  }

  // Reads no more, and finishes with `status` once all that was read has been answered.
  void End(const absl::Status& status) {
    absl::MutexLock lock(mutex_);
    if (!ending_) ending_ = status;
    Advance();
  }

 private:
  // It deletes itself when it has handed its reply to the stream.
  class Request final : public Exchange {
   public:
    explicit Request(Stream& stream)
        : Exchange(stream.resources_, stream.method_, stream.caller_), stream_(stream) {
      deadline = absl::FromChrono(stream.context_.deadline());
      message_.Swap(&stream.incoming_);
    }

    void Start() {
      absl::StatusOr<Claim> memory = Admit(resources_, *caller_, message_.Length());
      absl::Status status = CheckDeclared(message_.Length(), stream_.declared_bytes_);
      status.Update(memory.status());
      if (!status.ok()) {
        ReadEnvelope(message_, envelope_);
        return Fail(status);
      }
      memory_ = *std::move(memory);
      Begin();
    }

    // Its part of the window. Unknown until it is planned.
    std::optional<int64_t> bytes;

   private:
    void OnSized(int64_t needed) override { stream_.OnSized(*this, needed); }

    void OnReply() override {
      stream_.Answer(*this, message_);
      delete this;
    }

    void OnFailure(const absl::Status& status) override {
      message_ = ErrorReply(envelope_, status);
      OnReply();
    }

    Stream& stream_;
  };

  absl::Status ReserveRoomToRead() {
    const ServerLimits& limits = resources_.options.limits;
    GRIDSNIP_ASSIGN_OR_RETURN(declared_bytes_, DeclaredBytes(context_, limits));
    const int64_t undeclared = std::min(kUndeclaredBytes, limits.memory_bytes / 8);
    GRIDSNIP_ASSIGN_OR_RETURN(room_to_read_,
                              Admit(resources_, *caller_, declared_bytes_.value_or(undeclared)));
    return absl::OkStatus();
  }

  void OnReadDone(bool ok) override {
    if (!ok) return End(absl::OkStatus());
    Request* request = nullptr;
    {
      absl::MutexLock lock(mutex_);
      if (finished_ || broken_) return;
      request = new Request(*this);
      running_.insert(request);
    }
    request->Start();
  }

  // The next read waits for this, as a short request can ask for a long reply.
  void OnSized(Request& request, int64_t bytes) {
    absl::MutexLock lock(mutex_);
    request.bytes = bytes;
    running_bytes_ += bytes;
    reading_ = false;
    Advance();
  }

  void Answer(Request& request, grpc::ByteBuffer& reply) {
    absl::MutexLock lock(mutex_);
    if (!request.bytes) reading_ = false;
    running_bytes_ -= request.bytes.value_or(0);
    running_.erase(&request);
    unsent_bytes_ += reply.Length();
    unsent_.emplace_back().Swap(&reply);
    Advance();
  }

  void OnWriteDone(bool ok) override {
    grpc::ByteBuffer sent;  // Gives its memory back after the lock.
    absl::MutexLock lock(mutex_);
    sent.Swap(&unsent_.front());
    unsent_.pop_front();
    unsent_bytes_ -= sent.Length();
    writing_ = false;
    timer_.reset();
    linger_.OnWriteDone(ok);
    if (!ok) Break();
    Advance();
  }

  void OnCancel() override {
    absl::MutexLock lock(mutex_);
    Break();
    Advance();
  }

  void OnDone() override {
    {
      absl::MutexLock all(streams_.mutex_);
      streams_.open_.erase(this);
      // The thread that finished it may not have let go yet.
      absl::MutexLock lock(mutex_);
    }
    delete this;
  }

  void Break() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    broken_ = true;
    ending_ = absl::CancelledError("the stream was cancelled");
    for (Request* request : running_) request->cancelled = true;
  }

  // Starts whatever the state now allows.
  void Advance() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (finished_) return;
    if (!reading_ && !ending_ && std::ssize(running_) + std::ssize(unsent_) < kWindowRequests &&
        running_bytes_ + unsent_bytes_ < kWindowBytes) {
      reading_ = true;
      StartRead(&incoming_);
    }
    if (!writing_ && !broken_ && !unsent_.empty()) {
      writing_ = true;
      StartWrite(&unsent_.front());
    }
    if (writing_ && !timer_ && unsent_bytes_ > kSmallMessageBytes) {
      timer_.emplace(context_, absl::Seconds(resources_.options.transfer_seconds));
    }
    if (ending_ && running_.empty() && !writing_) {
      finished_ = true;
      linger_.Finish(*this, FinalStatus(context_, *ending_));
    }
  }

  Streams& streams_;
  Resources& resources_;
  const Method& method_;
  grpc::CallbackServerContext& context_;
  std::optional<int64_t> declared_bytes_;
  const std::shared_ptr<Caller> caller_ = resources_.callers.Find(context_.peer());
  Claim room_to_read_;
  grpc::ByteBuffer incoming_;

  absl::Mutex mutex_;
  absl::flat_hash_set<Request*> running_ ABSL_GUARDED_BY(mutex_);
  int64_t running_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // The first is being written.
  std::deque<grpc::ByteBuffer> unsent_ ABSL_GUARDED_BY(mutex_);
  int64_t unsent_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<TransferTimer> timer_ ABSL_GUARDED_BY(mutex_);
  Linger linger_ ABSL_GUARDED_BY(mutex_){resources_, context_};
  // From the start of a read until its request is sized.
  bool reading_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<absl::Status> ending_ ABSL_GUARDED_BY(mutex_);
  // No reply can be sent any more.
  bool broken_ ABSL_GUARDED_BY(mutex_) = false;
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
};

grpc::ServerGenericBidiReactor* Streams::Start(const Method& method,
                                               grpc::CallbackServerContext& context) {
  auto* stream = new Stream(*this, method, context);
  absl::MutexLock lock(mutex_);
  open_.insert(stream);
  stream->Open(resources_.IsStopping() ? Stopping() : absl::OkStatus());
  return stream;
}

void Streams::Drain() {
  absl::MutexLock lock(mutex_);
  for (Stream* stream : open_) stream->End(Stopping());
}

}  // namespace gridsnip::server
