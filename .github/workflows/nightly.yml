name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night starts from the database that the last one saved.
concurrency: nightly

jobs:
  hunt:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: |
            reports/findings.db
            reports/corpus
          key: findings-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: findings-
      - uses: actions/cache@v4
        with:
          path: fuzz/corpus
          key: fuzz-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-${{ matrix.shard }}-
      - run: ./bootstrap nightly 60 ${{ matrix.shard }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          overwrite: true
          path: |
            reports/findings.db*
            reports/night-began
            reports/fuzz

  report:
    needs: hunt
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: |
            reports/findings.db
            reports/corpus
          key: findings-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: findings-
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - run: ./bootstrap nightly wrap-up shards/*/findings.db
      - run: cat reports/site/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: |
            reports/findings.db
            reports/corpus
          key: findings-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          overwrite: true
          path: |
            reports/findings.db
            reports/site
            reports/tests
