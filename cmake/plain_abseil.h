// Included first under AddressSanitizer. Abseil's and protobuf's headers would otherwise lay out
// and poison their types in ways that their libraries, built without it, know nothing of.
#pragma once

#include "absl/base/config.h"

#undef ABSL_HAVE_ADDRESS_SANITIZER
