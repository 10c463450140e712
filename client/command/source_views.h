// The sections of a contact sheet that shows where its crops came from.
#pragma once

#include <vector>

#include "gridsnip/client/command/contact_sheet.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip::command {

// Asks for a small view of each source image. The server makes them, so that they are decoded and
// turned exactly as the sources were.
SampleRequest ViewsRequest(const SampleRequest& request, const SampleReply& reply);

// Each view with its regions outlined, and its crops, each marked with its outline's colour.
std::vector<SheetSection> OutlineRegions(const SampleRequest& request, const SampleReply& reply,
                                         std::vector<Picture> views,
                                         const std::vector<Picture>& crops);

}  // namespace gridsnip::command
