# shellcheck shell=bash
# Sourced by the other scripts. Leaves the shell in the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

is_installed() {
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# install_packages LIST...: installs what is missing of Boost and of scripts/packages/LIST.txt.
install_packages() {
  local list package missing=() has_boost=
  for list in "$@"; do
    while read -r package; do
      is_installed "$package" || missing+=("$package")
    done <"scripts/packages/$list.txt"
  done
  [[ -e /usr/include/boost/version.hpp ]] && has_boost=yes
  [[ ${#missing[@]} == 0 && $has_boost ]] && return

  as_root apt-get update -qq
  if [[ ! $has_boost ]]; then
    # Debian 12 offers 1.81 beside its default, 1.74.
    if apt-cache show libboost1.81-dev &>/dev/null; then missing+=(libboost1.81-dev); else missing+=(libboost-dev); fi
  fi
  echo "Installing ${missing[*]}"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# install_python_packages [-all]: makes .venv hold scripts/packages/python.txt, or python-all.txt.
# shellcheck disable=SC2120
install_python_packages() {
  local list=scripts/packages/python${1:-}.txt record=.venv/installed${1:-}.txt
  cmp -s "$list" "$record" && return
  /usr/bin/python3 -m venv .venv
  .venv/bin/pip install --quiet --no-compile -r "$list"
  cp "$list" "$record"
}

# build CMAKE_OPTION...
build() {
  cmake --preset release --log-level=WARNING "$@" >/dev/null
  cmake --build build --parallel "$(nproc)"
}
