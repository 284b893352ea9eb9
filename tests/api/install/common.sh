# shellcheck shell=bash
# Moves to a scratch directory outside the checkout, with a copy of the user's project in user/.
set -Eeuo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
scratch=$(mktemp -d)
memory=$(mktemp -d /dev/shm/rlq-test.XXXXXX)
trap 'rm -rf "$scratch" "$memory"' EXIT
trap 'exit 1' INT TERM
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND" >&2' ERR
cd "$scratch"
mkdir user
cp "$here"/{CMakeLists.txt,user.c,user.cpp} user

# expect_to_work PROGRAM...: each prints the version that pkg-config finds.
expect_to_work() {
    local program version
    for program; do
        echo "running $program"
        version=$("$program" "$scratch/store" "$memory")
        test "$version" = "$(pkg-config --modversion ringlane)"
    done
}

# use_installed PREFIX: through pkg-config and find_package, shared and static. It ends by
# deleting the shared library.
use_installed() {
    local libraries
    libraries=$(dirname "$(find "$1" -name libringlane.a)")
    export PKG_CONFIG_PATH=$libraries/pkgconfig
    pkg-config --cflags --libs ringlane | xargs "${CC:-cc}" -o pkg-config-shared user/user.c
    pkg-config --static --cflags --libs ringlane |
        xargs "${CC:-cc}" -static -o pkg-config-static user/user.c
    cmake -S user -B found -DCMAKE_PREFIX_PATH="$1"
    cmake --build found --parallel 2

    LD_LIBRARY_PATH=$libraries expect_to_work ./pkg-config-shared
    expect_to_work found/shared found/cplusplus
    rm "$libraries"/libringlane.so*
    expect_to_work ./pkg-config-static found/static
}
