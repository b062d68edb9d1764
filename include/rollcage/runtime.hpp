#pragma once

// The whole of rollcage::runtime. docs/library.md is its manual.

#include "rollcage/compiler.hpp"
#include "rollcage/context.hpp"
#include "rollcage/error.hpp"
#include "rollcage/memory.hpp"
#include "rollcage/module.hpp"
#include "rollcage/record.hpp"
#include "rollcage/stream.hpp"
