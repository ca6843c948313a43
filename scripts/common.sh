# shellcheck shell=bash
# What the scripts share. Source it: it moves to the top of the project.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Debian's Python is the one that sees Debian's Python packages.
export PYTHON=/usr/bin/python3
export PYTHONPATH=$PWD/tests

# install_packages NAME... installs those that are missing, through sudo unless we are root.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. Going on as if these Debian packages were installed: $*" >&2
    return
  fi
  local package missing=() sudo=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}"
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq || echo "Going on with the package lists that are here." >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# install_build_packages [NAME...] installs what the product needs, and the packages named.
install_build_packages() {
  install_packages g++ cmake ninja-build pkg-config gsoap libgsoap-dev \
    libboost{,-json,-url}1.81-dev libcli11-dev libfmt-dev libspdlog-dev libsqlite3-dev \
    libicu-dev libmimalloc-dev libpoco-dev libpq-dev libssl-dev libtomlplusplus-dev \
    libcjose-dev libkrb5-dev libxml2-dev libxxhash-dev zlib1g-dev "$@"
}

# Debian may start the services of PostgreSQL, HAProxy, nginx and Kerberos. The tests run their own.
install_test_packages() {
  install_build_packages libgmock-dev libgtest-dev librapidcheck-dev curl openssl xmlsec1 \
    libfaketime php-cli php-soap python3-lxml python3-pytest python3-pytest-xdist python3-zeep \
    chromium chromium-driver python3-selenium dpkg-dev file postgresql haproxy nginx \
    apache2-bin libapache2-mod-auth-gssapi gss-ntlmssp krb5-admin-server krb5-kdc krb5-user \
    python3-cryptography python3-gssapi python3-jwt buildah python3-kubernetes python3-yaml
}

# Puts promtool on the PATH. Installing its package would also start a Prometheus server.
provide_promtool() {
  PATH+=:$PWD/build/promtool/usr/bin
  command -v promtool >/dev/null && return
  mkdir -p build/promtool
  (cd build/promtool && apt-get download -qq prometheus &&
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool) ||
    echo "Going on without promtool; its test will be skipped." >&2
}

# configure FOLDER [OPTION...]. Options stay in force, so the scripts share one compiled product.
# They take turns at it.
configure() { CMAKE_GENERATOR=Ninja flock . cmake -S . -B "$@" --log-level=WARNING; }

# compile FOLDER TARGET...
compile() { flock . cmake --build "$1" --parallel "$(nproc)" --target "${@:2}"; }
