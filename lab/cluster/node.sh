#!/usr/bin/env bash
# Starts Kubernetes, a registry, DNS and the span relay. lab/up runs it inside the cluster's namespaces.
# shellcheck source=lab/cluster/lib.sh
. "$(dirname "$0")/lib.sh"
[[ ${LAB_INSIDE:-} ]] || die "run make lab-up"
cd "$LAB_STATE"
mkdir -p pki cni hosts/"$REGISTRY" var/{lib,log} sysctl forward hold

say "network and mounts"
hostname lab
ip link set lo up
ip link add cni0 type bridge
ip addr add "$NODE_IP/${POD_CIDR#*/}" dev cni0
ip link set cni0 address 02:00:0a:58:00:01 up
ip route add "$SERVICE_CIDR" dev cni0
sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1

mount --make-rshared /
mount -t tmpfs tmpfs /run
mount --bind var/lib /var/lib
mount --bind var/log /var/log
echo "nameserver $NODE_IP" >resolv.conf
printf '127.0.0.1 localhost\n%s lab\n' "$NODE_IP" >etc-hosts
mount --bind resolv.conf /etc/resolv.conf
mount --bind etc-hosts /etc/hosts
# The kubelet would write these machine-wide settings. Give it private copies, so that the host keeps its own.
for s in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  copy=sysctl/$(basename "${s%=*}")
  echo "${s#*=}" >"$copy"
  [[ ! -e /proc/sys/${s%=*} ]] || mount --bind "$copy" "/proc/sys/${s%=*}"
done
# The cluster outweighs other work on the machine a hundred times, so that a build beside it is not recorded as a fault.
if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
  mkdir -p "/sys/fs/cgroup/$CGROUP"
  echo 10000 >"$(cpu_cgroup)/cpu.weight"
else
  for dir in /sys/fs/cgroup/*/; do mkdir -p "$dir$CGROUP"; done
  for f in cpus mems; do cat "/sys/fs/cgroup/cpuset/cpuset.$f" >"/sys/fs/cgroup/cpuset/$CGROUP/cpuset.$f"; done
  echo 102400 >"$(cpu_cgroup)/cpu.shares"
fi
mkdir -p "$(cpu_cgroup)/daemons"

say "certificates"
key() { openssl ecparam -name prime256v1 -genkey -noout -out "pki/$1.key"; }
key ca && openssl req -x509 -key pki/ca.key -subj /CN=lab-ca -days 365 -out pki/ca.crt
key accounts
identity() { # NAME SUBJECT [NAMES]: a certificate and a kubeconfig
  key "$1"
  openssl req -x509 -key "pki/$1.key" -subj "$2" -CA pki/ca.crt -CAkey pki/ca.key -days 365 -out "pki/$1.crt" \
    -addext basicConstraints=CA:FALSE ${3:+-addext "subjectAltName=$3"}
  cat >"$1.conf" <<YAML
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: $1}}]
clusters: [{name: lab, cluster: {server: "https://$NODE_IP:6443", certificate-authority: $LAB_STATE/pki/ca.crt}}]
users: [{name: $1, user: {client-certificate: $LAB_STATE/pki/$1.crt, client-key: $LAB_STATE/pki/$1.key}}]
YAML
}
identity apiserver /CN=kube-apiserver "IP:$NODE_IP,IP:${SERVICE_CIDR%.*}.1,DNS:kubernetes.default.svc"
identity admin /O=system:masters/CN=admin
identity addons /O=system:masters/CN=addons
identity controller-manager /CN=system:kube-controller-manager
identity scheduler /CN=system:kube-scheduler
identity proxy /CN=system:kube-proxy
identity kubelet /O=system:nodes/CN=system:node:lab

cat >registry.yaml <<YAML
version: 0.1
log: {level: warn, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: $LAB_DIR/registry}}
http: {addr: "$REGISTRY"}
YAML

printf 'server = "%s"\n[host."%s"]\n' "http://$REGISTRY"{,} >"hosts/$REGISTRY/hosts.toml"
cat >containerd.toml <<TOML
version = 2
root = "$LAB_STATE/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$REGISTRY/lab/pause:latest"
  restrict_oom_score_adj = true # lowering it needs CAP_SYS_RESOURCE
  disable_apparmor = true
  cni = {bin_dir = "$LAB_DIR/conda/lib/cni", conf_dir = "$LAB_STATE/cni"}
  registry = {config_path = "$LAB_STATE/hosts"}
TOML

cat >cni/lab.conflist <<JSON
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "held-bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "$POD_CIDR"}]], "routes": [{"dst": "$SERVICE_CIDR"}]}}]}
JSON

cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $LAB_STATE/pki/ca.crt}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupRoot: /$CGROUP
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
evictionHard: {memory.available: 100Mi}
failSwapOn: false
imageGCHighThresholdPercent: 100
maxPods: 250
registryPullQPS: 0
oomScoreAdj: $(cat /proc/self/oom_score_adj)
serializeImagePulls: false
volumePluginDir: $LAB_STATE/volume-plugins
YAML

cat >Corefile <<CONF
.:53 {
  bind $NODE_IP
  errors
  kubernetes cluster.local in-addr.arpa {
    kubeconfig $LAB_STATE/addons.conf lab
  }
}
CONF

say "control plane"
start docker-registry serve registry.yaml
start containerd --config containerd.toml
start relay "$NODE_IP:4318" forward
start etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NODE_IP" --bind-address "$NODE_IP" \
  --service-cluster-ip-range "$SERVICE_CIDR" --authorization-mode Node,RBAC --client-ca-file pki/ca.crt \
  --tls-cert-file pki/apiserver.crt --tls-private-key-file pki/apiserver.key \
  --kubelet-client-certificate pki/apiserver.crt --kubelet-client-key pki/apiserver.key \
  --kubelet-preferred-address-types InternalIP --service-account-issuer https://kubernetes.default.svc \
  --service-account-key-file pki/accounts.key --service-account-signing-key-file pki/accounts.key \
  --audit-policy-file "$LAB/cluster/audit.yaml" --audit-log-path audit.jsonl --audit-log-maxsize 1000
retry 30 curl -fsS "http://$REGISTRY/v2/"
push "$REGISTRY/lab/pause" "$LAB_DIR/bin/pause:/pause" >/dev/null
retry 120 kubectl get --raw /readyz

start kube-controller-manager --kubeconfig controller-manager.conf --leader-elect=false --secure-port 0 \
  --use-service-account-credentials --service-account-private-key-file pki/accounts.key --root-ca-file pki/ca.crt \
  --kube-api-qps 100 --kube-api-burst 200 --flex-volume-plugin-dir "$LAB_STATE/volume-plugins"
start kube-scheduler --kubeconfig scheduler.conf --leader-elect=false --secure-port 0
start kubelet --config kubelet.yaml --kubeconfig kubelet.conf --node-ip "$NODE_IP" --housekeeping-interval 5s
retry 60 kubectl get node lab
start kube-proxy --kubeconfig proxy.conf --cluster-cidr "$POD_CIDR" --oom-score-adj "$(cat /proc/self/oom_score_adj)" \
  --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
start coredns -conf Corefile
kubectl wait --for condition=Ready node/lab --timeout 120s >/dev/null
retry 60 kubectl get serviceaccount default
say "node is ready"
