#include "gridsnip/client/load/measurement.h"

#include <hdr/hdr_histogram.h>

#include <algorithm>
#include <new>
#include <utility>

namespace gridsnip::load {
namespace {

constexpr int64_t kLongestMicroseconds = absl::ToInt64Microseconds(absl::Hours(24));
constexpr int kSignificantDigits = 3;

hdr_histogram* NewHistogram() {
  hdr_histogram* histogram = nullptr;
  if (hdr_init(1, kLongestMicroseconds, kSignificantDigits, &histogram) != 0) {
    throw std::bad_alloc();
  }
  return histogram;
}

}  // namespace

Recorder::Recorder() : microseconds_(NewHistogram(), hdr_close) {}

void Recorder::Right(absl::Duration latency) {
  hdr_record_value_atomic(microseconds_.get(),
                          std::min(absl::ToInt64Microseconds(latency), kLongestMicroseconds));
}

void Recorder::Wrong() {
  Count(&Measurement::wrong, "a reply differs from the first one to the same request");
}

void Recorder::Failed(const absl::Status& status) {
  Count(&Measurement::failed, status.ToString());
}

void Recorder::Count(int64_t Measurement::* counter, std::string error) {
  const absl::MutexLock lock(mutex_);
  ++(errors_.*counter);
  if (errors_.first_error.empty()) errors_.first_error = std::move(error);
}

void Recorder::ForgetLatencies() { hdr_reset(microseconds_.get()); }

Measurement Recorder::Summary(absl::Duration elapsed) {
  const auto milliseconds = [this](double percentile) {
    return hdr_value_at_percentile(microseconds_.get(), percentile) / 1e3;
  };
  const absl::MutexLock lock(mutex_);
  Measurement summary = errors_;
  summary.replies = microseconds_->total_count;
  summary.seconds = absl::ToDoubleSeconds(elapsed);
  summary.replies_per_second = summary.replies / summary.seconds;
  summary.p50_ms = milliseconds(50);
  summary.p90_ms = milliseconds(90);
  summary.p99_ms = milliseconds(99);
  summary.max_ms = milliseconds(100);
  return summary;
}

}  // namespace gridsnip::load
