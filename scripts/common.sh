# shellcheck shell=bash
# What the scripts share.

top=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
PG_CONFIG=$(command -v "${PG_CONFIG:-pg_config}" || echo "${PG_CONFIG:-pg_config}")
export PG_CONFIG

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

project_make() {
    make -s --no-print-directory -C "$top" PG_CONFIG="$PG_CONFIG" "$@"
}

# Prints the path with the highest version among those that exist.
newest() {
    { ls -d "$@" 2>/dev/null || true; } | sort -V | tail -n 1
}

# The server refuses to run as root. "nobody" owns no cluster that it could harm.
as_server_user() {
    if [ "$EUID" -eq 0 ]; then
        HOME=$PWD USER=nobody LOGNAME=nobody \
            setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
    else
        "$@"
    fi
}

give_to_server_user() {
    [ "$EUID" -ne 0 ] || chown -R nobody: "$@"
}

# Runs the calling script again, against a throw-away server of its own.
rerun_with_server() {
    if [ "${SERVER_FOR:-}" != "$0" ]; then
        SERVER_FOR=$0 exec "$top/scripts/server" run "$0" "$@"
    fi
}

# tally FUNCTION NAME...: calls the function for each name, and ends with "N passed, N failed".
tally() {
    local name failed=0
    for name in "${@:2}"; do
        if "$1" "$name"; then
            echo "$name: ok"
        else
            echo "$name: FAILED"
            failed=$((failed + 1))
        fi
    done
    echo "$(($# - 1 - failed)) passed, $failed failed"
    [ "$failed" -eq 0 ]
}
