#include "gridsnip/kernels/cpu/ragged.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "gridsnip/kernels/cpu/pieces.h"
#include "hwy/cache_control.h"
#include "hwy/highway.h"

namespace gridsnip::cpu {
namespace {

// Stays in the first-level cache between its fill and its copies.
constexpr int64_t kPieceBytes = 16 << 10;
// A larger output would not stay in the caches, so it is written around them.
constexpr int64_t kMostCachedBytes = 16 << 20;
constexpr int kVectorBytes = 16;

// Writes the default over `size` bytes of the output from `begin`.
void FillDefault(const RaggedTask& task, int64_t begin, int64_t size, std::byte* piece) {
  const RaggedPlan& plan = *task.plan;
  const bool given = task.default_value != nullptr;
  const auto* unit = static_cast<const std::byte*>(given ? task.default_value : &task.default_bits);
  const int64_t period = given && plan.default_is_item ? plan.item_bytes : ElementSize(plan.type);
  const int64_t phase = begin % period;
  const int64_t head = std::min(period - phase, size);
  std::memcpy(piece, unit + phase, head);
  std::memcpy(piece + head, unit, std::min(phase, size - head));
  for (int64_t done = period; done < size; done *= 2) {
    std::memcpy(piece + done, piece, std::min(done, size - done));
  }
}

// Makes `size` bytes of the output from `begin`, which need not start a row or an item.
void Compose(const RaggedTask& task, int64_t begin, int64_t size, std::byte* piece) {
  FillDefault(task, begin, size, piece);
  const int64_t item_bytes = task.plan->item_bytes;
  const int64_t row_bytes = task.plan->columns * item_bytes;
  const auto* values = static_cast<const std::byte*>(task.values);
  const int64_t* split = task.row_splits + begin / row_bytes;
  int64_t skipped = begin % row_bytes;
  for (int64_t at = 0; at < size; at += row_bytes - skipped, skipped = 0, ++split) {
    const int64_t kept = std::min((split[1] - split[0]) * item_bytes, row_bytes) - skipped;
    if (kept <= 0) continue;
    std::memcpy(piece + at, values + split[0] * item_bytes + skipped, std::min(kept, size - at));
  }
}

// Spares the memory the reading of lines that are about to be overwritten.
void ComposeAndStream(const RaggedTask& task, int64_t begin, std::byte* piece) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<uint8_t, kVectorBytes> d;
  alignas(64) uint8_t staged[kPieceBytes];
  Compose(task, begin, kPieceBytes, reinterpret_cast<std::byte*>(staged));
  for (int64_t at = 0; at < kPieceBytes; at += hn::Lanes(d)) {
    hn::Stream(hn::Load(d, staged + at), d, reinterpret_cast<uint8_t*>(piece) + at);
  }
}

void WritePieces(const RaggedTask& task, int64_t first, int64_t end) {
  const int64_t bytes = task.plan->output_bytes;
  auto* output = static_cast<std::byte*>(task.output);
  const bool streams =
      bytes > kMostCachedBytes && reinterpret_cast<uintptr_t>(output) % kVectorBytes == 0;
  for (int64_t begin = first * kPieceBytes; begin < end * kPieceBytes; begin += kPieceBytes) {
    if (streams && begin + kPieceBytes <= bytes) {
      ComposeAndStream(task, begin, output + begin);
    } else {
      Compose(task, begin, std::min(kPieceBytes, bytes - begin), output + begin);
    }
  }
  if (streams) hwy::FlushStream();
}

}  // namespace

void RaggedToDense(absl::Span<const RaggedTask> tasks, ParallelFor parallel_for) {
  Pieces pieces;
  for (const RaggedTask& task : tasks) {
    const int64_t bytes = task.plan->output_bytes;
    pieces.Add((bytes + kPieceBytes - 1) / kPieceBytes, bytes / 16 + 4 * task.plan->rows);
  }
  pieces.Run(parallel_for, [&](size_t index, int64_t first, int64_t end) {
    WritePieces(tasks[index], first, end);
  });
}

}  // namespace gridsnip::cpu
