#!/usr/bin/env bash
# Several hosts on one machine, for tests. They need iproute2, and root or user namespaces.
#
#   hosts.sh N COMMAND...       runs the command on `head`, in a private network with hosts h1..hN.
#                               Exits with 77 if it cannot make them. N may be 0.
# and inside that:
#   hosts.sh --on HOST TEXT...  runs a shell command on a host, as ssh would; launchers use it
#   hosts.sh --cut HOST         drops all of a host's traffic, without telling either side
#   hosts.sh --outage HOST SECONDS [down]
#                               the same for a while, and returns at once; `down` takes the carrier
#   hosts.sh --slow HOST RATE   limits the traffic to a host, as in 1mbit
#
# Each host has its own name, address and shared memory. Nothing reaches a real interface, and no
# process outlives the command.
set -eu
self=$(realpath "$0")
subnet=10.77.0
PATH=$PATH:/usr/sbin:/sbin

cannot() {
  echo "cannot make test hosts: $*"
  exit 77
}

make_hosts() {
  local count=$1 i
  mount -t tmpfs tmpfs /run && hostname head && ip link set lo up || return
  printf '127.0.0.1 localhost\n%s.254 head\n' "$subnet" >/run/hosts
  mount --bind /run/hosts /etc/hosts || return
  [ "$count" -gt 0 ] || { echo "127.0.0.1 localhost head" >/run/hosts; return; }
  ip -batch - <<-END || return
	link add switch up type bridge
	address add $subnet.254/24 dev switch
	END
  for ((i = 1; i <= count; i++)); do
    echo "$subnet.$i h$i" >>/run/hosts
    mkdir -m 1777 "/run/shm-h$i"
    ip -batch - <<-END || return
	netns add h$i
	link add to-h$i up master switch type veth peer name eth0 netns h$i
	END
    ip -netns "h$i" -batch - <<-END || return
	link set lo up
	link set eth0 up
	address add $subnet.$i/24 dev eth0
	END
  done
}

case ${1-} in
  --on)
    host=$2
    shift 2
    # As after ssh, Systole's settings arrive only if the launcher passes them on.
    for name in $(compgen -e | grep -E '^(SYSTOLE_|SHMEM_|SMA_)'); do unset "$name"; done
    exec ip netns exec "$host" unshare --uts --ipc \
      sh -c "hostname $host && mount --bind /run/shm-$host /dev/shm && { $*
}"
    ;;
  --cut)
    exec nsenter --target 1 --net ip link set "to-$2" nomaster
    ;;
  --outage)
    link=(nsenter --target 1 --net ip link set "to-$2")
    "${link[@]}" "${4-nomaster}"
    { sleep "$3" && "${link[@]}" up master switch; } >/dev/null 2>&1 &
    ;;
  --slow)
    exec nsenter --target 1 --net tc qdisc add dev "to-$2" root tbf rate "$3" burst 32k latency 200ms
    ;;
  --inside)
    problem=$(make_hosts "$2" 2>&1) || cannot "$problem"
    shift 2
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_plm_rsh_agent="$self --on" OMPI_MCA_plm_rsh_no_tree_spawn=1
    export PRTE_MCA_plm_ssh_agent="$self --on" PRTE_MCA_plm_ssh_no_tree_spawn=1
    # Hydra puts ssh's options before the host, unless it takes the program for rsh.
    printf '#!/bin/sh\nexec "%s" --on "$@"\n' "$self" >/run/rsh && chmod +x /run/rsh
    export HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC=/run/rsh
    # Process numbers repeat from one namespace to the next, and name the launchers' files.
    export OMPI_MCA_orte_tmpdir_base=/run PRTE_MCA_prte_tmpdir_base=/run
    mount -t tmpfs tmpfs /dev/shm
    # Not exec: the first process of a PID namespace ignores signals.
    "$@"
    ;;
  [0-9]*)
    private=(unshare --net --mount --uts --ipc --pid --kill-child --mount-proc)
    [ "$(id -u)" = 0 ] || private+=(--map-root-user)
    command -v ip >/dev/null || cannot "ip is missing (Debian's package is iproute2)"
    problem=$("${private[@]}" true 2>&1) || cannot "$problem"
    exec "${private[@]}" "$self" --inside "$@"
    ;;
  *)
    sed -n '2,/^set /s/^# \{0,1\}//p' "$self" >&2
    exit 2
    ;;
esac
