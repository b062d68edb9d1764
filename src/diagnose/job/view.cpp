namespace rollcage {}
