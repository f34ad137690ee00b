{{- $fullname := include "clawvm.fullname" . }}
apiVersion: v1
kind: Pod
{{- $test := list . "test" }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $agent := dict "labels" (dict (print $fullname "-agent") "http") }}
{{- $own := include "clawvm.podMetadata" (list . $hook "test") | fromYaml }}
metadata: {{- merge (include "clawvm.metadata" $test | fromYaml) $agent $own | toYaml | nindent 2 }}
spec:
  {{- include "clawvm.podSpec" $test | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      {{- include "clawvm.image" . | nindent 6 }}
      {{- include "clawvm.containerSecurity" $test | nindent 6 }}
      envFrom:
        - secretRef: {name: {{ $fullname }}-http-agent}
      resources:
        requests: {cpu: 50m, memory: 64Mi}
        limits: {memory: 128Mi}
      command:
        - python
        - -c
        - |
          import os, sys, time, urllib.error, urllib.request

          def status(path, **headers):
              url = os.environ["CLAWVM_SERVICE_URL"] + path
              try:
                  return urllib.request.urlopen(urllib.request.Request(url, None, headers), timeout=15).status
              except urllib.error.HTTPError as error:
                  return error.code
              except OSError as error:
                  return error

          # A new Pod may start before the network policy admits it.
          for _ in range(10):
              if (found := status("/readyz")) == 200:
                  break
              time.sleep(2)
          else:
              sys.exit(f"The service is not ready: {found}")
          page = "/v1/shared/memory/helm-test"
          if (found := status(page)) != 401:
              sys.exit(f"A request with no token got {found}, not 401.")
          token = os.environ.get("CLAWVM_TOKEN")
          if token and (found := status(page, Authorization=f"Bearer {token}")) not in (200, 404):
              sys.exit(f"A read with the agents' token got {found}.")
          print("The service is ready and checks tokens.")
