# A GitHub workflow: collect a PGO profile each week, and open a pull request if its meaning changed.
name: Update the PGO profile
on:
  schedule:
    - cron: "0 3 * * 1"
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
jobs:
  profile:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - run: pipx install ./spmi # wherever your copy is
      - run: dotnet build src/App -c Release -o out
      - run: spmi pgo collect -output "$RUNNER_TEMP/new.jit.gz" -duration 600 -- dotnet out/App.dll
      - run: spmi pgo merge "$RUNNER_TEMP/new.jit.gz" -min_count 100 --update pgo/app.jit.gz > "$RUNNER_TEMP/body.md"
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git add pgo/app.jit.gz
          git diff --cached --quiet && exit
          git switch -c "pgo-$GITHUB_RUN_ID"
          git -c user.name=github-actions -c user.email=actions@github.com commit -m "Update the PGO profile"
          git push origin HEAD
          gh pr create --title "Update the PGO profile" --body-file "$RUNNER_TEMP/body.md"
