// What the command prints.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "gridsnip/client/command/files.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip::command {

// "1 region" or "12 regions".
std::string Counted(int64_t count, std::string_view noun);
std::string_view RegionNoun(RegionKind kind);

// "<action> 12 regions on <device> in 3.1 ms", and where the server's time went.
void ReportCall(std::string_view action, int64_t count, std::string_view noun,
                const CallStats& stats, absl::Duration elapsed);

// The name, type and shape of each array that was written.
void ReportArrays(const std::vector<Path>& paths, const std::vector<Tensor>& arrays);

std::string DegenerateWarning(const std::vector<int64_t>& regions);
// That warning on standard error, if there are any.
void ReportDegenerate(const std::vector<int64_t>& regions);

void ReportInfo(std::string_view address, const ServerInfo& info);

}  // namespace gridsnip::command
