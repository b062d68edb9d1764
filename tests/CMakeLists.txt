find_package(GTest REQUIRED)

rollcage_unit_tests(support)
rollcage_unit_tests(settings)
