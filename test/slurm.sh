#!/usr/bin/env bash
# slurm.sh COMMAND...: runs the command on the login node of a private Slurm cluster, whose nodes are
# the test hosts h1 and h2 with 4 CPUs each. Exits with 77 if Slurm's programs are not on PATH.
# The cluster lives in the namespaces of hosts.sh, and so ends with the command.
set -eu
hosts=$(dirname "$(realpath "$0")")/hosts.sh
PATH=$PATH:/usr/sbin

if [ "${1-}" != --inside ]; then
  for program in slurmctld slurmd slurmstepd srun; do
    command -v "$program" >/dev/null || { echo "Slurm's $program is missing"; exit 77; }
  done
  [ "$(id -u)" = 0 ] || { echo "Slurm's daemons need root"; exit 77; }
  exec "$hosts" 2 "$0" --inside "$@"
fi
shift

state=/run/slurm
mkdir -p $state/{saved,h1,h2,tmp-h1,tmp-h2}
export SLURM_CONF=$state/slurm.conf
# No plugin uses it, but slurmd fails to detect a version without /sys/fs/cgroup.
echo CgroupPlugin=cgroup/v1 >$state/cgroup.conf
cat >$SLURM_CONF <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation=$state/saved
SlurmctldPidFile=$state/head.pid
SlurmdPidFile=$state/%n.pid
SlurmdSpoolDir=$state/%n
TmpFS=$state/tmp-%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=h[1-2] CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
END

await() {
  local tries
  for ((tries = 0; tries < 600; tries++)); do
    if "$@"; then return; fi
    sleep 0.05
  done
  tail $state/*.log >&2
  exit 125
}
listens() { [ -n "$(ss -Hltn 'sport = 6817')" ]; }
nodes_are_idle() { [ "$(sinfo -hN -o %T | xargs)" = "idle idle" ]; }

setsid slurmctld -Dci </dev/null &>$state/head.log &
await listens
for node in h1 h2; do
  setsid "$hosts" --on $node exec slurmd -Dc -N $node -d "$(command -v slurmstepd)" \
    </dev/null &>$state/$node.log &
done
await nodes_are_idle
exec "$@"
