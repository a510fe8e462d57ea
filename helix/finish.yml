      # A partition that failed is named here, and the plan says whether that is allowed.
      - bash: >-
          spmi merge-mch -plan "$OUT/correlation/plan" -pattern "$OUT/results/*.mch"
          -output_dir "$OUT/collection" -log_file "$OUT/results/merge.log" @@merge_flags
        displayName: Merge and check
      - bash: |
          set -e
          mkdir -p "$OUT/logs"
          find "$OUT" \( -name '*.log' -o -name '*.logs.zip' \) ! -path "$OUT/logs/*" -exec cp {} "$OUT/logs" \;
        displayName: Gather logs and repros
        condition: always()
      - publish: $(OUT)/logs
        artifact: Logs_$(System.JobName)_Attempt$(System.JobAttempt)
        condition: always()
      - publish: $(OUT)/collection
        artifact: Collection_$(System.JobName)_Attempt$(System.JobAttempt)
      - task: AzureCLI@2
        displayName: Upload
        condition: and(succeeded(), eq('${{ parameters.upload }}', 'true'), ne('${{ parameters.store }}', 'none'))
        inputs:
          azureSubscription: ${{ parameters.serviceConnection }}
          scriptType: bash
          scriptLocation: inlineScript
          inlineScript: spmi upload -mch_files "$OUT/collection" -store "$STORE" @@upload_flags
        env:
          STORE: ${{ parameters.store }}
