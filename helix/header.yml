# Written by `spmi helix generate`. A collection type's settings are not repeated here: each run
# resolves them into its plan, and checks the merged collection against that.
trigger:
  branches:
    include: [main]
  paths:
    include: [src/coreclr/inc/jiteeversionguid.h]
pr: none
schedules:
  - cron: "0 17 * * 0"
    displayName: Weekly collection
    branches:
      include: [main]
    always: "true"

parameters:
  - name: upload
    displayName: Upload the collections
    type: boolean
    default: "true"
  - name: store
    displayName: The container's URL
    type: string
    default: @@store
  - name: serviceConnection
    displayName: The service connection that may write to it
    type: string
    default: superpmi-collect-rw
  - name: spmi
    displayName: Where pip finds spmi
    type: string
    default: @@spmi_source
  - name: build
    displayName: A script that builds the payloads or the Core_Root
    type: string
    default: "true"

