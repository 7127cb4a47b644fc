# The namespace that sandboxes run in, and all that Toolrail may do in the cluster.
apiVersion: v1
kind: Namespace
metadata:
  name: toolrail-sandboxes
  labels:
    # The baseline level forbids NET_ADMIN, with which a Pod cuts its network. The admission policy below takes its place.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: toolrail, namespace: toolrail-sandboxes}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}   # get, for WebSockets
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: toolrail, namespace: toolrail-sandboxes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: toolrail}
subjects:
  - {kind: ServiceAccount, name: toolrail, namespace: toolrail}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: sandboxes, namespace: toolrail-sandboxes}
spec:
  hard: {pods: "200"}
---
# A sandbox needs no network: the hosts that it may reach, it reaches through Toolrail, over kubectl exec.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-all, namespace: toolrail-sandboxes}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# Without this, the right to create Pods here would be the right to take over a node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: toolrail-sandboxes}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
  validations:
    - message: a sandbox shares nothing with its node
      expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false) &&
        object.spec.?volumes.orValue([]).all(v, has(v.emptyDir)) && !object.spec.?automountServiceAccountToken.orValue(true)
    - message: a sandbox keeps the runtime's own confinement
      expression: >-
        object.spec.securityContext.?seccompProfile.?type.orValue('') == 'RuntimeDefault' &&
        dyn(object.spec.securityContext).all(field, field in ['runAsUser', 'runAsGroup', 'seccompProfile']) &&
        object.metadata.?annotations.orValue({}).all(name, !name.startsWith('container.apparmor.'))
    - message: a sandbox's containers have no privilege, port or probe
      expression: >-
        variables.containers.all(c, has(c.securityContext) &&
          dyn(c.securityContext).all(field, field in ['allowPrivilegeEscalation', 'capabilities']) &&
          c.securityContext.?capabilities.?add.orValue([]).all(name, name in ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'SETUID', 'NET_ADMIN']) &&
          !has(c.ports) && !has(c.lifecycle) && !has(c.startupProbe) && !has(c.readinessProbe) && !has(c.livenessProbe))
    - message: a sandbox reads no Secret   # such as those that pull its images
      expression: variables.containers.all(c, !has(c.envFrom) && c.?env.orValue([]).all(v, !v.?valueFrom.?secretKeyRef.hasValue()))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: toolrail-sandboxes}
spec:
  policyName: toolrail-sandboxes
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: toolrail-sandboxes}
