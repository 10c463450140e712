#include "gridsnip/client/sample_stream.h"

#include <algorithm>
#include <bit>

#include "gridsnip/client/call.h"
#include "gridsnip/client/stream_session.h"
#include "gridsnip/client/wire.h"

namespace gridsnip::client {
namespace {

// The server keeps room for a stream's declared size for as long as it is open. A larger request
// gains nothing from a stream, and goes as a unary call.
constexpr int64_t kLeastDeclaredBytes = 4 << 10;
constexpr int64_t kMostDeclaredBytes = 16 << 20;

}  // namespace

SampleStream::~SampleStream() {
  if (session_ != nullptr) session_->Close();
}

void SampleStream::Send(const SampleRequest& request, const CallOptions& options,
                        Client::Callback<SampleReply> done) {
  const auto entry =
      std::make_shared<StreamEntry>(next_id_.fetch_add(1, std::memory_order_relaxed),
                                    SampleCall(connection_, request, options, std::move(done)));
  Scratch<v1::SampleStreamRequest> message;
  message->set_id(entry->id);
  // Zero would mean no limit.
  message->set_timeout_nanos(std::max<int64_t>(absl::ToInt64Nanoseconds(options.timeout), 1));
  proto::Write(request, *message->mutable_request());
  if (!Serialize(*message, entry->bytes).ok() || entry->bytes.Length() > kMostDeclaredBytes) {
    return std::move(entry->call).Send(message->request());
  }
  std::shared_ptr<StreamSession> session;
  // A new session can close at once, as when no server answers.
  for (int attempt = 0; attempt < 2; ++attempt) {
    session = Session(entry->bytes.Length(), session.get());
    if (session->Add(entry)) return;
  }
  std::move(entry->call).Send(message->request());
}

std::shared_ptr<StreamSession> SampleStream::Session(int64_t bytes, const StreamSession* refused) {
  absl::MutexLock lock(mutex_);
  if (session_ == nullptr || session_.get() == refused || session_->declared_bytes() < bytes) {
    if (session_ != nullptr) session_->Close();
    session_ = StreamSession::Open(*connection_->channel(),
                                   std::bit_ceil<uint64_t>(std::max(bytes, kLeastDeclaredBytes)));
  }
  return session_;
}

}  // namespace gridsnip::client
