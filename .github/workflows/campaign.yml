# Shards one campaign across machines. The shards derive disjoint seeds from one base seed.
name: Campaign

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      budget:
        description: The time budget of each shard, such as 30m
        default: 30m
      seed:
        description: The base seed; defaults to the id of the workflow run

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - name: Verify
        env:
          BUDGET: ${{ inputs.budget || '30m' }}
          SEED: ${{ inputs.seed || github.run_id }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: >
          cargo run --locked --release --
          verify random --budget "$BUDGET" --seed "$SEED" --shard "$SHARD" --out failures
      - name: Upload the traces of failures
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: failures-${{ matrix.shard }}
          path: failures
