      - task: UsePythonVersion@0
        inputs:
          versionSpec: "3.12"
      - bash: python -m pip install "$SPMI_SOURCE"
        displayName: Install spmi
        env:
          SPMI_SOURCE: ${{ parameters.spmi }}
