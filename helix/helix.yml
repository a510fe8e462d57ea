jobs:
  - job: collect
    timeoutInMinutes: "@@minutes"
    strategy:
      matrix:
@@matrix
    pool:
      vmImage: $(image)
    variables:
      OUT: $(Agent.TempDirectory)/spmi
      DOTNET_CLI_TELEMETRY_OPTOUT: "1"
    steps:
      - bash: ${{ parameters.build }}
        displayName: Build
@@install
      - task: UseDotNet@2
        inputs:
          useGlobalJson: true # it also names the version of the Helix SDK
      - bash: @@generate
        displayName: Plan
      - bash: dotnet msbuild "$OUT/collect.proj" -restore -t:Test "-flp:logfile=$OUT/helix.log"
        displayName: Send to Helix and wait
        continueOnError: "true"
        env:
          HelixAccessToken: $(HelixApiAccessToken)
@@finish
