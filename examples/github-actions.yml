# Save as .github/workflows/lockstep.yml, and require the check "lockstep" on your branch.
name: Lockstep

# No `paths` filter: a required check must report on every request, and one that affects nothing passes.
on: pull_request

permissions:
  contents: read

concurrency:
  group: lockstep-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  lockstep:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0 # the merge needs both branches, with their history
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install Lockstep
        env:
          PACKAGE: ${{ vars.LOCKSTEP_PACKAGE }}
        run: pip install "${PACKAGE:?Set the variable LOCKSTEP_PACKAGE}"
      # Sign in to your cloud here, with a role that can only read.
      - name: Check the pull request
        env:
          BASE: ${{ github.base_ref }}
        run: lockstep check --base "refs/remotes/origin/$BASE" --head HEAD --markdown >> "$GITHUB_STEP_SUMMARY"
