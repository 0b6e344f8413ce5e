#!/usr/bin/env bash
# Installs the last commit as users would, from the archive and from a clone. Then builds and runs programs outside
# the checkout: through pkg-config and CMake, shared and static, and those in the README and the tutorial.
# Usage: check.sh FOLDER, where FOLDER holds NVIDIA's Python packages for CUDA 12.4. The clone is built against them.
# shellcheck disable=SC2030,SC2031,SC2046 # each use sets its own variables, and splits pkg-config's words
set -Eeuo pipefail
checkout=$PWD
cuda12=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "$0: line $LINENO failed" >&2' ERR

links_shared() {
    [[ $(readelf -d "$1") == *'[libstreamplan.so.0]'* ]]
}

use_from_c() (
    prefix=$1
    mkdir "$prefix.user" && cd "$prefix.user"
    cp "$checkout/samples/dry_run.c" "$checkout/tests/install/CMakeLists.txt" .
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    cc dry_run.c $(pkg-config --cflags --libs streamplan) -Wl,-rpath,"$prefix/lib" -o pkg-shared
    cc dry_run.c $(pkg-config --static --cflags --libs streamplan | sed 's/-lstreamplan/-l:libstreamplan.a/') \
        -o pkg-static
    cmake -S . -B . -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    cmake --build . >/dev/null
    for way in pkg cmake; do
        links_shared $way-shared
        if links_shared $way-static; then false; fi
        [[ $(./$way-shared) == *Predicted* && $(./$way-static) == "$(./$way-shared)" ]]
    done
    [[ $("$prefix/bin/streamplan" --version) == *"$(pkg-config --modversion streamplan)"* ]]
    [[ $(MANPATH=$prefix/share/man man streamplan) == *SYNOPSIS* ]]
    # The shared library exports every public function and nothing else.
    diff <(nm -D --defined-only --without-symbol-versions "$prefix/lib/libstreamplan.so" | awk '$2 != "A" { print $3 }' |
        sort) <(nm --defined-only "$prefix/lib/libstreamplan.a" | awk '$2 == "T" && $3 !~ /^spli_/ { print $3 }' | sort)
)

use_linalg() (
    prefix=$1
    mkdir "$prefix.linalg" && cd "$prefix.linalg"
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    cc "$checkout/samples/solve.c" $(pkg-config --cflags --libs streamplan-linalg) -Wl,-rpath,"$prefix/lib" -o solve
    [[ $(./solve) =~ Plan|info\ 0 ]]
    [[ $(readelf -d "$prefix/lib/libstreamplan.so") != *cublas* ]]
    [[ $(nm -D --defined-only "$prefix/lib/libstreamplan-linalg.so") != *spli_* ]]
)

# The ```cpp blocks of a page make one program, if one of them has a main().
use_from_docs() (
    prefix=$1
    mkdir "$prefix.docs" && cd "$prefix.docs"
    for page in "$checkout/README.md" "$checkout"/doc/*.md; do
        awk '/^```/ { inside = $0 == "```cpp"; next } inside' "$page" >"$(basename "$page" .md).cu"
    done
    diff README.cu "$checkout/samples/saxpy.cu"
    grep -q '^int main' tutorial.cu
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    for source in *.cu; do
        grep -q '^int main' "$source" || continue
        nvcc "$source" $(pkg-config --cflags --libs streamplan) -o program
        ./program >output 2>&1 || { cat output && false; }
    done
)

make -s dist BUILD="$work"
tar -C "$work" -xf "$work"/streamplan-*.tar.gz
make -s -C "$work"/streamplan-*/ install-linalg PREFIX="$work/from-archive" CFLAGS='-O0 -Werror'
use_from_c "$work/from-archive"
use_from_docs "$work/from-archive"
use_linalg "$work/from-archive"

git -c advice.detachedHead=false clone -q "file://$checkout" "$work/clone"
grep -q 'define CUDA_VERSION 12040' "$cuda12/cuda_runtime/include/cuda.h"
make -s -C "$work/clone" install PREFIX="$work/from-clone" DESTDIR="$work/stage" CFLAGS='-O0 -Werror' \
    CUDA_INCLUDE="$cuda12/cuda_runtime/include" CPPFLAGS="-isystem $cuda12/nvtx/include"
[ ! -e "$work/from-clone" ]
cp -a "$work/stage$work/from-clone" "$work/from-clone"
use_from_c "$work/from-clone"

make -s -C "$work/clone" uninstall PREFIX="$work/from-clone" DESTDIR="$work/stage"
diff /dev/null <(find "$work/stage" ! -type d -o -name streamplan)
echo "Installed from the archive and from a clone, built programs against both, and uninstalled."
