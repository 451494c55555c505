#!/bin/sh
# Packs the fixtures of demo, dwarf and kernel with the formats' own tools.
# Needs root, dpkg-deb, rpmbuild, perf, GNU tar, zip, xz, bzip2 and readelf.
set -eu
cd "$(dirname "$0")"
here=$PWD data=$PWD/..
work=/opt/demo/archives
rm -rf $work
mkdir -p $work
trap 'rm -rf $work' EXIT
cd $work
export SOURCE_DATE_EPOCH=1700000000 TZ=UTC
debug=$data/demo/symbols/raytrace.debug

put() { install -D -m 644 "$1" "$2" && touch -d @$SOURCE_DATE_EPOCH "$2"; }
id_of() { readelf -n "$1" 2>/dev/null | sed -n 's/.*Build ID: //p'; }
link_of() { id_of "$1" | sed 's,^..,usr/lib/debug/.build-id/&/,; s,$,.debug,'; }

deb() { # FOLDER FILE COMPRESSION BUILD-IDS
	mkdir -m 755 "$1/DEBIAN"
	printf 'Package: %s\nVersion: 1\nArchitecture: amd64\nMaintainer: profsym\nDescription: a fixture\n' "${2%.*}" >"$1/DEBIAN/control"
	[ -z "$4" ] || echo "Build-Ids: $4" >>"$1/DEBIAN/control"
	dpkg-deb --root-owner-group -Z"$3" --build "$1" "$here/$2" >/dev/null
	rm -r "$1/DEBIAN"
}

put "$debug" "raytrace/$(link_of "$debug")"
deb raytrace raytrace-dbgsym.deb xz "$(id_of "$debug")"
deb raytrace raytrace-dbgsym.ddeb zstd "$(id_of "$debug")"

# The dwz file comes after the debug file, and Build-Ids leaves it out.
dwz=$data/dwarf/forms/dwz
put "$dwz/orchard" "orchard/$(link_of "$dwz/orchard")"
put "$dwz/shared.debug" orchard/usr/lib/debug/.dwz/x86_64-linux-gnu/orchard.debug
deb orchard orchard-dbgsym.deb gzip "$(id_of "$dwz/orchard")"

# Like Debian's, a kernel's package declares no build IDs, and its data is in several xz blocks.
put "$data/kernel/vmlinux" linux/usr/lib/debug/boot/vmlinux-6.1.0-demo
put "$data/kernel/vmlinux.syms" linux/usr/lib/debug/boot/System.map-6.1.0-demo
put "$data/kernel/x86_64.ko" linux/usr/lib/debug/lib/modules/6.1.0-demo/kernel/ring_buf.ko
put "$data/kernel/arm64.ko" linux/usr/lib/debug/lib/modules/6.1.0-demo/kernel/unused.ko
ln -s ../../../boot/vmlinux-6.1.0-demo linux/usr/lib/debug/lib/modules/6.1.0-demo/vmlinux
deb linux linux-image-dbg.deb none ''
ar x "$here/linux-image-dbg.deb"
xz --block-size=8KiB data.tar
rm "$here/linux-image-dbg.deb"
ar rcD "$here/linux-image-dbg.deb" debian-binary control.tar data.tar.xz

# A debug file with a hard link and a symbolic one, as find-debuginfo leaves them.
link=$(link_of "$debug")
cat >raytrace.spec <<SPEC
Name: raytrace-debuginfo
Version: 1
Release: 1
Summary: a fixture
License: none
AutoReqProv: no
%description
%install
install -D -m 644 $work/raytrace/$link %{buildroot}/usr/lib/debug/usr/bin/raytrace.debug
ln %{buildroot}/usr/lib/debug/usr/bin/raytrace.debug %{buildroot}/usr/lib/debug/usr/bin/render.debug
mkdir -p %{buildroot}/${link%/*}
ln -s ../../usr/bin/raytrace.debug %{buildroot}/$link
echo odd >%{buildroot}/usr/lib/debug/usr/bin/notes.txt
printf x >>%{buildroot}/usr/lib/debug/usr/bin/notes.txt
%files
/usr/lib/debug
SPEC
rpmbuild --quiet -bb --target x86_64 raytrace.spec -D "_topdir $work/rpm" -D '_buildhost demo' -D '_binary_payload w19.zstdio' \
	-D '__os_install_post %{nil}' -D '_build_id_links none' -D 'use_source_date_epoch_as_buildtime 1'
put rpm/RPMS/x86_64/*.rpm "$here/raytrace-debuginfo.rpm"

# What perf archive packs: the build ID's link, and its folder in perf's cache.
put "$debug" bin/raytrace
perf --buildid-dir "$work/cache" buildid-cache --add bin/raytrace
tar -C cache --owner=0 --group=0 --numeric-owner --mtime=@$SOURCE_DATE_EPOCH -cjf "$here/perf.data.tar.bz2" .build-id opt

# An app bundle has the stripped library, and its debug file in the metadata.
put "$data/demo/raytrace" bundle/base/lib/x86_64/libraytrace.so
put "$debug" bundle/BUNDLE-METADATA/com.android.tools.build.debugsymbols/x86_64/libraytrace.so.dbg
rm -f "$here/raytrace.aab"
(cd bundle && zip -qrXD "$here/raytrace.aab" base BUNDLE-METADATA)

xz -c "$debug" >"$here/raytrace.debug.xz"
