# shellcheck shell=bash
# Sourced from the project's root. Installs and starts the programs that tests and benchmarks run beside.

tools=${INSPECTOR_TOOLS:-$PWD/target/tools}

# need PROGRAM CONDA_PACKAGE: puts the program on PATH, from conda-forge if it is not there.
need() {
  command -v "$1" >/dev/null && return
  if [[ ! -x $tools/$1/bin/$1 ]]; then
    command -v micromamba >/dev/null || { echo "$1 is missing, and so is micromamba to install it" >&2; exit 1; }
    micromamba create --yes --quiet --prefix "$tools/$1" --channel conda-forge --override-channels "$2"
  fi
  mkdir -p "$tools/bin"
  ln -sf "$tools/$1/bin/$1" "$tools/bin/$1"
  PATH=$tools/bin:$PATH
}

# need_debian PROGRAM DEBIAN_PACKAGE: the same, from Debian, which takes root.
need_debian() {
  command -v "$1" >/dev/null && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$2" >/dev/null
}

# Starts MinIO on a free loopback port until this shell exits, and exports INSPECTOR_TEST_MINIO.
start_minio() {
  need minio minio-server=2025.01.20.14.49.07
  minio_dir=$(mktemp -d)
  trap 'kill "$minio_pid" 2>/dev/null || true; wait "$minio_pid" || true; rm -rf "$minio_dir"' EXIT
  for _ in 1 2 3 4 5; do
    local address=127.0.0.1:$((20000 + RANDOM % 10000))
    MINIO_ROOT_USER=testkey MINIO_ROOT_PASSWORD=testsecret MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off \
      minio server --address "$address" --certs-dir "$minio_dir/certs" "$minio_dir/data" >"$minio_dir/log" 2>&1 &
    minio_pid=$!
    # Its own log says when it is ready, so a port that something else holds is never called.
    for _ in $(seq 600); do
      if grep -q "API: http://$address" "$minio_dir/log"; then
        export INSPECTOR_TEST_MINIO=http://$address
        return
      fi
      kill -0 "$minio_pid" 2>/dev/null || continue 2
      sleep 0.1
    done
    break
  done
  cat "$minio_dir/log" >&2
  echo "MinIO did not start" >&2
  exit 1
}

# node_project DIRECTORY: installs its locked packages, then runs its `check` script: types and lints.
node_project() {
  (cd "$1" && npm ci --silent --no-audit --no-fund --ignore-scripts && npm run --silent check)
}
