# What kubegone knows about other projects by name. docs/catalog.md describes the format.
# Check an entry in its project's source, or mark it as unconfirmed.

finalizers:
# Kubernetes
- name: kubernetes
  controlPlane: true
  remover: the namespace controller
  waitsFor: every API to answer discovery and the namespace to be empty
  ifForced: What is still in the namespace stays in etcd, and reappears if the namespace is created again.
- name: customresourcecleanup.apiextensions.k8s.io
  controlPlane: true
  remover: the API server
  waitsFor: the last instance of the CRD to go
  ifForced: The instances stay in etcd, and reappear if the CRD is installed again.
- name: foregroundDeletion
  controlPlane: true
  remover: the garbage collector
  waitsFor: the dependents that set blockOwnerDeletion to go
  ifForced: The owner goes first, and its dependents are collected afterwards.
- name: orphan
  controlPlane: true
  remover: the garbage collector
  waitsFor: the dependents to lose their references to this owner
  ifForced: Dependents that were to be kept are deleted with their owner.
- name: kubernetes.io/pvc-protection
  controlPlane: true
  inUse: true
  remover: the PVC protection controller
  waitsFor: the last scheduled pod that names the claim to go
  ifForced: The volume may be reclaimed while a pod still uses it.
- name: kubernetes.io/pv-protection
  controlPlane: true
  inUse: true
  remover: the PV protection controller
  waitsFor: the volume to be released by its claim
  ifForced: The claim is left without a volume, and the disk may never be deleted.
- name: kubernetes.io/pv-controller
  controlPlane: true
  remover: the persistent volume controller
  waitsFor: the in-tree volume plugin to delete the disk
  ifForced: The disk is left behind.
- name: kubernetes.io/vac-protection
  controlPlane: true
  inUse: true
  remover: the VolumeAttributesClass protection controller
  waitsFor: the last volume or claim to stop using the class
  ifForced: Volumes and claims are left naming a class that does not exist.
- name: batch.kubernetes.io/job-tracking
  controlPlane: true
  remover: the Job controller
  waitsFor: the pod to be counted in its Job's status
  ifForced: The Job may miscount its succeeded and failed pods.
- name: networking.k8s.io/service-cidr-finalizer
  controlPlane: true
  remover: the ServiceCIDR controller
  waitsFor: the last address that needs the range to be freed
  ifForced: Services may be left with addresses that no range covers.
- name: resource.kubernetes.io/delete-protection
  controlPlane: true
  remover: the ResourceClaim controller
  waitsFor: the claim's devices to be deallocated
  ifForced: The record of which devices are allocated is lost.
- name: scheduling.k8s.io/podgroup-protection
  controlPlane: true
  remover: kube-controller-manager
  waitsFor: the group's active pods to end
  ifForced: Active pods lose their PodGroup.
  unconfirmed: true
- name: service.kubernetes.io/load-balancer-cleanup
  hosted: true
  workloads: [cloud-controller-manager]
  remover: the cloud provider's service controller
  waitsFor: the cloud load balancer to be deleted
  ifForced: The load balancer and its security groups are left behind.
- name: gateway-exists-finalizer.gateway.networking.k8s.io
  inUse: true
  remover: the controller that the GatewayClass names
  waitsFor: the last Gateway of the class to go
  ifForced: Gateways are left naming a class that does not exist.

# CSI
- name: external-provisioner.volume.kubernetes.io/finalizer
  container: csi-provisioner
  driverPaths: [spec.csi.driver, "metadata.annotations[pv.kubernetes.io/provisioned-by]"]
  remover: the CSI driver's provisioner
  waitsFor: the storage behind the volume to be deleted
  ifForced: The disk is left behind.
- name: provisioner.storage.kubernetes.io/cloning-protection
  container: csi-provisioner
  driverPaths: ["metadata.annotations[volume.kubernetes.io/storage-provisioner]"]
  remover: the CSI driver's provisioner
  waitsFor: the clones of the claim to be provisioned
  ifForced: A clone in progress loses its source.
  unconfirmed: true
- name: external-attacher/
  prefix: true
  container: csi-attacher
  driverPaths: [spec.csi.driver, spec.attacher]
  remover: the CSI driver's attacher
  waitsFor: the volume to be detached from its nodes
  ifForced: The disk stays attached to its node.
- name: snapshot.storage.kubernetes.io/pvc-as-source-protection
  workloads: [snapshot-controller]
  remover: the snapshot controller
  waitsFor: the snapshots being taken of the claim to be ready
  ifForced: A snapshot in progress loses the volume that it is copying.
- name: snapshot.storage.kubernetes.io/volumesnapshot-bound-protection
  workloads: [snapshot-controller]
  remover: the snapshot controller
  waitsFor: the VolumeSnapshotContent to go, if its deletion policy is Delete
  ifForced: The VolumeSnapshotContent and the stored snapshot may be left behind.
- name: snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection
  workloads: [snapshot-controller]
  remover: the snapshot controller
  waitsFor: the volumes being restored from the snapshot to be provisioned
  ifForced: A restore in progress loses its source.
- name: snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection
  container: csi-snapshotter
  driverPaths: [spec.driver]
  addedByOthers: true
  inUse: true
  remover: the CSI driver's snapshotter
  waitsFor: the stored snapshot to be deleted, if the deletion policy is Delete
  ifForced: The stored snapshot is left behind.

# AWS Load Balancer Controller
- &awsLoadBalancer
  name: ingress.k8s.aws/resources
  workloads: [aws-load-balancer-controller]
  remover: the AWS Load Balancer Controller
  waitsFor: the load balancer and its other AWS resources to be deleted
  ifForced: The load balancer, its target groups and its security groups are left in AWS.
- {<<: *awsLoadBalancer, name: group.ingress.k8s.aws/, prefix: true}
- {<<: *awsLoadBalancer, name: service.k8s.aws/resources}
- {<<: *awsLoadBalancer, name: gateway.k8s.aws/alb, unconfirmed: true}
- {<<: *awsLoadBalancer, name: gateway.k8s.aws/nlb, unconfirmed: true}
- name: gateway.k8s.aws/
  prefix: true
  workloads: [aws-load-balancer-controller]
  remover: the AWS Load Balancer Controller
- name: elbv2.k8s.aws/resources
  workloads: [aws-load-balancer-controller]
  remover: the AWS Load Balancer Controller
  waitsFor: the targets to be deregistered
  ifForced: The targets stay registered in their target group.
  unconfirmed: true

# Google Cloud
- name: networking.gke.io/neg-finalizer
  hosted: true
  remover: GKE's network endpoint group controller
  waitsFor: the endpoint group to fall out of use and be deleted
  ifForced: The endpoint groups are left behind, and can keep their network from being deleted.
- &gkeLoadBalancer
  name: networking.gke.io/ingress-finalizer
  prefix: true
  hosted: true
  remover: GKE's load balancer controller
  waitsFor: the load balancer to be deleted
  ifForced: The load balancer is left in Google Cloud.
  unconfirmed: true
- {<<: *gkeLoadBalancer, name: gke.networking.io/l4-ilb-}
- {<<: *gkeLoadBalancer, name: gke.networking.io/l4-netlb-}
- name: cnrm.cloud.google.com/finalizer
  remover: Config Connector
  waitsFor: the Google Cloud resource to be deleted
  ifForced: The Google Cloud resource is left behind.
  unconfirmed: true
- name: cnrm.cloud.google.com/deletion-defender
  remover: Config Connector's deletion defender
  ifForced: Nothing keeps an uninstall of Config Connector from deleting the Google Cloud resource.
  unconfirmed: true

# Karpenter
- name: karpenter.sh/termination
  kind: Node
  workloads: [karpenter]
  remover: Karpenter
  waitsFor: the node to be drained and its instance terminated
  ifForced: The node is not drained, and its instance may keep running.
- name: karpenter.sh/termination
  workloads: [karpenter]
  remover: Karpenter
  waitsFor: the node to go and its instance to be terminated
  ifForced: The instance may keep running, with nothing managing it.
- name: karpenter.k8s.aws/termination
  inUse: true
  workloads: [karpenter]
  remover: Karpenter
  waitsFor: the last NodeClaim of the class to go
  ifForced: Its instance profiles and launch templates are left in AWS.

# Cluster API
- name: machine.cluster.x-k8s.io
  workloads: [capi-controller-manager]
  remover: the Cluster API machine controller
  waitsFor: the node to be drained and its infrastructure deleted
  ifForced: The node is not drained, and its machine may keep running.
- name: cluster.cluster.x-k8s.io
  workloads: [capi-controller-manager]
  remover: the Cluster API cluster controller
  waitsFor: the workers, the control plane and the infrastructure to be deleted
  ifForced: The cluster's machines and infrastructure may be left behind.

# Crossplane
- name: finalizer.managedresource.crossplane.io
  remover: the resource's Crossplane provider
  waitsFor: the external resource to be deleted
  ifForced: The cloud resource is left behind, with nothing managing it.
- name: in-use.crossplane.io
  inUse: true
  remover: the Crossplane provider
  waitsFor: the last ProviderConfigUsage to go
  ifForced: Managed resources that use this configuration lose their way to connect.
- name: composite.apiextensions.crossplane.io
  workloads: [crossplane]
  remover: Crossplane
- name: finalizer.apiextensions.crossplane.io
  workloads: [crossplane]
  remover: Crossplane
  waitsFor: the claim's composite resource to be deleted
  ifForced: The composite resource, and all that it composes, is left behind.
  unconfirmed: true

# Argo
- name: resources-finalizer.argocd.argoproj.io
  prefix: true
  group: argoproj.io
  kind: Application
  workloads: [argocd-application-controller]
  addedByOthers: true
  remover: the Argo CD application controller
  waitsFor: the resources that the application manages to go
  ifForced: What the application deployed keeps running, unmanaged.
- name: resources-finalizer.argocd.argoproj.io
  group: argoproj.io
  kind: AppProject
  inUse: true
  workloads: [argocd-application-controller]
  addedByOthers: true
  remover: the Argo CD application controller
  waitsFor: the last Application of the project to go
  ifForced: Applications are left naming a project that does not exist.
- name: resources-finalizer.argocd.argoproj.io
  group: argoproj.io
  kind: ApplicationSet
  workloads: [argocd-applicationset-controller]
  remover: the Argo CD ApplicationSet controller
- name: pre-delete-finalizer.argocd.argoproj.io
  prefix: true
  workloads: [argocd-application-controller]
  remover: the Argo CD application controller
  waitsFor: the pre-delete hooks to run and be removed
  ifForced: The work of the pre-delete hooks is not done.
- name: post-delete-finalizer.argocd.argoproj.io
  prefix: true
  workloads: [argocd-application-controller]
  remover: the Argo CD application controller
  waitsFor: the post-delete hooks to run and be removed
  ifForced: The work of the post-delete hooks is not done.
- name: workflows.argoproj.io/artifact-gc
  workloads: [workflow-controller]
  remover: the Argo Workflows controller
  waitsFor: the workflow's artifacts to be deleted
  ifForced: The stored artifacts are left behind.

# Flux
- name: finalizers.fluxcd.io
  group: kustomize.toolkit.fluxcd.io
  workloads: [kustomize-controller]
  remover: Flux's kustomize-controller
  waitsFor: what the Kustomization applied to be pruned
  ifForced: What it applied is left behind, unmanaged.
- name: finalizers.fluxcd.io
  group: helm.toolkit.fluxcd.io
  workloads: [helm-controller]
  remover: Flux's helm-controller
  waitsFor: the Helm release to be uninstalled
  ifForced: The release's objects and its Helm records are left behind.
- {name: finalizers.fluxcd.io, group: source.toolkit.fluxcd.io, workloads: [source-controller], remover: Flux's source-controller}
- {name: finalizers.fluxcd.io, group: notification.toolkit.fluxcd.io, workloads: [notification-controller], remover: Flux's notification-controller}
- {name: finalizers.fluxcd.io, group: image.toolkit.fluxcd.io, workloads: [image-reflector-controller], remover: Flux's image-reflector-controller}
- name: finalizers.fluxcd.io
  group: image.toolkit.fluxcd.io
  kind: ImageUpdateAutomation
  workloads: [image-automation-controller]
  remover: Flux's image-automation-controller

# kro
- name: kro.run/finalizer
  group: kro.run
  kind: ResourceGraphDefinition
  workloads: [kro]
  remover: kro
  deletesCRDsWith: --allow-crd-deletion

# Carvel
- name: finalizers.kapp-ctrl.k14s.io/delete
  workloads: [kapp-controller]
  remover: kapp-controller
  waitsFor: the app's resources to be deleted through the app's ServiceAccount
  ifForced: The app's resources are left behind.
- name: finalizers.packageinstall.packaging.carvel.dev/delete
  workloads: [kapp-controller]
  remover: kapp-controller
  waitsFor: the package's App to go
  ifForced: The package's App may be left behind.
  unconfirmed: true

# cert-manager
- &acmeChallenge
  name: acme.cert-manager.io/finalizer
  workloads: [cert-manager]
  remover: cert-manager
  waitsFor: the ACME challenge to be cleaned up
  ifForced: What was presented for the challenge, such as DNS records, is left behind.
- {<<: *acmeChallenge, name: finalizer.acme.cert-manager.io}

# Kueue
- name: kueue.x-k8s.io/resource-in-use
  inUse: true
  workloads: [kueue-controller-manager]
  remover: Kueue
  waitsFor: the last queue or workload that uses it to go
  ifForced: Queues and workloads are left naming something that does not exist.
- name: kueue.x-k8s.io/resource-in-use
  group: kueue.x-k8s.io
  kind: Workload
  workloads: [kueue-controller-manager]
  remover: Kueue

# KubeRay
- name: ray.io/gcs-ft-redis-cleanup-finalizer
  workloads: [kuberay-operator]
  remover: the KubeRay operator
  waitsFor: the Job that cleans up Redis to finish
  ifForced: The Ray cluster's data stays in Redis.
- name: ray.io/rayjob-finalizer
  workloads: [kuberay-operator]
  remover: the KubeRay operator
  waitsFor: the Ray job to be stopped
  ifForced: The Ray job may keep running.
  unconfirmed: true

# Rancher
- name: controller.cattle.io/namespace-auth
  hosted: true
  workloads: [rancher]
  remover: Rancher
  waitsFor: the namespace to be taken out of its project's ClusterRoles
  ifForced: The namespace's name stays in its project's ClusterRoles.

# Others
- name: finalizer.keda.sh
  workloads: [keda-operator]
  remover: the KEDA operator
- name: finalizer.keda.sh
  group: keda.sh
  kind: ScaledObject
  workloads: [keda-operator]
  remover: the KEDA operator
  waitsFor: the scaling loop to stop
  ifForced: With restoreToOriginalReplicaCount, the workload does not get its original number of replicas back.
- name: ceph.rook.io/disaster-protection
  workloads: [rook-ceph-operator]
  remover: the Rook operator
  waitsFor: the CephCluster to be deleted
  ifForced: The monitors' Secret and endpoints are lost, and recovering the cluster needs them.
- name: istio-finalizer.install.istio.io
  workloads: [istio-operator]
  remover: the Istio operator, which Istio 1.24 and later do not have,
  waitsFor: the components that it installed to be removed
  ifForced: Istio's control plane and its gateways' load balancers are left behind.
- name: operators.coreos.com/csv-cleanup
  workloads: [olm-operator]
  remover: the Operator Lifecycle Manager
  waitsFor: the operator's ClusterRoles, bindings and webhook configurations to be removed
  ifForced: The operator's ClusterRoles, bindings and webhook configurations are left behind.
- name: strimzi.io/topic-operator
  workloads: [topic-operator]
  remover: the Strimzi Topic Operator
  waitsFor: the Kafka topic to be deleted
  ifForced: The topic and its data stay in Kafka.
  unconfirmed: true
- name: longhorn.io
  workloads: [longhorn-manager]
  remover: Longhorn's manager
  ifForced: Replica data and engine processes may be left on the nodes.
  unconfirmed: true
- name: deletion.finalizers.rabbitmqclusters.rabbitmq.com
  workloads: [rabbitmq-cluster-operator]
  remover: the RabbitMQ cluster operator
  ifForced: The cluster's pods may hang in their preStop checks.
  unconfirmed: true
- name: externalsecrets.external-secrets.io/externalsecret-cleanup
  workloads: [external-secrets]
  remover: the External Secrets operator
  waitsFor: the target Secret to be deleted, if its deletion policy is Delete
  ifForced: The target Secret may be left behind.
- name: velero.io/data-upload-download-finalizer
  workloads: [node-agent]
  remover: Velero's node agent

fieldManagers:
- are: tools
  names: [kubegone, kubectl, kubectl-*, before-first-apply, helm, terraform, terraform-provider-*, pulumi, pulumi-*, kapp,
    argocd-controller, kustomize-controller, helm-controller]
- are: libraries
  names: [Go-http-client, OpenAPI-Generator, okhttp, fabric8, fabric8-kubernetes-client, kopf, python, unknown, main, app, cmd,
    ansible-operator, helm-operator]

keepMarkers:
- {annotation: kubegone/keep, except: ["false"]}
- {label: kubegone/keep, except: ["false"]}
- {annotation: helm.sh/resource-policy}
- {annotation: werf.io/resource-policy, values: [skip-delete, keep]}
- {annotation: werf.io/ownership, values: [anyone]}
- {annotation: argocd.argoproj.io/sync-options, values: [Delete=false, Delete=confirm]}
- {annotation: kustomize.toolkit.fluxcd.io/prune, values: [disabled]}
- {label: kustomize.toolkit.fluxcd.io/prune, values: [disabled]}
- {annotation: kustomize.toolkit.fluxcd.io/reconcile, values: [disabled]}
- {label: kustomize.toolkit.fluxcd.io/reconcile, values: [disabled]}
- {annotation: cli-utils.sigs.k8s.io/on-remove, values: [keep]}
- {annotation: client.lifecycle.config.k8s.io/deletion, values: [detach]}
- {annotation: kapp.k14s.io/delete-strategy, values: [orphan]}
- {annotation: resources.gardener.cloud/keep-object, values: ["true"]}
- {annotation: service.beta.kubernetes.io/aws-load-balancer-attributes, values: [deletion_protection.enabled=true]}
- {annotation: alb.ingress.kubernetes.io/load-balancer-attributes, values: [deletion_protection.enabled=true]}

pauseMarkers:
- {annotation: cluster.x-k8s.io/paused}
- {annotation: autoscaling.keda.sh/paused, finalizes: true}
- {annotation: "*/paused", values: ["true", ""]}

pauseFields:
- group: cluster.x-k8s.io
  kind: Cluster
  when: [{fields: {spec.paused: ["true"]}}]
  says: has spec.paused set
  patch: '{"spec":{"paused":false}}'
  nameLabel: cluster.x-k8s.io/cluster-name
- when: [{finalizer: finalizer.managedresource.crossplane.io, fields: {spec.managementPolicies: ["[]"]}}]
  says: has an empty spec.managementPolicies
  patch: '{"spec":{"managementPolicies":["*"]}}'
- group: argoproj.io
  kind: Application
  when: [{fields: {"status.resources[].requiresDeletionConfirmation": ["true"], "metadata.annotations[argocd.argoproj.io/deletion-approved]": [""]}}]
  says: has resources whose deletion has to be approved, and no annotation argocd.argoproj.io/deletion-approved
  patch: '{"metadata":{"annotations":{"argocd.argoproj.io/deletion-approved":"{now}"}}}'
- group: longhorn.io
  kind: Setting
  name: deleting-confirmation-flag
  job: longhorn-uninstall
  when: [{fields: {value: ["false"]}}]
  says: is false
  patch: '{"value":"true"}'

orderAnnotations:
- {annotation: config.kubernetes.io/depends-on, syntax: needs}
- {annotation: "kapp.k14s.io/change-rule*", syntax: groupRules, groupAnnotation: "kapp.k14s.io/change-group*"}
- {annotation: argocd.argoproj.io/sync-wave, syntax: wave}
- {annotation: "werf.io/delete-dependency-*", syntax: absentFirst}

gitOpsMarkers:
- {annotation: argocd.argoproj.io/tracking-id, nameEndsAt: ":", manager: the Argo CD application}
- {label: argocd.argoproj.io/instance, manager: the Argo CD application}
- {label: kustomize.toolkit.fluxcd.io/name, manager: the Flux Kustomization}
- {label: helm.toolkit.fluxcd.io/name, manager: the Flux HelmRelease}
- {annotation: configsync.gke.io/manager, manager: the Config Sync manager}

namespaceKinds:
- {kind: Namespace}
- {group: project.openshift.io, kind: Project}

computedGroups: [metrics.k8s.io, custom.metrics.k8s.io, external.metrics.k8s.io]

inventories:
- group: kustomize.toolkit.fluxcd.io
  kind: Kustomization
  path: status.inventory.entries[].id
  format: "{namespace}_{name}_{group}_{kind}"
  colon: __
  localWhen:
  - fields: {spec.kubeConfig: [""]}
  prunesWhen:
  - finalizer: finalizers.fluxcd.io
    fields: {spec.deletionPolicy: ["", MirrorPrune], spec.prune: ["true"]}
  - finalizer: finalizers.fluxcd.io
    fields: {spec.deletionPolicy: [Delete, WaitForTermination]}
  prunesUnless:
  - fields: {spec.suspend: ["true"]}
  nameLabel: kustomize.toolkit.fluxcd.io/name
  namespaceLabel: kustomize.toolkit.fluxcd.io/namespace
  sparesMarked:
  - {annotation: kustomize.toolkit.fluxcd.io/prune, values: [disabled], compare: wholeValue}
  - {label: kustomize.toolkit.fluxcd.io/prune, values: [disabled], compare: wholeValue}
  - {annotation: kustomize.toolkit.fluxcd.io/reconcile, values: [disabled], compare: wholeValue}
  - {label: kustomize.toolkit.fluxcd.io/reconcile, values: [disabled], compare: wholeValue}
  - {annotation: kustomize.toolkit.fluxcd.io/ssa, values: [ignore], compare: wholeValue}
  - {label: kustomize.toolkit.fluxcd.io/ssa, values: [ignore], compare: wholeValue}
- group: helm.toolkit.fluxcd.io
  kind: HelmRelease
  path: status.inventory.entries[].id
  format: "{namespace}_{name}_{group}_{kind}"
  colon: __
  localWhen:
  - fields: {spec.kubeConfig: [""]}
  prunesWhen:
  - finalizer: finalizers.fluxcd.io
  prunesUnless:
  - fields: {spec.suspend: ["true"]}
  helmRelease: {name: "status.history[].name", namespace: status.storageNamespace}
  orphansWhen:
  - fields: {spec.uninstall.deletionPropagation: [orphan]}
  # The inventory also lists a chart's crds folder, which an uninstall leaves. Only
  # what the templates made has this annotation.
  prunesOnlyMarked: [{annotation: meta.helm.sh/release-name}]
- &fluxOperator
  group: fluxcd.controlplane.io
  kind: ResourceSet
  path: status.inventory.entries[].id
  format: "{namespace}_{name}_{group}_{kind}"
  colon: __
  prunesWhen:
  - finalizer: fluxcd.controlplane.io/finalizer
  prunesUnless:
  - fields: {"metadata.annotations[fluxcd.controlplane.io/reconcile]": [disabled]}
  nameLabel: resourceset.fluxcd.controlplane.io/name
  namespaceLabel: resourceset.fluxcd.controlplane.io/namespace
  sparesMarked:
  - {annotation: fluxcd.controlplane.io/prune, values: [disabled], compare: wholeValue}
  - {label: fluxcd.controlplane.io/prune, values: [disabled], compare: wholeValue}
- <<: *fluxOperator
  kind: FluxInstance
  nameLabel: fluxcd.controlplane.io/name
  namespaceLabel: fluxcd.controlplane.io/namespace
- finalizer: finalizer.apiextensions.crossplane.io
  category: claim
  path: spec.resourceRef
  fields: {group: apiVersion, kind: kind, namespace: namespace, name: name}
  prunesWhen:
  - finalizer: finalizer.apiextensions.crossplane.io
- group: argoproj.io
  kind: Application
  path: status.resources[]
  fields: {group: group, kind: kind, namespace: namespace, name: name}
  localWhen:
  - fields: {spec.destination.server: ["https://kubernetes.default.svc"]}
  - fields: {spec.destination.name: [in-cluster]}
  - fields: {spec.destination.server: [""], spec.destination.name: [""]}
  prunesWhen:
  - finalizer: resources-finalizer.argocd.argoproj.io
  - finalizer: resources-finalizer.argocd.argoproj.io/foreground
  - finalizer: resources-finalizer.argocd.argoproj.io/background
  sparesMarked:
  - {annotation: argocd.argoproj.io/sync-options, values: [Delete=false], compare: exactParts}
  - {annotation: helm.sh/resource-policy, values: [keep], compare: exactParts}
  sparesOwned: true
  # An object's own Delete option wins over the Application's.
  onlyMarkedWhen:
  - fields: {spec.syncPolicy.syncOptions: [Delete=false]}
  prunesOnlyMarked: [{annotation: argocd.argoproj.io/sync-options, values: [Delete=confirm, Delete=true]}]
  trackedBy:
  - {annotation: argocd.argoproj.io/tracking-id, nameEndsAt: ":"}
  - {label: argocd.argoproj.io/instance}
  - {label: app.kubernetes.io/instance, shared: true}
  sparesKinds: [{group: apiextensions.k8s.io, kind: CustomResourceDefinition}]
# The snapshot controller goes by the content's policy at the time. Its finalizers lag behind a change of that.
- group: snapshot.storage.k8s.io
  kind: VolumeSnapshot
  path: status.boundVolumeSnapshotContentName
  of: {group: snapshot.storage.k8s.io, kind: VolumeSnapshotContent}
  prunesWhen:
  - finalizer: snapshot.storage.kubernetes.io/volumesnapshot-bound-protection
  - finalizer: snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection
  sparesWhen:
  - fields: {spec.deletionPolicy: [Retain]}
- group: operators.coreos.com
  kind: Subscription
  path: status.installedCSV
  of: {group: operators.coreos.com, kind: ClusterServiceVersion}

references:
- {group: argoproj.io, kind: Application, path: spec.project, namespacePath: status.controllerNamespace, to: {group: argoproj.io, kind: AppProject}}
- {group: kueue.x-k8s.io, kind: ClusterQueue, path: "spec.resourceGroups[].flavors[].name", to: {group: kueue.x-k8s.io, kind: ResourceFlavor}}
- {group: kueue.x-k8s.io, kind: LocalQueue, path: spec.clusterQueue, to: {group: kueue.x-k8s.io, kind: ClusterQueue}}
- {group: kueue.x-k8s.io, kind: Workload, path: spec.queueName, to: {group: kueue.x-k8s.io, kind: LocalQueue}}
- {group: kueue.x-k8s.io, kind: Workload, path: status.admission.clusterQueue, to: {group: kueue.x-k8s.io, kind: ClusterQueue}}
- {group: velero.io, kind: Backup, path: spec.storageLocation, to: {group: velero.io, kind: BackupStorageLocation}}
- group: snapshot.storage.k8s.io
  kind: VolumeSnapshot
  path: status.boundVolumeSnapshotContentName
  to: {group: snapshot.storage.k8s.io, kind: VolumeSnapshotContent}
  awaitedBy: snapshot.storage.kubernetes.io/volumesnapshot-bound-protection
