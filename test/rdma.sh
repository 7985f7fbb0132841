#!/usr/bin/env bash
# An emulated machine with a Soft-RoCE card, rxe0, and no way out.
#
#   rdma.sh --prepare FOLDER  unpacks Debian's kernel and BusyBox there; it installs nothing
#   rdma.sh COMMAND...        runs the command in the machine that $TEST_GUEST holds, with this
#                             machine's files, folder and environment. What it writes is lost.
#                             Exits with 77 if there is no such machine, and 125 if it fails.
#                             $GUEST_NODES gives it that many NUMA nodes, each with a CPU.
# and inside that:
#   rdma.sh --on HOST TEXT... runs a shell command under another host name, as ssh would
set -eu
self=$(realpath "$0")
modules=(virtio_pci virtio_console 9pnet_virtio 9p overlay dummy crc32_generic rdma_rxe rdma_ucm)

prepare() {
  [ ! -e "$1/initrd" ] || return 0
  mkdir -p "$1/work/image/bin"
  cd "$1/work"
  local package version module start
  apt-get -qq -o APT::Sandbox::User="$(id -un)" download busybox-static \
    "$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')"
  for package in *.deb; do dpkg-deb --extract "$package" all; done
  version=$(ls all/lib/modules)
  cp all/bin/busybox image/bin
  # The kernel would unpack itself in each boot, which takes an emulator longer than all the rest.
  start=$(LC_ALL=C grep -m 1 -abo $'\xfd7zXZ' all/boot/vmlinuz-* | LC_ALL=C sed -n '1s/:.*//p')
  tail -c +$((start + 1)) all/boot/vmlinuz-* | xz --decompress --single-stream >../kernel
  all/bin/busybox depmod -b all "$version"
  for module in "${modules[@]}"; do grep "/$module.ko:" "all/lib/modules/$version/modules.dep"; done |
    tr -d : | xargs -n 1 | sort -u | (cd all && xargs -I{} cp --parents "lib/modules/$version/{}" ../image)
  all/bin/busybox depmod -b image "$version"
  cat >image/init <<-END
	#!/bin/busybox sh
	/bin/busybox --install -s /bin; mkdir -p /proc /host /changes /new; mount -t proc proc /proc
	modprobe -a ${modules[*]}
	mount -t 9p -o ro,trans=virtio,msize=512000,cache=loose host /host
	mount -t tmpfs tmpfs /changes; mkdir /changes/files /changes/work
	mount -t overlay -o lowerdir=/host,upperdir=/changes/files,workdir=/changes/work overlay /new
	cd /new; mount -t proc proc proc; mount -t sysfs sys sys; mount -t devtmpfs dev dev
	mkdir dev/shm dev/pts; mount -t tmpfs tmpfs dev/shm; mount -t devpts pts dev/pts
	ln -s /proc/self/fd dev/fd
	exec switch_root /new /bin/bash \$job
	END
  chmod +x image/init
  (cd image && find . | bin/busybox cpio -o -H newc 2>/dev/null) >initrd
  mv initrd .. && cd .. && rm -rf work
}

# The script that the machine runs. Its three serial ports carry the output, the errors and the status.
job() {
  export -p
  cat <<-END
	export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=/dev/shm TEST_EMULATED=1
	export OMPI_MCA_plm_rsh_agent="$self --on" OMPI_MCA_plm_rsh_no_tree_spawn=1
	# Else UCX 1.13 takes no datagram from this card.
	export UCX_UD_VERBS_ETH_DGID_CHECK=n PATH=\$PATH:/usr/sbin:/sbin
	hostname guest; printf '127.0.0.1 localhost\n198.18.0.1 guest\n' >/etc/hosts; ulimit -l unlimited
	ip link set lo up; ip link add e0 mtu 9000 type dummy; ip address add 198.18.0.1/24 dev e0; ip link set e0 up
	ports=(/dev/vport*p[123])
	if rdma link add rxe0 type rxe netdev e0 && cd ${PWD@Q}; then
	  (${@@Q}) </dev/null >"\${ports[0]}" 2>"\${ports[1]}"
	  echo \$? >"\${ports[2]}"
	fi
	echo o >/proc/sysrq-trigger; sleep 10
	END
}

cannot() {
  echo "no emulated RDMA card: $*"
  exit 77
}

run() {
  command -v qemu-system-x86_64 >/dev/null || cannot "QEMU is missing (Debian's package is qemu-system-x86)"
  [ -e "${TEST_GUEST-}/initrd" ] || cannot "TEST_GUEST names no folder that rdma.sh --prepare has filled"
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  job "$@" >"$folder/job"
  local file n=0 hardware=()
  for file in /dev/stdout /dev/stderr "$folder/status"; do
    n=$((n + 1))
    hardware+=(-chardev "file,id=c$n,path=$file,append=on" -device "virtserialport,chardev=c$n,nr=$n")
  done
  for ((n = 0; n < ${GUEST_NODES:-1}; n++)); do
    hardware+=(-object "memory-backend-ram,id=m$n,size=$((3072 / ${GUEST_NODES:-1}))M" -numa "node,memdev=m$n,cpus=$n")
  done
  setpriv --pdeathsig KILL qemu-system-x86_64 -accel tcg -cpu max -smp "${GUEST_NODES:-1},sockets=${GUEST_NODES:-1}" -m 3G \
    -nodefaults -nic none -display none -no-reboot -serial "file:$folder/console" \
    -device virtio-serial "${hardware[@]}" \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -kernel "$TEST_GUEST/kernel" -initrd "$TEST_GUEST/initrd" \
    -append "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests job=$folder/job"
  [ -s "$folder/status" ] || { tail -n 30 "$folder/console" >&2; exit 125; }
  exit "$(<"$folder/status")"
}

case ${1-} in
  --prepare) prepare "$2" ;;
  --on) exec unshare --uts sh -c "hostname $2 && { ${*:3}
}" ;;
  "" | -*) sed -n '2,/^set /s/^# \{0,1\}//p' "$self" >&2; exit 2 ;;
  *) run "$@" ;;
esac
