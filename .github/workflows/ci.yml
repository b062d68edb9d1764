name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container:
      image: debian:12
      # The tests leave orphans to be reaped, read other processes' memory, and turn off address randomisation.
      options: --init --cap-add SYS_PTRACE --security-opt seccomp=unconfined
    steps:
      - name: Install git and make
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - name: Run .ci/run
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: build/dist/*.whl
