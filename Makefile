# The front of the CMake build. Each target first fetches what it needs into build/; see docs/install.md.
export JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?=
PYTEST = build/venv/bin/pytest -q -n $(JOBS)
# The folder is there only while tools/setup.sh has chosen fetched tools. Old makes search the new PATH only in a shell.
export PATH := $(CURDIR)/build/toolchain/bin:$(PATH)
SHELL := /usr/bin/env sh

.PHONY: all setup demo test test-sanitize stress test-old-toolchains test-clients test-newest-gcc test-wheel \
	test-newer-python test-packages fuzz fuzz-quick wheel lint clean
.NOTPARALLEL:

# $(call stage,PRESET): build and install.
stage = tools/build.sh $(1) && cmake --install build/$(1) >/dev/null
PACKAGE_TESTS = tests/python/test_packages.py
# The stress tests come apart, or they would starve the tests of time limits.
pytest = $(PYTEST) --preset $(1) --ignore tests/stress --ignore $(PACKAGE_TESTS) && $(PYTEST) --preset $(1) tests/stress

all: setup
	@$(call stage,release)

setup:
	@tools/setup.sh build

demo: all
	@examples/demo.sh

test: all
	@tools/setup.sh test
	ctest --preset release -j $(JOBS)
	$(call pytest,release)

test-sanitize:
	@tools/setup.sh sanitize
	@$(call stage,sanitize)
	ctest --preset sanitize -j $(JOBS)
	$(call pytest,sanitize)

# The stress tests at full length, and the whole guard under ThreadSanitizer.
stress: all
	@tools/setup.sh test
	@tools/build.sh thread
	STRESS_SCALE=25 $(PYTEST) tests/stress

test-old-toolchains: all
	@tools/setup.sh test
	tools/old-toolchains.sh
	$(PYTEST) tests/compile/test_old_toolchains.py tests/reduce/test_commands.py

test-clients: all
	@tools/setup.sh test
	tools/clients.sh
	$(PYTEST) tests/python tests/clients tests/recorder tests/ranks/test_status.py

# From 3.12 on, Python's stacks are read in another way than those of the Python that runs the tests.
test-newer-python: all
	@tools/setup.sh test
	. tools/fetch.sh && environment python-3.13 python=3.13
	$(PYTEST) tests/recorder/test_python_lines.py -k python-3.13

test-newest-gcc: setup
	tools/newest-gcc.sh

# All but the git URL, which compiles everything once more.
test-wheel: all wheel
	$(PYTEST) $(PACKAGE_TESTS) -k 'not git_url'

test-packages: all wheel
	$(PYTEST) $(PACKAGE_TESTS)

fuzz:
	@tools/setup.sh sanitize
	@tools/build.sh fuzz
	tests/fuzz/run.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

fuzz-quick:
	@tools/setup.sh sanitize
	@tools/build.sh sanitize --target fuzz
	tests/fuzz/run.sh quick $(FUZZ_TARGETS)

wheel:
	@tools/setup.sh test
	tools/wheel.sh

lint:
	@tools/setup.sh lint
	@tools/build.sh sanitize --target driver_sources
	tools/lint.sh

clean:
	rm -rf build
