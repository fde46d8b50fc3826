# shellcheck shell=bash disable=SC2154
# The versions are fixed, so that a new rule in either cannot fail a commit that passed.
[[ -d $tools/python ]] || python3 -m venv "$tools/python"
"$tools/python/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
git ls-files -z '*.py' | xargs -0 "$tools/python/bin/ruff" format --check --no-cache
git ls-files -z '*.py' | xargs -0 "$tools/python/bin/ruff" check --no-cache
git ls-files -z '*.py' | xargs -0 "$tools/python/bin/mypy" --cache-dir "$tools/mypy"
# The chart shows the figures of the performance page.
python3 -B bench/chart.py docs/performance.md | diff - docs/benchmark.svg
