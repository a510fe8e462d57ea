# A GitHub workflow: compare a pull request's code and speed with its base, and check its profile.
name: Code, benchmarks and profiles
on: pull_request
permissions:
  contents: read
jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # HEAD merges the pull request into its base, which is HEAD^
          submodules: recursive
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - run: pipx install ./spmi # wherever your copy is
      - name: Show what the pull request does to the code
        run: |
          spmi compare -base_ref HEAD^ -output_dir "$RUNNER_TEMP/report"
          cat "$RUNNER_TEMP/report/diff_summary.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: code
          path: ${{ runner.temp }}/report/diff_summary.html
  measure:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          path: head
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - run: pipx install ./head/spmi # wherever your copy is
      - name: Benchmark both on this machine
        run: |
          spmi bench -save base.json -project base/src/App
          spmi bench -baseline base.json --flame_graphs -output_dir report -project head/src/App
          cat report/bench.md >> "$GITHUB_STEP_SUMMARY"
      - name: Check the profile
        run: |
          spmi profile record -output report/cpu.pprof -project head/src/App
          spmi profile check report/cpu.pprof -expected head/expected_profile.json
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: report
