# shellcheck shell=bash
need_debian shellcheck shellcheck
git ls-files -z .ci bench/run '*.sh' | xargs -0 shellcheck --external-sources
