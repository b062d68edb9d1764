#pragma once

// Shared by stubs.S and redirect.cpp. There is room for two drivers and some thirty compilers.
#define ROLLCAGE_STUB_COUNT 4096
#define ROLLCAGE_STUB_SIZE 16
#define ROLLCAGE_EXPORT_SIZE 40

// See shortcuts.hpp.
#define ROLLCAGE_SHORTCUT_COUNT 4
#define ROLLCAGE_SHORTCUT_SIZE 64
