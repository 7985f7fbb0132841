#!/usr/bin/env bash
# systole-gpu-report: runs the device test suite and the GPU benchmarks, and prints a report.
set -u

usage() {
  cat <<END
usage: systole-gpu-report [--simulate] [--size N]
  --simulate  use the simulated devices of the component basic, which are no GPU
  --size N    the order of Cannon's matrices (16384; 512 with --simulate)
Exits with 0 if all went right, 1 if something failed, 3 if only a target was missed, and 77 if
there is no GPU.
END
}

bin=$(dirname "$(realpath "$0")")
helpers=$bin/@helpers_from_bin@
simulate=false size=
while [ $# -gt 0 ]; do
  case $1 in
    --simulate) simulate=true ;;
    --size)
      size=${2:-}
      [[ $size =~ ^[1-9][0-9]{0,5}$ ]] || { echo "systole-gpu-report: bad size '$size'" >&2; exit 2; }
      shift
      ;;
    --help) usage; exit 0 ;;
    *) echo "systole-gpu-report: unknown argument '$1'" >&2; usage >&2; exit 2 ;;
  esac
  shift
done

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
failed=0 missed=0

# run LOG COMMAND...: keeps the output, and shows it if the command fails.
run() {
  local log=$logs/$1
  shift
  timeout -k 5 600 "$@" >"$log" 2>&1 && return
  echo "FAILED with status $?: $*"
  tail -n 20 "$log" | sed 's/^/    /'
  failed=$((failed + 1))
  return 1
}

# value LOG NAME: from a line "NAME VALUE", if there is one.
value() { sed -n "s/^$2 //p" "$logs/$1" 2>/dev/null | head -n 1; }

if $simulate; then
  export SYSTOLE_MCA_device=basic
  size=${size:-512} put_mib=16 peers=bench
else
  export SYSTOLE_MCA_device=^basic
  size=${size:-16384} put_mib=256 peers=peers
fi

if ! "$helpers/device-bench" >"$logs/devices" 2>&1; then
  cat "$logs/devices"
  grep -q "no device component can be selected" "$logs/devices" || exit 1
  echo "There is no GPU to report on. --simulate runs the same without one."
  exit 77
fi
echo "component  $(value devices component)"
echo "devices    $(value devices devices) x $(value devices name), $(value devices memory_mib) MiB"
if $simulate; then echo "NO GPU: the devices are simulated, and the figures say nothing about a GPU."; fi

# suite NAME PES PROGRAM [ARGUMENT]...
suite() {
  run suite "$bin/oshrun" -n "$2" "$helpers/$3" "${@:4}" || return
  printf '  %-48s passed %s checks\n' "$1" "$(awk '/checks passed/ { n += $1 } END { print n }' "$logs/suite")"
}

printf '\nTests\n'
suite "1 PE" 1 device-suite
suite "2 PEs" 2 device-suite
suite "3 PEs" 3 device-suite
suite "device VDPs, 1 PE" 1 device-vdps
suite "device VDPs, 2 PEs" 2 device-vdps
# A copy through the host warns, and then no stream or kernel reaches another PE.
run path "$bin/oshrun" -n 2 "$helpers/device-suite" rma
path="in one copy, through mapped memory"
parts=(streams returns_at_once adds_unattended kernels)
$simulate || parts+=(graph)
mapped=true
if grep -q "through the host" "$logs/path"; then
  path=$(grep -m 1 -o "through the host.*" "$logs/path") parts=(streams) mapped=false
fi
for pes in 2 3; do suite "streams and kernels, $pes PEs" "$pes" device-order "${parts[@]}"; done
printf '\nBetween PEs, device memory travels %s\n' "$path"

# row TITLE OURS PEER_TITLE PEER [TARGET]
row() {
  local ratio verdict=
  if [ -z "$2" ] || [ -z "$4" ]; then
    printf '  %-48s not measured\n' "$1"
    [ -z "${5:-}" ] || $simulate || missed=$((missed + 1))
    return
  fi
  ratio=$(awk -v ours="$2" -v peer="$4" 'BEGIN { printf "%.3f", ours / peer }')
  if [ -n "${5:-}" ] && ! $simulate; then
    verdict="  target $5 met"
    if awk -v ratio="$ratio" -v target="$5" 'BEGIN { exit ratio >= target }'; then
      verdict="  target $5 MISSED"
      missed=$((missed + 1))
    fi
  fi
  printf '  %-48s %9.1f  %-16s %9.1f  ratio %s%s\n' "$1" "$2" "$3" "$4" "$ratio" "$verdict"
}

printf '\nBenchmarks\n'
run bench "$bin/oshrun" -n 2 --bind-to none "$helpers/device-bench" "$put_mib"
if $mapped; then run order "$bin/oshrun" -n 2 --bind-to none "$helpers/device-order" rates "$put_mib"; fi
if [ -x "$bin/systole-cannon" ]; then
  run cannon "$bin/oshrun" -n 1 --bind-to none "$bin/systole-cannon" --devices 1 --size "$size" \
    --repeat 3 --compare
else
  echo "  systole-cannon is not installed: it needs OpenBLAS"
fi
if $simulate; then
  up="stream copy" across="stream copy" product=dgemm
else
  up=cudaMemcpyAsync across=cudaMemcpy product=cublasDgemm
  run peers "$helpers/cuda-peers" "$put_mib"
fi
row "Cannon, N = $size, GFLOP/s" "$(value cannon gflops)" "$product" "$(value cannon single_gflops)" 0.9
to_device=$(value $peers copy_to_device) on_device=$(value $peers copy_on_device)
row "16 MiB, host VDP to device VDP, GB/s" "$(value bench vdp_channel)" "$up" "$to_device" 0.9
row "16 MiB, systole_send to the PE's device, GB/s" "$(value bench send_to_own_device)" "$up" "$to_device" 0.9
row "16 MiB, systole_send to another's device, GB/s" "$(value bench send_to_other_device)" "$up" "$to_device"
row "$put_mib MiB, put from device to device, GB/s" "$(value bench put)" "$across" "$on_device" 0.9
if $mapped; then
  row "$put_mib MiB, put in stream order, GB/s" "$(value order put_on_stream)" "$across" "$on_device" 0.9
  row "$put_mib MiB, put from a kernel, GB/s" "$(value order put_in_kernel)" "$across" "$on_device" 0.9
fi
row "$put_mib MiB, send from device to device, GB/s" "$(value bench send_between_devices)" "$across" "$on_device"

printf '\n%d failed, %d targets missed\n' "$failed" "$missed"
[ "$failed" = 0 ] || exit 1
[ "$missed" = 0 ] || exit 3
