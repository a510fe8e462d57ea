# A GitHub workflow: time a pull request against its base, and check profiles on several runtimes.
name: Benchmarks and profiles
on: pull_request
permissions:
  contents: read
jobs:
  measure:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        runtime: ["9.0.4", "10.0.12"]
    env:
      RUNTIME: ${{ matrix.runtime }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - run: pipx install ./spmi # wherever your copy is
      - run: dotnet build base/src/App -c Release -o old && dotnet build src/App -c Release -o new
      - name: Benchmark both on this machine
        run: |
          spmi bench -runtime "$RUNTIME" -save base.json -- dotnet old/App.dll
          spmi bench -runtime "$RUNTIME" -baseline base.json --flame_graphs -output_dir report -- dotnet new/App.dll
          cat report/bench.md >> "$GITHUB_STEP_SUMMARY"
      - name: Check the profile
        run: |
          spmi profile record -runtime "$RUNTIME" -output report/cpu.pprof -- dotnet new/App.dll
          spmi profile check report/cpu.pprof -expected expected_profile.json
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report-${{ matrix.runtime }}
          path: report
