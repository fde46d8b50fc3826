# shellcheck shell=bash disable=SC2154
[[ -x $tools/python/bin/mypy ]] || { python3 -m venv "$tools/python" && "$tools/python/bin/pip" install --quiet ruff mypy; }
mapfile -t scripts < <(git ls-files '*.py')
if ((${#scripts[@]})); then
  "$tools/python/bin/ruff" format --check --no-cache "${scripts[@]}"
  "$tools/python/bin/ruff" check --no-cache "${scripts[@]}"
  "$tools/python/bin/mypy" --strict --ignore-missing-imports --cache-dir "$tools/mypy" "${scripts[@]}"
fi
