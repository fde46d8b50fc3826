# shellcheck shell=bash
need_debian shellcheck shellcheck
git ls-files -z .ci '*.sh' | xargs -0 shellcheck --external-sources
