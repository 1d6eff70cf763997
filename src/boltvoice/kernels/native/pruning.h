// Leaving out the tokens on which no output depends.
//
// llama.cpp takes every token of a batch through every layer, and picks those that need logits only in the last.
// But Bolt's last 18 layers write no KV cache, so there the other tokens are computed for nothing. We find that
// from the graph alone: tokens are the outermost axis, so "from this token on" is "from this byte on".
#pragma once

#include "arena.h"
#include "ggml_abi.h"

// The graph's nodes, each cut to the part that is needed, or null where nothing has to be computed.
// A node that is cut is a copy in the arena, and its result lies where the same rows of the whole would.
ggml::Tensor **needed_nodes(const ggml::Graph &, Arena &);
