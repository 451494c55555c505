#!/bin/sh
# Rebuilds these fixtures. Needs python3, a JDK and Debian's proguard-cli.
#
# proguard.txt is ProGuard's map of Shop.java, thrown.txt what the obfuscated program prints, and retraced.txt what ReTrace makes of that.
set -eu
cd "$(dirname "$0")"
python3 build.py
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
javac -g --release 8 -d "$tmp/classes" Shop.java
proguard -injars "$tmp/classes" -outjars "$tmp/shop.jar" -dontwarn -dontnote -dontpreverify -optimizations 'method/inlining/*' \
	-keepattributes SourceFile,LineNumberTable -renamesourcefileattribute SourceFile -printmapping proguard.txt \
	-keep 'class Shop { public static void main(...); }'
java -noverify -cp "$tmp/shop.jar" Shop >thrown.txt
java -cp /usr/share/java/proguard.jar:/usr/share/java/retrace.jar proguard.retrace.ReTrace proguard.txt thrown.txt >retraced.txt
