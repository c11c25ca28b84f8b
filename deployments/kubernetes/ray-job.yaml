# Training on a cluster of its own, which ends with the job. A restarted job resumes from its checkpoints.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: naim-train
spec:
  entrypoint: >-
    python /opt/naim/jobs/train.py --table s3://my-bucket/data/listings.parquet
    --target price --image photo --group host --out s3://my-bucket/runs/listings
    --set ray.workers=4 --set ray.gpus_per_worker=1
  submissionMode: HTTPMode
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 120}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {}
      template:
        metadata: &pod
          labels: {app.kubernetes.io/part-of: naim}
        spec:
          serviceAccountName: naim
          containers:
            - name: ray
              <<: &container
                image: naim-ray:0.1.0
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          metadata: *pod
          spec:
            serviceAccountName: naim
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray
                <<: *container
                resources:
                  limits: {cpu: "7", memory: 28Gi, nvidia.com/gpu: "1"}
