#!/bin/sh
# Both libraries export exactly the functions that the headers declare, all named rlq_*.
#
# Usage: exports.sh HEADER_DIR SHARED_LIBRARY STATIC_LIBRARY
set -eu

declared=$(sed -n 's/^RLQ_API [^(]*\(rlq_[a-z_]*\)(.*/\1/p' "$1"/*.h | sort)
test -n "$declared"

compare() {
    # Type A is the name of a symbol version.
    exported=$(nm --defined-only --extern-only "$@" |
        awk 'NF == 3 && $2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort)
    if [ "$exported" != "$declared" ]; then
        echo "$*: exported but not declared, or the reverse:" >&2
        printf '%s\n' "$exported" "$declared" | sort | uniq -u >&2
        exit 1
    fi
}

compare --dynamic "$2"
compare "$3"
