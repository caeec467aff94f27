name: Test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade test builds the released commit.
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2 # The test cluster's programs come from conda-forge.
      - name: Let ordinary users make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # As root, since the tests make network namespaces and also run as another user.
      - run: sudo env "PATH=$PATH" .ci/run
