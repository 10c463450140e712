// Tells ThreadSanitizer what absl::Mutex does, which it cannot see inside a library built without
// it. CMakeLists.txt has the linker send the calls here.
#include <sanitizer/tsan_interface.h>

#include "absl/synchronization/mutex.h"

// Only a library built with the sanitizer has this. Elsewhere the destructor does nothing.
void absl::Mutex::Dtor() { __tsan_mutex_destroy(this, 0); }

namespace gridsnip::testing {

using absl::Condition;
using absl::CondVar;
using absl::Mutex;
using absl::synchronization_internal::KernelTimeout;

void RealLock(Mutex*) asm("__real_" GRIDSNIP_LOCK);
void RealUnlock(Mutex*) asm("__real_" GRIDSNIP_UNLOCK);
bool RealAwait(Mutex*, const Condition&, KernelTimeout) asm("__real_" GRIDSNIP_AWAIT);
bool RealWait(CondVar*, Mutex*, KernelTimeout) asm("__real_" GRIDSNIP_WAIT);

void Lock(Mutex*) asm("__wrap_" GRIDSNIP_LOCK);
void Unlock(Mutex*) asm("__wrap_" GRIDSNIP_UNLOCK);
bool Await(Mutex*, const Condition&, KernelTimeout) asm("__wrap_" GRIDSNIP_AWAIT);
bool Wait(CondVar*, Mutex*, KernelTimeout) asm("__wrap_" GRIDSNIP_WAIT);

namespace {

// `wait` lets go of the mutex, and takes it again.
bool Relock(Mutex* mutex, auto wait) {
  __tsan_mutex_pre_unlock(mutex, 0);
  __tsan_mutex_post_unlock(mutex, 0);
  __tsan_mutex_pre_lock(mutex, 0);
  const bool result = wait();
  __tsan_mutex_post_lock(mutex, 0, 0);
  return result;
}

}  // namespace

void Lock(Mutex* mutex) {
  __tsan_mutex_pre_lock(mutex, 0);
  RealLock(mutex);
  __tsan_mutex_post_lock(mutex, 0, 0);
}

void Unlock(Mutex* mutex) {
  __tsan_mutex_pre_unlock(mutex, 0);
  RealUnlock(mutex);
  __tsan_mutex_post_unlock(mutex, 0);
}

bool Await(Mutex* mutex, const Condition& condition, KernelTimeout timeout) {
  return Relock(mutex, [&] { return RealAwait(mutex, condition, timeout); });
}

bool Wait(CondVar* signal, Mutex* mutex, KernelTimeout timeout) {
  return Relock(mutex, [&] { return RealWait(signal, mutex, timeout); });
}

}  // namespace gridsnip::testing
