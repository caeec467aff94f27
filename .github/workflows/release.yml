name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Import the signing key, if there is one
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
        run: |
          [ -n "$GPG_PRIVATE_KEY" ] || exit 0
          gpg --batch --import <<<"$GPG_PRIVATE_KEY"
          echo "GPG_FINGERPRINT=$(gpg --list-secret-keys --with-colons | awk -F: '$1 == "fpr" { print $10; exit }')" >>"$GITHUB_ENV"
      - run: make release RELEASE_FLAGS=
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
