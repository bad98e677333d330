name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  stage:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        stage: [lint, kilted, jazzy, humble, cv_bridge, colcon, installs, arm]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # pip clones the checkout in the installs stage.
      - uses: actions/setup-python@v5
        with:
          python-version: | # The last is the default python3.
            3.10
            3.12
            3.11
      - run: .ci/run ${{ matrix.stage }}

  # There are no rclpy wheels for ARM, so the nodes' tests skip.
  native-arm:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: make test
      - run: .venv/bin/depthsr bench --section widths --section stages
