#include "gridsnip/client/load/tally.h"

#include <hdr/hdr_histogram.h>

#include <algorithm>
#include <new>

namespace gridsnip::load {
namespace {

constexpr int64_t kLongestMicroseconds = absl::ToInt64Microseconds(absl::Hours(48));
constexpr int kSignificantDigits = 3;

hdr_histogram* NewHistogram() {
  hdr_histogram* histogram = nullptr;
  if (hdr_init(1, kLongestMicroseconds, kSignificantDigits, &histogram) != 0) {
    throw std::bad_alloc();
  }
  return histogram;
}

void AddTo(CallStats& sums, const CallStats& stats) {
  sums.batch_size += stats.batch_size;
  sums.receive += stats.receive;
  sums.prepare += stats.prepare;
  sums.queue += stats.queue;
  sums.run += stats.run;
}

void KeepWorse(absl::Status& kept, const absl::Status& next) {
  const auto rank = [](const absl::Status& status) {
    return status.ok() ? 0 : IsOverload(status) ? 1 : absl::IsDataLoss(status) ? 3 : 2;
  };
  if (rank(next) > rank(kept)) kept = next;
}

}  // namespace

Histogram::Histogram() : microseconds_(NewHistogram(), hdr_close) {}

void Histogram::Add(absl::Duration value) {
  hdr_record_value(microseconds_.get(),
                   std::clamp<int64_t>(absl::ToInt64Microseconds(value), 0, kLongestMicroseconds));
}

void Histogram::Add(const Histogram& other) {
  hdr_add(microseconds_.get(), other.microseconds_.get());
}

double Histogram::SecondsAt(double percentile) const {
  return hdr_value_at_percentile(microseconds_.get(), percentile) / 1e6;
}

void Tally::AddReply(absl::Duration call_latency, const CallStats& stats) {
  ++replies;
  latencies.Add(call_latency);
  latency += call_latency;
  AddTo(server, stats);
}

void Tally::AddError(const absl::Status& status) {
  ++(absl::IsDataLoss(status) ? wrong : failed);
  KeepWorse(error, status);
}

void Tally::Add(const Tally& other) {
  latencies.Add(other.latencies);
  for (const auto count : {&Tally::replies, &Tally::late, &Tally::failed, &Tally::wrong,
                           &Tally::unsent, &Tally::verified, &Tally::differing}) {
    this->*count += other.*count;
  }
  KeepWorse(error, other.error);
  latency += other.latency;
  send_delay += other.send_delay;
  AddTo(server, other.server);
}

bool IsOverload(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

}  // namespace gridsnip::load
