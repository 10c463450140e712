// Each adds a subcommand's flags to `app`, which then fills `arguments` as it parses.
#pragma once

#include "CLI/CLI.hpp"
#include "gridsnip/client/command/arguments.h"
#include "gridsnip/client/command/ragged_command.h"
#include "gridsnip/client/command/sample_backward_command.h"
#include "gridsnip/client/command/sample_command.h"
#include "gridsnip/client/command/sparse_conv_command.h"

namespace gridsnip::command {

// Leaves the group "Output" open, for the subcommand's own flags.
void AddRequestFlags(CLI::App& app, RequestArguments& arguments);
void AddFolderFlags(CLI::App& app, SampleArguments& arguments);
void AddGradientFlags(CLI::App& app, SampleBackwardArguments& arguments);

void AddRaggedFlags(CLI::App& app, RaggedArguments& arguments);
void AddSparseConvFlags(CLI::App& app, SparseConvArguments& arguments);

}  // namespace gridsnip::command
