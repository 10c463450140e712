#include "gridsnip/kernels/cpu/ragged.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "gridsnip/kernels/cpu/pieces.h"

namespace gridsnip::cpu {
namespace {

// Stays in the first-level cache between its fill and its copies.
constexpr int64_t kPieceBytes = 16 << 10;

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

}  // namespace

void RaggedToDense(absl::Span<const RaggedTask> tasks, ParallelFor parallel_for) {
  Pieces pieces;
  for (const RaggedTask& task : tasks) {
    const int64_t bytes = task.plan->output_bytes;
    pieces.Add((bytes + kPieceBytes - 1) / kPieceBytes, bytes / 16 + 4 * task.plan->rows);
  }
  pieces.Run(parallel_for, [&](size_t index, int64_t first, int64_t end) {
    const RaggedTask& task = tasks[index];
    for (int64_t begin = first * kPieceBytes; begin < end * kPieceBytes; begin += kPieceBytes) {
      Compose(task, begin, std::min(kPieceBytes, task.plan->output_bytes - begin),
              static_cast<std::byte*>(task.output) + begin);
    }
  });
}

}  // namespace gridsnip::cpu
