# A pod whose workload starts only if `rollcall check --gate` finds no fault in its GPUs. It has not run under Kubernetes.
# Copy the init container and its volume into your own pod. The image needs Rollcall in /opt/rollcall, NCCL and cuBLAS.
#   kubectl apply -f init-container.yaml && kubectl logs rollcall-gated -c rollcall-gate
apiVersion: v1
kind: Pod
metadata:
  name: rollcall-gated
spec:
  # Otherwise the gate is repeated until it passes, which would hide a fault that comes and goes.
  restartPolicy: Never
  initContainers:
    - name: rollcall-gate
      image: registry.example.com/rollcall:latest
      # Kubernetes fails the pod on any exit code but 0. `kubectl describe pod` shows the end of the log as the message.
      terminationMessagePolicy: FallbackToLogsOnError
      command:
        - /bin/sh
        - -c
        # The loader also exits 1, if a library is too old.
        - line=`/opt/rollcall/bin/rollcall check --gate --time-limit 90`; code=$?; echo "$line"; test "$code ${line%%:*}" != "1 FAULT"
      resources:
        # Ask for as many GPUs as the workload does. The kubelet then gives it the ones that were tested.
        limits: {nvidia.com/gpu: 8}
      volumeMounts:
        - {name: shm, mountPath: /dev/shm}
  containers:
    - name: workload
      image: registry.example.com/workload:latest
      resources:
        limits: {nvidia.com/gpu: 8}
  volumes:
    # A pod's own /dev/shm is too small for NCCL.
    - name: shm
      emptyDir: {medium: Memory}
