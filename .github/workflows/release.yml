name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-latest, target: x86_64-unknown-linux-gnu, manylinux: "2_28" }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, manylinux: "2_28" }
          - { runner: ubuntu-latest, target: x86_64-unknown-linux-musl, manylinux: musllinux_1_2 }
          - { runner: macos-latest, target: aarch64-apple-darwin, manylinux: auto }
          - { runner: macos-15-intel, target: x86_64-apple-darwin, manylinux: auto }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc, manylinux: auto }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: ${{ matrix.manylinux }}
          args: --release --out wheels
      - name: Build the runtime's wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: ${{ matrix.manylinux }}
          args: --release --out wheels --manifest-path python/Cargo.toml
      - name: Try the binary, and pack it
        shell: bash
        env:
          TARGET: ${{ matrix.target }}
        run: |
          binary=retrylint
          if [[ $RUNNER_OS == Windows ]]; then binary=retrylint.exe; fi
          mkdir dist
          cp wheels/*.whl dist/
          cp "target/$TARGET/release/$binary" .
          "./$binary" check --fail-on never --format concise examples/project | grep nested-retry
          tar -czf "dist/retrylint-$TARGET.tar.gz" "$binary" LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum retrylint-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes retrylint-* SHA256SUMS
