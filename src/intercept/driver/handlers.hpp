#pragma once

// Every handler that entry_points.txt names.
#include "intercept/driver/addresses.hpp"
#include "intercept/driver/allocations.hpp"
#include "intercept/driver/captures.hpp"
#include "intercept/driver/contexts.hpp"
#include "intercept/driver/copies.hpp"
#include "intercept/driver/error_strings.hpp"
#include "intercept/driver/graph_nodes.hpp"
#include "intercept/driver/jit_calls.hpp"
#include "intercept/driver/launches.hpp"
#include "intercept/driver/modules.hpp"
#include "intercept/driver/objects.hpp"
#include "intercept/driver/quick_copy.hpp"
#include "intercept/driver/quick_launch.hpp"
#include "intercept/driver/quick_pool.hpp"
