name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          # The tests run on 3.14, and the wheel is tested on 3.15.
          python-version: |
            3.14
            3.15
      - run: .ci/run
