#!/bin/sh
# Installs the Debian packages that the tests drive. Where it cannot, those tests skip and say so.
set -eu
wanted=
command -v chromium >/dev/null || wanted="$wanted chromium"
command -v bwrap >/dev/null || wanted="$wanted bubblewrap libseccomp2"
command -v g++ >/dev/null || wanted="$wanted g++"
[ -e /usr/share/wordnet/index.sense ] || wanted="$wanted wordnet-base wordnet-sense-index"
[ -n "$wanted" ] || exit 0
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "For all tests, install:$wanted" >&2
    exit 0
fi
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
# shellcheck disable=SC2086
apt-get install -qq --no-install-recommends $wanted >/dev/null
