# shellcheck shell=bash disable=SC2034
# Settings and helpers that the lab's scripts source.
set -euo pipefail

LAB=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export LAB_DIR=${LAB_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/epicenter-lab}
export LAB_STATE=$LAB_DIR/state # one cluster's files; lab/up starts it afresh
CGROUP=epicenter-lab

# These addresses exist only inside the cluster's own network namespace, which has no route out.
NODE_IP=10.88.0.1
POD_CIDR=10.88.0.0/16
SERVICE_CIDR=10.96.0.0/16
export REGISTRY=$NODE_IP:5000
export LAB_S3_URL=http://$NODE_IP:9000 LAB_S3_ACCESS_KEY=epicenter LAB_S3_SECRET_KEY=epicenter-lab
export KUBECONFIG=$LAB_STATE/admin.conf
export PATH=$LAB_DIR/bin:$LAB_DIR/conda/bin:$LAB_DIR/deb/usr/bin:$PATH

KNATIVE_COMMANDS=(
  knative.dev/serving/cmd/{controller,webhook,activator,autoscaler,queue}
  knative.dev/eventing/cmd/{controller,webhook,mtchannel_broker,mtping,apiserver_receive_adapter}
  knative.dev/eventing/cmd/{in_memory/channel_controller,in_memory/channel_dispatcher,broker/ingress,broker/filter}
)

say() { printf '[%4ds] %s\n' "$SECONDS" "$*" >&2; }
die() { say "$*"; exit 1; }

# binary_of knative.dev/serving/cmd/queue prints serving-queue.
binary_of() { sed 's#^knative.dev/##; s#/cmd/#-#; s#[/_]#-#g' <<<"$1"; }

# retry SECONDS COMMAND... runs the command until it succeeds, and shows its last failure.
retry() {
  local end=$((SECONDS + $1)) out
  shift
  until out=$("$@" 2>&1); do
    ((SECONDS < end)) || die "gave up on: $*: $out"
    sleep 1
  done
}

# init_pid prints the pid of the cluster's first process, and fails if there is no cluster.
init_pid() {
  local holder
  holder=$(cat "$LAB_STATE/holder.pid" 2>/dev/null) &&
    grep -qaF "$LAB_STATE" "/proc/$holder/cmdline" 2>/dev/null &&
    pgrep -P "$holder"
}

# start COMMAND... starts one of the node's daemons in the cluster's cgroup, and notes its pid.
start() {
  (
    echo "$BASHPID" >"$LAB_STATE/$1.pid"
    cat "$LAB_STATE/$1.pid" >"$(cpu_cgroup)/daemons/cgroup.procs"
    GOGC=200 exec setsid "$@"
  ) </dev/null &>>"$LAB_STATE/log/$1.log" &
}

# cpu_cgroup prints the cluster's folder in the hierarchy that shares out CPU.
cpu_cgroup() {
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then echo "/sys/fs/cgroup/$CGROUP"; else echo "/sys/fs/cgroup/cpu/$CGROUP"; fi
}

# inside COMMAND... runs a command in the cluster's namespaces.
inside() {
  local pid
  pid=$(init_pid) || die "no cluster: run make lab-up"
  LAB_INSIDE=1 GOPROXY=off nsenter --target "$pid" --net --mount --pid --uts --wdns="$PWD" "$@"
}
