# shellcheck shell=bash
# What scripts/demo and scripts/test share. Sourced from the top of the checkout.

TOOLS=${BUOY_TOOLS:-$PWD/.tools}
NODE_VERSION=22.22.0
NODE_RELEASES=${BUOY_NODE_RELEASES:-https://nodejs.org/dist}
PATH=$PATH:/usr/sbin:/sbin

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2 && exit 1; }
have() { command -v "$1" >/dev/null; }

# as_root WHY COMMAND...
as_root() {
  local why=$1
  shift
  if ((EUID == 0)); then
    say "$why"
    "$@"
  else
    have sudo || die "$why, which takes root, and sudo is not installed. As root, run: $*"
    say "$why, so this runs with sudo: $*"
    sudo "$@"
  fi
}

install_packages() {
  (($# > 0)) || return 0
  have apt-get || die "Install these packages, or your system's equivalents, and run this again: $*"
  # An unreachable third-party source fails the update, and need not fail the installation.
  as_root "Installing $*" sh -c \
    "apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $* >/dev/null"
}

# need_programs PROGRAM=PACKAGE...
need_programs() {
  local pair missing=()
  for pair; do have "${pair%=*}" || missing+=("${pair#*=}"); done
  install_packages "${missing[@]}"
}

# need_daemons PROGRAM=PACKAGE=SERVICE...
# Debian starts what it installs. The lab runs its own, so a service that is new to this machine is turned off again.
need_daemons() {
  local each program package service packages=() services=()
  for each; do
    IFS='=' read -r program package service <<<"$each"
    have "$program" || { packages+=("$package") && services+=("$service"); }
  done
  install_packages "${packages[@]}"
  if ((${#services[@]} > 0)) && [[ -d /run/systemd/system ]]; then
    as_root "Turning off the services that came with them" systemctl disable --now "${services[@]}" || true
  fi
}

# For packages that hold no program. Off Debian there is no telling, and a test that needs one will say so.
need_packages() {
  have dpkg-query || return 0
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  install_packages "${missing[@]}"
}

node_is_fit() {
  have node && have npm &&
    node -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(a > 20 || (a === 20 && b >= 20) ? 0 : 1)'
}

node_from_conda() {
  have micromamba || return 1
  say "Fetching Node.js $NODE_VERSION from conda-forge into $1"
  micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "nodejs=$NODE_VERSION" >&2
}

node_from_makers() {
  local arch
  case $(uname -sm) in
    "Linux x86_64") arch=x64 ;;
    "Linux aarch64") arch=arm64 ;;
    *) die "Install Node.js 20.20 or later, and run this again." ;;
  esac
  need_programs curl=curl
  local release=$NODE_RELEASES/v$NODE_VERSION stem=node-v$NODE_VERSION-linux-$arch staging=$1.partial
  say "Fetching Node.js from $release into $1"
  rm -rf "$1" "$staging"
  mkdir -p "$staging"
  (
    cd "$staging" || exit
    curl --fail --silent --show-error --location --retry 2 --remote-name-all "$release/SHASUMS256.txt" "$release/$stem.tar.gz" ||
      die "Cannot fetch Node.js. Install 20.20 or later, and run this again."
    awk -v file="$stem.tar.gz" '$2 == file' SHASUMS256.txt | sha256sum --check --status ||
      die "$stem.tar.gz does not match its published checksum."
    tar -xzf "$stem.tar.gz" --no-same-owner
  )
  mv "$staging/$stem" "$1"
  rm -rf "$staging"
}

# From PATH, else conda-forge, else the makers' release. It is kept in .tools/, and the system's own is left alone.
need_node() {
  node_is_fit && return
  local home=$TOOLS/node-$NODE_VERSION
  PATH=$home/bin:$PATH
  hash -r
  node_is_fit && return
  need_packages ca-certificates
  node_from_conda "$home" || node_from_makers "$home"
  hash -r
  node_is_fit || die "The Node.js in $home does not run here. Install 20.20 or later, and run this again."
}

# npm writes its own copy of the lock file last, so a newer copy means a complete and current installation.
need_modules() {
  [[ node_modules/.package-lock.json -nt package-lock.json ]] && return
  say "Installing the npm packages"
  npm ci --include=dev --ignore-scripts --no-audit --no-fund --no-update-notifier >&2
}
