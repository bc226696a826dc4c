# Allreduce on 2 pods of 8 GPUs, through the Kubeflow MPI Operator. UNTESTED.
# The image needs Rollcall, Open MPI, NCCL and an sshd set up as the operator asks.
# Rank 0, on the first worker, stores the results: the claim must exist, and allow ReadWriteMany.
#   kubectl apply -f mpijob.yaml && kubectl logs -f job/rollcall-launcher
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: rollcall
spec:
  slotsPerWorker: 8
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    # A retry that passed would hide the failure.
    backoffLimit: 0
    activeDeadlineSeconds: 1800
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: launcher
              image: registry.example.com/rollcall:latest
              command: [mpirun, --allow-run-as-root, --bind-to, none, -x, PATH, -x, LD_LIBRARY_PATH, -x, NCCL_DEBUG=WARN]
              args: [allreduce_test, --expect-ranks, "16", --results, /results/results.h5]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: worker
              image: registry.example.com/rollcall:latest
              resources:
                limits: {nvidia.com/gpu: 8, cpu: 16, memory: 64Gi}
              volumeMounts:
                - {name: shm, mountPath: /dev/shm}
                - {name: results, mountPath: /results}
          volumes:
            # A pod's own /dev/shm is too small for NCCL.
            - name: shm
              emptyDir: {medium: Memory}
            - name: results
              persistentVolumeClaim: {claimName: rollcall-results}
