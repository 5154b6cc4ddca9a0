#!/usr/bin/env bash
# Run the sandbox, shell and undo tests on Debian 12's kernel, Linux 6.1, under QEMU's software emulation.
#
#   scripts/test_on_old_kernel.sh [PYTEST ARGUMENTS]
#
# The guest has no network. It sees this machine's files, and its changes go to a disk that is thrown away.
# Needs root on Debian 12 for x86-64, what .ci/run installs, and: apt-get install busybox-static cpio kmod qemu-system-x86
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- tests/sandbox tests/shell tests/undo
python3 dev.py test --collect-only "$@" >/dev/null # Sets up .venv while there is a network.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
package=$(apt-cache depends linux-image-amd64 | awk '/Depends:/ { print $2 }')
version=${package#linux-image-}
(cd "$work" && apt-get download -qq -o APT::Sandbox::User=root "$package" && dpkg-deb --extract ./*.deb kernel)
depmod --basedir "$work/kernel" "$version"

# The initramfs holds BusyBox, the modules that mount the root and that `ss` needs, and two scripts.
modules="virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 overlay tcp_diag"
mkdir -p "$work"/initramfs/{dev,host,disk,root}
cp /bin/busybox "$work/initramfs"
# shellcheck disable=SC2086
modprobe --dirname "$work/kernel" --set-version "$version" --show-depends --all $modules |
  awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
  cp "$module" "$work/initramfs"
  basename "$module"
done >"$work/initramfs/modules"

cat >"$work/initramfs/init" <<INIT
#!/busybox sh
set -e
for module in \$(/busybox cat /modules); do /busybox insmod "/\$module" || true; done # Some need a newer CPU.
/busybox mount -t devtmpfs dev /dev
/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
/busybox mount -t ext4 /dev/vda /disk
/busybox mkdir -m 1777 /disk/changes /disk/work /disk/tmp
/busybox mount -t overlay -o lowerdir=/host,upperdir=/disk/changes,workdir=/disk/work root /root
# The tests work in /tmp, so that is plain ext4. The checkout may itself be under /tmp.
/busybox mkdir -p "/disk/checkout" "/disk/tmp/\$(echo "$PWD" | /busybox sed -n 's,^/tmp/,,p')"
/busybox mount --bind "/root$PWD" /disk/checkout
/busybox mount --bind /disk/tmp /root/tmp
/busybox mount --move /disk/checkout "/root$PWD"
/busybox mount --move /dev /root/dev
/busybox cp /tests /root/tests
exec /busybox switch_root /root /bin/bash /tests
INIT
chmod +x "$work/initramfs/init"

cat >"$work/initramfs/tests" <<TESTS
export PATH=${PATH@Q} HOME=${HOME@Q} LANG=C.UTF-8
mount -t proc proc /proc
mount -t sysfs sys /sys
mount --mkdir -t devpts devpts /dev/pts
mount --mkdir -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin && ln -s fd/1 /dev/stdout && ln -s fd/2 /dev/stderr
ip link set lo up
cd ${PWD@Q}
uname --kernel-name --kernel-release
TEST_PATIENCE=20 .venv/bin/pytest --timeout 6000 --color no ${@@Q}
echo \$? >/dev/ttyS1
busybox poweroff -f
TESTS
(cd "$work/initramfs" && find . | cpio --quiet --create --format newc) >"$work/initramfs.cpio"

mkfs.ext4 -q "$work/disk" 16G >/dev/null
qemu-system-x86_64 -accel tcg -smp 1 -m 4G -nodefaults -display none -no-reboot \
  -kernel "$work/kernel/boot/vmlinuz-$version" -initrd "$work/initramfs.cpio" -append "console=ttyS0 quiet panic=-1" \
  -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
  -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" \
  -serial stdio -serial "file:$work/status" </dev/null
status=$(tr -d '\r' <"$work/status")
exit "${status:-1}"
