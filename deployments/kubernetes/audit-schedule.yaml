# A weekly audit with no service running. A Job that fails its policy, or is inconclusive, is a failed Job.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: naim-audit
spec:
  schedule: 0 3 * * 1
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3 # a new pod resumes from the stored parts
      podFailurePolicy:
        rules:
          - action: FailJob # a retry would not change wrong input, or a failed or inconclusive audit
            onExitCodes: {operator: In, values: [2, 3, 4]}
      template:
        metadata:
          labels: {app.kubernetes.io/part-of: naim}
        spec:
          serviceAccountName: naim
          restartPolicy: Never
          containers:
            - name: audit
              image: naim-ray:0.1.0
              command:
                - naim
                - audit
                - s3://my-bucket/runs/listings/model
                - --table=s3://my-bucket/data/listings.parquet
                - --directions=s3://my-bucket/runs/listings/directions.json
                - --threshold=0.02
                - --out=s3://my-bucket/audits/$(JOB_NAME)
              env:
                - name: JOB_NAME
                  valueFrom:
                    fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                limits: {cpu: "8", memory: 16Gi}
