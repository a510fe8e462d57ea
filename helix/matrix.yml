variables:
  OUT: $(Pipeline.Workspace)/spmi

pool:
  vmImage: @@image

jobs:
  - job: plan
    steps:
      - bash: ${{ parameters.build }}
        displayName: Build
@@install
      - bash: @@generate
        displayName: Plan
      - publish: $(OUT)
        artifact: spmi

  - job: record
    dependsOn: plan
    timeoutInMinutes: "@@minutes"
    strategy:
      matrix:
@@partitions
    steps:
      - checkout: none
      - download: current
        artifact: spmi
      - task: UsePythonVersion@0
        inputs:
          versionSpec: "3.12"
      - bash: python "$OUT/correlation/run.py" "$PARTITION"
        displayName: Record
        env:
          HELIX_WORKITEM_ROOT: $(Agent.TempDirectory)
          HELIX_WORKITEM_PAYLOAD: $(OUT)/workitems/$(partition)
          HELIX_WORKITEM_UPLOAD_ROOT: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        artifact: partition-$(partition)
        condition: always()

  - job: merge
    dependsOn: [plan, record]
    condition: succeeded('plan')
    steps:
@@install
      - download: current
        artifact: spmi
      - task: DownloadPipelineArtifact@2
        inputs:
          itemPattern: partition-*/**
          targetPath: $(OUT)/results
@@finish
